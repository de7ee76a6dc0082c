#include "agent/cli/file_command.h"

#include <errno.h>
#include <sys/param.h>

#include "base/log.h"

/* So that two of them and an ending fit in a file name. */
enum { LONGEST_STEM_PART = 110 };

#define STEM_ARG(name) (int)MIN((name).size, LONGEST_STEM_PART), (name).data

void file_command_deinit(struct file_command *call)
{
	vec_deinit(&call->files);
	vec_deinit(&call->given);
	input_settings_deinit(&call->input);
	view_settings_deinit(&call->view);
	output_settings_deinit(&call->output);
}

int file_command_parse(struct file_command *call, char *const arguments[], bool for_diff)
{
	const struct option_binding bindings[] = {
		{&output_options, &call->output},
		{&input_options, &call->input},
		VIEW_BINDINGS(&call->view),
		{for_diff ? &view_diff_options : NULL, &call->view},
		{0},
	};
	size_t stdin_count = 0;

	int status = command_parse(call->command, bindings, arguments, &call->files, &call->given);
	if (status != STATUS_GO_ON)
		return status;
	if (!call->files.count)
		return command_misused(call->command,
				       error_new("name a file to read, or - for standard input"));
	vec_foreach (path, &call->files)
		stdin_count += !strcmp(*path, "-");
	if (stdin_count > 1)
		return command_misused(call->command, error_new("- can be read only once"));
	return STATUS_GO_ON;
}

static int open_outputs(const struct file_command *call, const char *stem, bool is_diff,
			struct outputs **ret)
{
	struct output_plan plan = {
		.default_stem = stem,
		.default_formats = (const char *const[]){"svg", NULL},
		.inputs = &call->files,
		.is_diff = is_diff,
		.open_unasked = call->open_unasked,
	};

	struct error *err = outputs_open(&call->output, &plan, ret);
	if (!err)
		return STATUS_GO_ON;
	return err->code == EINVAL ? command_misused(call->command, err) : command_status(err);
}

static char *title_of(const text_vec *files)
{
	struct span name = input_name(files->items[0]);

	if (files->count == 1)
		return xasprintf("%.*s", SPAN_ARG(name));
	return xasprintf("%.*s and %zu more", SPAN_ARG(name), files->count - 1);
}

static struct error *write_outputs(const struct file_command *call, struct outputs *outputs,
				   unsigned input_needs_met, const struct view_subject *subject)
{
	option_needs_warn(&call->given, NEEDS_FRESH_NAMES | input_needs_met |
						outputs_needs_met(outputs, &call->view));
	return outputs_write(outputs, &call->view, subject);
}

int file_command_convert(const struct file_command *call)
{
	struct span name = input_name(call->files.items[0]);
	AUTO(free) char *stem = xasprintf("%.*s", STEM_ARG(name));
	AUTO(free) char *title = title_of(&call->files);
	AUTO(outputs_free) struct outputs *outputs = NULL;
	AUTO(profile_free) struct profile *profile = NULL;
	unsigned met = 0;

	int status = open_outputs(call, stem, false, &outputs);
	if (status != STATUS_GO_ON)
		return status;

	struct error *err = inputs_load(&call->files, &call->input, &call->view, &met, &profile);
	if (!err)
		err = write_outputs(call, outputs, met,
				    &(struct view_subject){.profile = profile, .title = title});
	return command_status(err);
}

static struct error *load_one(const struct file_command *call, size_t index, unsigned *met_needs,
			      struct profile **ret)
{
	return inputs_load(&(text_vec){&call->files.items[index], 1}, &call->input, &call->view,
			   met_needs, ret);
}

int file_command_diff(const struct file_command *call)
{
	struct span first = input_name(call->files.items[0]);
	struct span second = input_name(call->files.items[1]);
	AUTO(free) char *stem = xasprintf("diff-%.*s-%.*s", STEM_ARG(first), STEM_ARG(second));
	AUTO(free)
	char *title = span_equal(first, second)
			      ? xasprintf("%s → %s", call->files.items[0], call->files.items[1])
			      : xasprintf("%.*s → %.*s", SPAN_ARG(first), SPAN_ARG(second));
	AUTO(outputs_free) struct outputs *outputs = NULL;
	AUTO(profile_free) struct profile *before = NULL;
	AUTO(profile_free) struct profile *after = NULL;
	unsigned met = 0;

	int status = open_outputs(call, stem, true, &outputs);
	if (status != STATUS_GO_ON)
		return status;

	struct error *err = load_one(call, 0, &met, &before);
	if (!err)
		err = load_one(call, 1, &met, &after);

	struct view_subject subject = {.profile = after, .before = before, .title = title};
	if (!err)
		err = write_outputs(call, outputs, met, &subject);
	if (err)
		return command_status(err);

	err = view_fail_over(&call->view, &subject);
	if (!err)
		return STATUS_OK;
	log_error(err);
	return STATUS_FAIL_OVER;
}
