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

#define PROGRESS_PERIOD_NS (250 * NS_PER_MS)

/* PIDS, unless an option chose the target, and then SECONDS. */
static struct error *read_operands(struct capture_command *call)
{
	struct capture_target *target = &call->target;
	size_t used = 0;

	if (!capture_command_has_target(call)) {
		if (!call->operands.count)
			return error_new("give a pid, --name, --cgroup or --all");

		struct error *err = capture_target_add_pids(target, call->operands.items[used++]);
		if (err)
			return error_advise(err, "for a name, use --name");
	} else if (call->operands.count) {
		/* A number here could as well be meant as a pid. */
		return error_new(
			"'%s': with -p, --name, --cgroup or --all, give no pid, and the time with -d",
			call->operands.items[0]);
	}
	if (call->operands.count > used + 1)
		return error_new("unexpected '%s'; join several pids with commas",
				 call->operands.items[used + 1]);
	if (call->operands.count > used && call->duration_ns)
		return error_new("give the time either as SECONDS or with -d");
	if (call->operands.count > used)
		return option_set_duration(&call->duration_ns, call->operands.items[used]);
	return capture_command_check_target(call);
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
	if (!subject.profile->total && call->target.name && !is_process_name_in_use(name))
		return error_new("no samples: no process is named %s; see ps -e", name);
	if (!subject.profile->total)
		return capture_command_explain_empty(call, name, subject.profile);
	advice_on_gaps(subject.profile, capture_limits(capture, &call->capture));
	return outputs_write(call->outputs, &call->view, &subject);
}

static int attach(const struct command *command, char *const arguments[])
{
	SCOPED(capture_command_deinit) struct capture_command call = {0};
	const struct option_binding own[] = {{&capture_target_options, &call.target},
					     {&live_target_options, &call}};
	int status = capture_command_parse(&call, command, own, arguments);

	if (status != STATUS_GO_ON)
		return status;

	struct error *err = read_operands(&call);
	if (err)
		return command_misused(command, err);

	AUTO(free) char *name = NULL;
	err = capture_command_name_target(&call, &name);
	if (err)
		return command_status(err);

	err = capture_command_open_outputs(&call, name, false);
	if (err && err->code == EINVAL)
		return command_misused(command, err);
	return command_status(err ? err : profile_target(&call, name));
}

const struct command command_attach = {
	.name = "attach",
	.summary = "profile running processes, a cgroup or the whole host",
	.usage = "[OPTIONS] PID[,PID...] [SECONDS]\n"
		 "(-p PIDS | --name NAME | --cgroup PATH | --all) [OPTIONS]",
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
