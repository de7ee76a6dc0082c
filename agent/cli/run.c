/* `run`: the command must behave as if we were not there, in its streams, signals and status. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "agent/capture/limits.h"
#include "agent/cli/capture_command.h"
#include "agent/view/advice.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/subprocess.h"

/* As env(1) and the shells have them. */
enum { STATUS_OWN_FAILURE = 125, STATUS_NOT_EXECUTABLE = 126, STATUS_NOT_FOUND = 127 };

static int fail_with(struct error *err, int status)
{
	log_error(err);
	return status;
}

static const char *command_name(const struct capture_command *call)
{
	return span_basename(span_of(call->operands.items[0])).data;
}

static int report_exec_failure(const char *program, struct error *err)
{
	int code = err->code;

	error_free(err);
	if (code == ENOENT)
		return fail_with(error_new("%s: command not found; check the name%s", program,
					   strchr(program, '/') ? "" : ", or give its path"),
				 STATUS_NOT_FOUND);
	return fail_with(error_advise(error_system(code, "cannot run %s", program),
				      "it must be an executable file"),
			 STATUS_NOT_EXECUTABLE);
}

/* So that the other end of a pipe sees it close when the command closes it. */
static void let_go_of_streams(void)
{
	AUTO(close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
}

/* Passes on signals meant for the command, until it exits or the time is up. */
static void wait_for_command(const struct subprocess *child, int signal_fd, uint64_t deadline_ns)
{
	struct pollfd watched[] = {{child->pidfd, POLLIN}, {signal_fd, POLLIN}};

	while (!watched[0].revents && monotonic_ns() < deadline_ns) {
		struct signalfd_siginfo info;

		if (poll(watched, ARRAY_SIZE(watched), poll_timeout_until(deadline_ns)) <= 0 ||
		    !watched[1].revents || read(signal_fd, &info, sizeof(info)) != sizeof(info))
			continue;

		/*
		 * What the terminal sends, the command gets by itself. Only a hang-up goes to the
		 * session's leader alone, which it would have been in our place.
		 */
		bool is_own_hang_up = info.ssi_signo == SIGHUP && getsid(0) == getpid();
		if ((info.ssi_code != SI_KERNEL || is_own_hang_up) &&
		    (pid_t)info.ssi_pid != child->pid)
			kill(child->pid, (int)info.ssi_signo);
	}
}

static struct error *write_profile(struct capture_command *call, struct capture *capture)
{
	SCOPED(kind_profiles_deinit) struct kind_profiles result;

	capture_finish(capture, &result);

	/* Without the arguments: they may hold secrets, and graphs get shared. */
	struct view_subject subject = {result.of[call->capture.kind], .title = command_name(call)};
	if (!subject.profile->total) {
		subject.allow_empty = true;
		log_warning_for(
			capture_command_explain_empty(call, subject.title, subject.profile));
	}
	advice_on_gaps(subject.profile, capture_limits(capture, &call->capture));
	return outputs_write(call->outputs, &call->view, &subject);
}

static int profile_command(struct capture_command *call)
{
	static const int passed_on[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, 0};
	bool helps = !call->no_runtime_flags;
	AUTO(jit_maps_free)
	struct jit_maps *jit_maps =
		jit_maps_new((struct jit_map_settings){helps, helps, .advise = true});

	vec_push(&call->operands, NULL);

	struct prepared_command command = jit_maps_prepare(jit_maps, call->operands.items);
	struct subprocess_options options = {command.argv, command.environment, .held = true,
					     .transparent = true};
	AUTO(close) int signal_fd = signals_catch(passed_on);
	SCOPED(subprocess_deinit) struct subprocess child = {0};
	struct error *err = subprocess_start(&options, &child);
	if (err)
		return fail_with(err, STATUS_OWN_FAILURE);

	AUTO(capture_free) struct capture *capture = NULL;
	signal(SIGPIPE, SIG_IGN);
	vec_push(&call->target.pids, child.pid);
	call->target.awaits_exec = true;
	call->target.program = command.argv[0];
	err = capture_start(&call->capture, &call->target, jit_maps, &capture);
	if (err)
		return fail_with(err, STATUS_OWN_FAILURE);
	err = subprocess_release(&child);
	if (err && err->code == EINTR) {
		error_free(err);
		return subprocess_wait(&child);
	}
	if (err)
		return report_exec_failure(call->operands.items[0], err);

	let_go_of_streams();
	wait_for_command(&child, signal_fd, capture_command_deadline(call));
	bool has_failed = command_status(write_profile(call, capture)) != STATUS_OK;
	capture_free(TAKE(capture));

	wait_for_command(&child, signal_fd, UINT64_MAX);
	int status = subprocess_wait(&child);
	return has_failed ? STATUS_OWN_FAILURE : status;
}

static int run(const struct command *command, char *const arguments[])
{
	SCOPED(capture_command_deinit) struct capture_command call = {0};
	int status =
		capture_command_parse(&call, command, (struct option_binding[2]){0}, arguments);

	if (status != STATUS_GO_ON)
		return status;
	if (!call.operands.count)
		return command_misused(command, error_new("give a command to run"));
	if (!call.capture.frequency_hz)
		call.capture.frequency_hz = RUN_FREQUENCY_HZ;

	struct error *err = capture_command_open_outputs(&call, command_name(&call), true);
	if (err && err->code == EINVAL)
		return command_misused(command, err);
	return err ? fail_with(err, STATUS_OWN_FAILURE) : profile_command(&call);
}

const struct command command_run = {
	.name = "run",
	.summary = "profile a command and all its descendants, until it exits",
	.usage = "[OPTIONS] [--] COMMAND [ARG...]",
	.about =
		"Starts the command, samples all its threads and descendants, and exits as it did.\n"
		"Without -o it writes NAME-DATE-TIME.svg, .folded and .pb.gz in the current folder.",
	.examples = "sudo flameagent run xz -k big.tar\n"
		    "sudo flameagent run -o app.svg node app.js\n"
		    "sudo flameagent run --group-by thread -F 4999 -- make -j8\n"
		    "sudo flameagent run --off-cpu -o waits.svg sleep 1\n"
		    "sudo flameagent run --wall --wakers -o wall.svg sleep 1",
	.stops_at_operand = true,
	.run = run,
};
