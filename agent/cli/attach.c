#include <errno.h>
#include <poll.h>
#include <sys/param.h>

#include "agent/capture/limits.h"
#include "agent/cli/capture_command.h"
#include "agent/view/advice.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/signals.h"
#include "symbolize/target/tasks.h"

#define PROGRESS_PERIOD_NS (250 * NS_PER_MS)

static const struct option_table whole_host_options = {
	"Target",
	(const struct option_spec[]){
		{"all", 0, NULL, option_set_flag, 0, "every process on the host"},
		{0},
	},
};

/* PIDS, unless an option chose the target, and then SECONDS. */
static struct error *read_operands(struct capture_command *call, bool is_all)
{
	struct capture_target *target = &call->target;
	size_t used = 0;

	if (is_all && (target->name || target->cgroup))
		return error_new("give only one of --all, --name and --cgroup");
	if (!is_all && !target->name && !target->cgroup) {
		if (!call->operands.count)
			return error_new("give a pid, --name, --cgroup or --all");

		struct error *err = capture_target_add_pids(target, call->operands.items[used++]);
		if (err)
			return error_advise(err, "for a name, use --name");
	} else if (call->operands.count) {
		/* A number here could as well be meant as a pid. */
		return error_new(
			"'%s': with --name, --cgroup or --all, give no pid, and the time with -d",
			call->operands.items[0]);
	}
	if (call->operands.count > used + 1)
		return error_new("unexpected '%s'; join several pids with commas",
				 call->operands.items[used + 1]);
	if (call->operands.count > used && call->duration_ns)
		return error_new("give the time either as SECONDS or with -d");
	if (call->operands.count > used)
		return option_set_duration(&call->duration_ns, call->operands.items[used]);
	return capture_target_check(target);
}

/* What the target is called, for file names and the title. Refuses one that is not there. */
static struct error *name_target(const struct capture_target *target, char **ret)
{
	if (target->pids.count) {
		pid_t pid;
		struct error *err = process_resolve(target->pids.items[0], &pid);

		*ret = xstrdup(task_read_name(pid).text);
		return err;
	}
	if (target->name) {
		*ret = xstrdup(target->name);
		return NULL;
	}

	struct span cgroup = span_of(target->cgroup);
	span_drop_suffix(&cgroup, SPAN("/"));
	*ret = cgroup.size ? xasprintf("%.*s", SPAN_ARG(span_basename(cgroup))) : xstrdup("host");
	return NULL;
}

static bool is_name_in_use(const char *name)
{
	SCOPED(vec_deinit) u32_vec pids = {0};

	processes_add_named(name, &pids);
	return pids.count;
}

static void show_progress(const struct capture_command *call, struct capture *capture,
			  const char *name, uint64_t elapsed_ns)
{
	SCOPED(buffer_deinit) struct buffer line = {0};

	buffer_printf(&line, "%s: %s, ", name, format_duration(elapsed_ns).text);
	if (kinds[call->capture.kind].times_waits)
		buffer_add(&line, SPAN("recording waits"));
	else
		buffer_printf(&line, "%s samples",
			      format_count(capture_status(capture).samples).text);
	buffer_add(&line, SPAN("; Ctrl-C to finish"));
	if (call->duration_ns)
		log_progress_bar(buffer_text(&line), elapsed_ns, call->duration_ns);
	else
		log_progress("%s", buffer_text(&line));
}

static void wait_for_end(const struct capture_command *call, struct capture *capture,
			 const char *name, int signal_fd)
{
	struct pollfd ends[] = {{signal_fd, POLLIN}, {capture_exit_fd(capture), POLLIN}};
	uint64_t start_ns = monotonic_ns();
	uint64_t deadline_ns = capture_command_deadline(call);

	for (uint64_t now_ns = start_ns; now_ns < deadline_ns; now_ns = monotonic_ns()) {
		uint64_t wake_ns = deadline_ns;

		if (isatty(STDERR_FILENO)) {
			show_progress(call, capture, name, now_ns - start_ns);
			wake_ns = MIN(wake_ns, now_ns + PROGRESS_PERIOD_NS);
		}
		if (poll(ends, ARRAY_SIZE(ends), poll_timeout_until(wake_ns)) > 0)
			break;
	}
	log_progress("%s: naming the frames", name);
}

static struct error *profile_target(struct capture_command *call, const char *name)
{
	AUTO(close) int signal_fd = signals_catch_ending();
	AUTO(jit_maps_free)
	struct jit_maps *jit_maps = jit_maps_new(
		(struct jit_map_settings){.ask_jvms = !call->no_runtime_flags, .advise = true});
	AUTO(capture_free) struct capture *capture = NULL;
	struct error *err = capture_start(&call->capture, &call->target, jit_maps, &capture);

	if (err)
		return err;
	wait_for_end(call, capture, name, signal_fd);

	SCOPED(kind_profiles_deinit) struct kind_profiles result;
	capture_finish(capture, &result);
	log_progress_end();

	struct view_subject subject = {result.of[call->capture.kind], .title = name};
	if (!subject.profile->total && call->target.name && !is_name_in_use(name))
		return error_new("no samples: no process is named %s; see ps -e", name);
	if (!subject.profile->total)
		return capture_command_explain_empty(call, name, subject.profile);
	advice_on_gaps(subject.profile, capture_limits(capture, &call->capture));
	return outputs_write(call->outputs, &call->view, &subject);
}

static int attach(const struct command *command, char *const arguments[])
{
	SCOPED(capture_command_deinit) struct capture_command call = {0};
	bool is_all = false;
	const struct option_binding own[] = {{&capture_target_options, &call.target},
					     {&whole_host_options, &is_all}};
	int status = capture_command_parse(&call, command, own, arguments);

	if (status != STATUS_GO_ON)
		return status;

	struct error *err = read_operands(&call, is_all);
	if (err)
		return command_misused(command, err);

	AUTO(free) char *name = NULL;
	err = name_target(&call.target, &name);
	if (err)
		return command_status(err);
	if (call.target.name && !call.duration_ns && !is_name_in_use(name))
		return command_status(error_new(
			"no process is named %s; see ps -e, or give -d to wait for one", name));

	err = capture_command_open_outputs(&call, name, false);
	if (err && err->code == EINVAL)
		return command_misused(command, err);
	return command_status(err ? err : profile_target(&call, name));
}

const struct command command_attach = {
	.name = "attach",
	.summary = "profile running processes, a cgroup or the whole host",
	.usage = "[OPTIONS] PID[,PID...] [SECONDS]\n"
		 "(--name NAME | --cgroup PATH | --all) [OPTIONS]",
	.about =
		"Samples the processes and their descendants until they exit, the time is up or you\n"
		"press Ctrl-C. They are never stopped. Without -o it writes NAME-DATE-TIME.svg,\n"
		".folded and .pb.gz in the current folder.",
	.examples = "sudo flameagent attach 1234 30\n"
		    "sudo flameagent attach --name postgres -d 1m -o postgres.svg\n"
		    "sudo flameagent attach --cgroup system.slice/nginx.service -d 10s\n"
		    "sudo flameagent attach --all -d 30s --group-by unit,process",
	.run = attach,
};
