#include "agent/cli/capture_command.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "profile/summary.h"

static const struct option_table capture_command_options = {
	"Sampling",
	(const struct option_spec[]){
		{"duration", 'd', "DURATION", option_set_duration,
		 offsetof(struct capture_command, duration_ns), "stop sampling after this long"},
		{"no-runtime-flags", 0, NULL, option_set_flag,
		 offsetof(struct capture_command, no_runtime_flags),
		 "add no flags to node, the JVM or Julia, and ask them nothing"},
		{0},
	},
};

int capture_command_parse(struct capture_command *call, const struct command *command,
			  const struct option_binding own[2], char *const arguments[])
{
	const struct option_binding all[] = {
		own[0],
		own[1],
		{&capture_options, &call->capture},
		{&capture_command_options, call},
		{&output_options, &call->output},
		VIEW_BINDINGS(&call->view),
		{0},
	};
	int status = command_parse(command, own[0].table ? all : all + 2, arguments,
				   &call->operands, &call->given);

	if (status != STATUS_GO_ON)
		return status;
	view_set_naming(&call->view, &call->capture.naming);

	struct error *err = capture_settings_check(&call->capture);
	return err ? command_misused(command, err) : STATUS_GO_ON;
}

struct error *capture_command_open_outputs(struct capture_command *call, const char *name,
					   bool refuse_stdout)
{
	static const char *const formats[] = {"svg", "folded", "pprof", NULL};
	char stamp[32];
	struct tm now;

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &now));

	/* A process chooses its own name, so only what is harmless in a file's name is kept. */
	AUTO(free) char *stem = xasprintf("%.100s-%s", *name ? name : "profile", stamp);
	for (char *c = stem; *c; c++)
		if (!isalnum((unsigned char)*c) && *c != '+' && (c == stem || !strchr(".-", *c)))
			*c = '_';

	struct output_plan plan = {stem, formats, .refuse_stdout = refuse_stdout};
	struct error *err = outputs_open(&call->output, &plan, &call->outputs);
	if (!err)
		option_needs_warn(&call->given, NEEDS_FRESH_NAMES | outputs_needs_met(call->outputs,
										      &call->view));
	return err;
}

struct error *capture_command_explain_empty(const struct capture_command *call, const char *name,
					    const struct profile *profile)
{
	SCOPED(buffer_deinit) struct buffer losses = {0};
	struct formatted time = format_duration(profile->duration_ns);

	profile_describe_losses(profile, &losses);
	if (profile_summary(profile).lost)
		return error_new("no samples of %s in %s: %s", name, time.text,
				 buffer_text(&losses));
	if (kinds[call->capture.kind].times_waits)
		return error_new("no samples: %s never blocked in %s", name, time.text);
	return error_new(
		"no samples: %s used too little CPU in %s; sample for longer, raise -F, or see "
		"where it waits with --off-cpu",
		name, time.text);
}

uint64_t capture_command_deadline(const struct capture_command *call)
{
	return call->duration_ns ? monotonic_ns() + call->duration_ns : UINT64_MAX;
}

void capture_command_deinit(struct capture_command *call)
{
	outputs_free(call->outputs);
	vec_deinit(&call->operands);
	vec_deinit(&call->given);
	output_settings_deinit(&call->output);
	view_settings_deinit(&call->view);
	capture_target_deinit(&call->target);
	capture_settings_deinit(&call->capture);
}
