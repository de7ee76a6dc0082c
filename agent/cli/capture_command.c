#include "agent/cli/capture_command.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "profile/summary.h"
#include "symbolize/target/tasks.h"

const struct option_table capture_command_options = {
	"Sampling",
	(const struct option_spec[]){
		{"duration", 'd', "DURATION", option_set_duration,
		 offsetof(struct capture_command, duration_ns), "stop sampling after this long"},
		{"no-runtime-flags", 0, NULL, option_set_flag,
		 offsetof(struct capture_command, no_runtime_flags),
		 "add no flags to runtimes, and ask the JVM nothing"},
		{0},
	},
};

const struct option_table live_target_options = {
	"Target",
	(const struct option_spec[]){
		{"pid", 'p', "PID,...", capture_target_add_pids,
		 offsetof(struct capture_command, target), "these processes and their descendants"},
		{"all", 0, NULL, option_set_flag, offsetof(struct capture_command, is_whole_host),
		 "every process on the host"},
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

bool capture_command_has_target(const struct capture_command *call)
{
	return call->is_whole_host || call->target.pids.count || call->target.name ||
	       call->target.cgroup;
}

struct error *capture_command_check_target(const struct capture_command *call)
{
	const struct capture_target *target = &call->target;

	if (call->is_whole_host && target->pids.count)
		return error_new("give either --all or pids, not both");
	if (call->is_whole_host && (target->name || target->cgroup))
		return error_new("give only one of --all, --name and --cgroup");
	return capture_target_check(target);
}

bool is_process_name_in_use(const char *name)
{
	SCOPED(vec_deinit) u32_vec pids = {0};

	processes_add_named(name, &pids);
	return pids.count;
}

struct error *capture_command_name_target(const struct capture_command *call, char **ret)
{
	const struct capture_target *target = &call->target;

	if (target->pids.count) {
		pid_t pid;
		struct error *err = process_resolve(target->pids.items[0], &pid);

		if (!err)
			*ret = xstrdup(task_read_name(pid).text);
		return err;
	}
	if (target->name) {
		if (!call->duration_ns && !is_process_name_in_use(target->name))
			return error_new(
				"no process is named %s; see ps -e, or give -d to wait for one",
				target->name);
		*ret = xstrdup(target->name);
		return NULL;
	}

	struct span cgroup = span_of(target->cgroup);
	span_drop_suffix(&cgroup, SPAN("/"));
	*ret = cgroup.size ? xasprintf("%.*s", SPAN_ARG(span_basename(cgroup))) : xstrdup("host");
	return NULL;
}

struct error *capture_command_open_outputs(struct capture_command *call, const char *name,
					   bool refuse_stdout)
{
	static const char *const formats[] = {"svg", "folded", "pprof", NULL};
	AUTO(free) char *stem = output_stem_now(name);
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
