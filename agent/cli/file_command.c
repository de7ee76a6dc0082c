#include "agent/cli/file_command.h"

#include <errno.h>
#include <sys/param.h>

#include "agent/view/verdict.h"

/* So that two of them and an ending fit in a file name. */
enum { LONGEST_STEM_PART = 110 };

#define STEM_ARG(name) (int)MIN((name).size, LONGEST_STEM_PART), (name).data

void file_command_deinit(struct file_command *call)
{
	vec_deinit(&call->files);
	vec_deinit(&call->runs[BEFORE]);
	vec_deinit(&call->runs[AFTER]);
	vec_deinit(&call->given);
	input_settings_deinit(&call->input);
	view_settings_deinit(&call->view);
	output_settings_deinit(&call->output);
}

const struct option_table run_options = {
	"Several runs",
	(const struct option_spec[]){
		{"before", 0, "FILE", option_add_text, offsetof(struct file_command, runs[BEFORE]),
		 "a run before the change; repeatable, in place of BEFORE"},
		{"after", 0, "FILE", option_add_text, offsetof(struct file_command, runs[AFTER]),
		 "a run after it. The spread of the runs tells what is noise"},
		{0},
	},
};

static struct error *take_runs(struct file_command *call)
{
	if (!call->runs[BEFORE].count && !call->runs[AFTER].count)
		return NULL;
	if (call->files.count)
		return error_new("unexpected '%s'; each run needs a --before or --after of its own",
				 call->files.items[0]);
	if (!call->runs[BEFORE].count || !call->runs[AFTER].count)
		return error_new("--before and --after go together");
	vec_foreach (path, &call->runs[BEFORE])
		vec_push(&call->files, *path);
	vec_foreach (path, &call->runs[AFTER])
		vec_push(&call->files, *path);
	return NULL;
}

int file_command_parse(struct file_command *call, char *const arguments[], bool for_diff)
{
	const struct option_binding bindings[] = {
		{&output_options, &call->output},
		{&input_options, &call->input},
		VIEW_BINDINGS(&call->view),
		{for_diff ? &view_diff_options : NULL, &call->view},
		{for_diff ? &run_options : NULL, call},
		{0},
	};

	int status = command_parse(call->command, bindings, arguments, &call->files, &call->given);
	return status == STATUS_GO_ON ? file_command_check(call) : status;
}

int file_command_check(struct file_command *call)
{
	size_t stdin_count = 0;

	struct error *err = take_runs(call);
	if (err)
		return command_misused(call->command, err);
	if (!call->files.count)
		return command_misused(call->command,
				       error_new("name a file to read, or - for standard input"));
	vec_foreach (path, &call->files)
		stdin_count += !strcmp(*path, "-");
	if (stdin_count > 1)
		return command_misused(call->command, error_new("- can be read only once"));
	call->input.keeps_times =
		call->view.slice.given || output_settings_use_times(&call->output);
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
	AUTO(outputs_free) struct outputs *outputs = NULL;
	SCOPED(file_inputs_deinit) struct file_inputs inputs = {0};

	int status = open_outputs(call, stem, false, &outputs);
	if (status != STATUS_GO_ON)
		return status;

	struct error *err = file_command_load(call, false, &inputs);
	if (!err)
		err = write_outputs(call, outputs, inputs.met_needs, &inputs.subject);
	return command_status(err);
}

static char *diff_title(const text_vec paths[SIDE_COUNT])
{
	AUTO(free) char *first = title_of(&paths[BEFORE]);
	AUTO(free) char *second = title_of(&paths[AFTER]);

	if (!strcmp(first, second))
		return xasprintf("%s → %s", paths[BEFORE].items[0], paths[AFTER].items[0]);
	return xasprintf("%s → %s", first, second);
}

void file_inputs_deinit(struct file_inputs *inputs)
{
	free(inputs->title);
	for (size_t side = 0; side < SIDE_COUNT; side++) {
		profile_free(inputs->profiles[side]);
		vec_deinit(&inputs->runs[side]);
	}
}

static struct error *load_side(const struct file_command *call, const text_vec *paths,
			       enum side side, struct file_inputs *inputs)
{
	if (call->files.count == SIDE_COUNT)
		return inputs_load(paths, &call->input, &call->view, &inputs->met_needs,
				   &inputs->profiles[side]);
	return inputs_load_runs(paths, &call->input, &call->view, &inputs->met_needs,
				&inputs->runs[side], &inputs->profiles[side]);
}

static size_t count_before(const struct file_command *call)
{
	return call->runs[BEFORE].count ?: 1;
}

struct error *file_command_load(const struct file_command *call, bool is_diff,
				struct file_inputs *ret)
{
	size_t before_count = is_diff ? count_before(call) : 0;
	const text_vec paths[] = {
		[BEFORE] = {call->files.items, before_count},
		[AFTER] = {call->files.items + before_count, call->files.count - before_count},
	};

	*ret = (struct file_inputs){.title = is_diff ? diff_title(paths) : title_of(&call->files)};

	struct error *err = is_diff ? load_side(call, &paths[BEFORE], BEFORE, ret)
				    : inputs_load(&call->files, &call->input, &call->view,
						  &ret->met_needs, &ret->profiles[AFTER]);
	if (!err && is_diff)
		err = load_side(call, &paths[AFTER], AFTER, ret);
	ret->subject =
		(struct view_subject){ret->profiles[AFTER], ret->profiles[BEFORE], ret->title,
				      .runs = ret->runs[AFTER].count ? ret->runs : NULL};
	return err;
}

int file_command_diff(const struct file_command *call)
{
	struct span first = input_name(call->files.items[0]);
	struct span second = input_name(call->files.items[count_before(call)]);
	AUTO(free) char *stem = xasprintf("diff-%.*s-%.*s", STEM_ARG(first), STEM_ARG(second));
	AUTO(outputs_free) struct outputs *outputs = NULL;
	SCOPED(file_inputs_deinit) struct file_inputs inputs = {0};

	int status = open_outputs(call, stem, true, &outputs);
	if (status != STATUS_GO_ON)
		return status;

	struct error *err = file_command_load(call, true, &inputs);
	if (!err)
		err = write_outputs(call, outputs, inputs.met_needs, &inputs.subject);
	if (err)
		return command_status(err);
	return verdict_passes(&call->view, &inputs.subject) ? STATUS_OK : STATUS_REGRESSION;
}
