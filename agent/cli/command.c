#include "agent/cli/command.h"

#include "base/log.h"
#include "base/span.h"

struct common_settings {
	bool help;
	bool quiet;
};

static const struct option_table common_options = {
	"General",
	(const struct option_spec[]){
		{"quiet", 'q', NULL, option_set_flag, offsetof(struct common_settings, quiet),
		 "print only warnings and errors"},
		{"help", 'h', NULL, option_set_flag, offsetof(struct common_settings, help),
		 "show this help"},
		{0},
	},
};

static const char *name_gap(const struct command *command)
{
	return *command->name ? " " : "";
}

static void print_help(const struct command *command, const struct option_binding *bindings)
{
	const char *lead = "Usage:";

	for (struct span rest = span_of(command->usage); rest.size; lead = "") {
		struct span form = span_cut(&rest, '\n');

		printf("%-6s flameagent %s%s%.*s\n", lead, command->name, name_gap(command),
		       SPAN_ARG(form));
	}
	printf("\n%s\n", command->about);
	options_print_help(bindings, stdout);
	printf("\nExamples:\n");
	for (struct span rest = span_of(command->examples); rest.size;) {
		struct span example = span_cut(&rest, '\n');

		printf("  %.*s\n", SPAN_ARG(example));
	}
}

int command_parse(const struct command *command, const struct option_binding *bindings,
		  char *const arguments[], text_vec *operands, given_option_vec *given)
{
	struct common_settings common = {0};
	SCOPED(vec_deinit) VEC(struct option_binding) all = {0};

	for (; bindings->table; bindings++)
		vec_push(&all, *bindings);
	vec_push(&all, (struct option_binding){&common_options, &common});
	vec_push(&all, (struct option_binding){0});

	struct error *err =
		options_parse(all.items, arguments, command->stops_at_operand, operands, given);
	if (err)
		return command_misused(command, err);
	if (common.help) {
		print_help(command, all.items);
		return STATUS_OK;
	}
	log_set_quiet(common.quiet);
	return STATUS_GO_ON;
}

int command_misused(const struct command *command, struct error *err)
{
	AUTO(error_free) struct error *mistake = err;

	log_error(error_new("%s (see 'flameagent %s%s--help')", mistake->text, command->name,
			    name_gap(command)));
	return STATUS_USAGE;
}

int command_status(struct error *err)
{
	if (!err)
		return STATUS_OK;
	log_error(err);
	return STATUS_FAILED;
}
