#include "agent/gather/visit.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/quantity.h"
#include "base/subprocess.h"

#define MAX_PROFILE_BYTES (UINT64_C(2) << 30)

/* ssh's own timeout goes first, since it knows at which step it was. */
#define CONNECT_SLACK_NS (2 * NS_PER_SECOND)
#define STOP_GRACE_NS (5 * NS_PER_SECOND)
#define RETRY_PAUSE_NS (200 * NS_PER_MS)

enum {
	MAX_TRIES = 5,
	SLOW_REPLY_FACTOR = 10, /* a reply that keeps coming may take so many timeouts */
	READ_SIZE = 64 * 1024,
	SIGNAL_STATUS_BASE = 128,
};

enum channel { CHANNEL_OUT, CHANNEL_ERRORS, CHANNEL_EXIT, CHANNEL_STOP, CHANNEL_ABORT, CHANNELS };

struct session {
	const struct visit_plan *plan;
	struct visit *visit;
	struct subprocess ssh;
	int input_fd, output_fd, errors_fd; /* ssh's; -1 once closed */

	uint64_t started_ns;
	uint64_t due_ns;   /* when the profile should start to come; 0 before the head has */
	uint64_t heard_ns; /* when its last bytes came */
	uint64_t patience_ns;
	uint64_t profile_bytes;
};

static void close_now(int *fd)
{
	close_on_exit(fd);
	*fd = -1;
}

static void session_deinit(struct session *session)
{
	/* The whole group, for the sake of jump hosts and proxy commands. */
	if (session->ssh.pid > 0)
		kill(-session->ssh.pid, SIGKILL);
	subprocess_deinit(&session->ssh);
	close_now(&session->input_fd);
	close_now(&session->output_fd);
	close_now(&session->errors_fd);
}

/* The ssh that reaches a jump host does not inherit BatchMode, but it does inherit these. */
static void list_environment(text_vec *ret)
{
	for (char **entry = environ; *entry; entry++)
		if (!span_starts_with(span_of(*entry), SPAN("SSH_ASKPASS")))
			vec_push(ret, *entry);
	vec_push(ret, "SSH_ASKPASS=false");
	vec_push(ret, "SSH_ASKPASS_REQUIRE=force");
	vec_push(ret, NULL);
}

static struct error *start_ssh(struct session *session, const int stdio[3])
{
	static const char *const fixed[] = {
		"ssh",
		"-T",
		"-oBatchMode=yes",
		"-oLogLevel=ERROR",
		"-oCompression=yes",
		"-oRemoteCommand=none",
		"-oControlMaster=no", /* uses a shared connection, but leaves none behind */
		"-oClearAllForwardings=yes",
		"-oForwardAgent=no",
		"-oForwardX11=no",
	};
	const struct gather_settings *settings = session->plan->settings;
	AUTO(free) char *destination = host_destination(session->visit->host);
	AUTO(free)
	char *timeout = xasprintf("-oConnectTimeout=%" PRIu64,
				  (settings->connect_timeout_ns - 1) / NS_PER_SECOND + 1);
	SCOPED(vec_deinit) text_vec argv = {0};
	SCOPED(vec_deinit) text_vec environment = {0};

	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		vec_push(&argv, fixed[i]);
	vec_push(&argv, timeout);
	if (settings->ssh_config) {
		vec_push(&argv, "-F");
		vec_push(&argv, settings->ssh_config);
	}
	vec_push(&argv, "--");
	vec_push(&argv, destination);

	/* The login shell, of whatever kind, sees only these words. */
	vec_push(&argv, settings->sudo ? "sudo -n sh" : "sh");
	vec_push(&argv, NULL);
	list_environment(&environment);

	/* In its own group, so that Ctrl-C comes to us alone and the reply still arrives. */
	struct subprocess_options options = {.argv = argv.items,
					     .environment = environment.items,
					     .stdio = stdio,
					     .own_group = true,
					     .dies_with_us = true};
	struct error *err = subprocess_start(&options, &session->ssh);
	return err && err->code == ENOENT ? error_advise(err, "install openssh-client") : err;
}

static struct error *open_channel(int *ret_ours, int *ret_theirs)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_advise(error_system(errno, "cannot start ssh"), "lower --jobs");
	*ret_ours = ends[0];
	*ret_theirs = ends[1];
	return NULL;
}

static struct error *begin(struct session *session)
{
	AUTO(close) int input = -1;
	AUTO(close) int output = -1;
	AUTO(close) int errors = -1;
	struct span script = session->plan->script;

	struct error *err = open_channel(&session->input_fd, &input);
	if (!err)
		err = open_channel(&session->output_fd, &output);
	if (!err)
		err = open_channel(&session->errors_fd, &errors);
	if (err)
		return err;
	if (send(session->input_fd, script.data, script.size, MSG_DONTWAIT) != (ssize_t)script.size)
		return error_new("the options are too long to send");
	session->started_ns = monotonic_ns();
	return start_ssh(session, (int[]){input, output, errors});
}

/* What has come, without waiting. Closes the descriptor at its end. */
static struct span receive(int *fd, char space[static READ_SIZE])
{
	ssize_t size = *fd < 0 ? 0 : recv(*fd, space, READ_SIZE, MSG_DONTWAIT);

	if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
		close_now(fd);
	return (struct span){space, size > 0 ? (size_t)size : 0};
}

static struct error *take_output(struct session *session, struct span bytes)
{
	struct visit *visit = session->visit;
	struct error *err = reply_take_head(&visit->reply, &bytes);

	if (err || !visit->reply.tool)
		return err;
	session->heard_ns = monotonic_ns();
	if (!session->due_ns) {
		*visit->sampling_since_ns = session->heard_ns;
		session->due_ns = session->heard_ns + session->plan->settings->duration_ns;
	}

	session->profile_bytes += bytes.size;
	if (session->profile_bytes > MAX_PROFILE_BYTES)
		return error_new("sent a profile of over %s", format_size(MAX_PROFILE_BYTES).text);
	while (bytes.size) {
		ssize_t written = write(visit->spool_fd, bytes.data, bytes.size);

		if (written < 0)
			return error_system(errno, "cannot keep the reply");
		bytes = span_skip(bytes, (size_t)written);
	}
	return NULL;
}

static uint64_t deadline_ns(const struct session *session)
{
	if (!session->due_ns)
		return session->started_ns + session->plan->settings->connect_timeout_ns +
		       CONNECT_SLACK_NS;
	return MIN(MAX(session->due_ns, session->heard_ns) + session->patience_ns,
		   session->due_ns + SLOW_REPLY_FACTOR * session->patience_ns);
}

static struct error *timed_out(const struct session *session)
{
	SCOPED(buffer_deinit) struct buffer said = {0};

	reply_explain(&session->visit->reply, &said);

	const char *gap = said.size ? ": " : "";
	if (!session->due_ns)
		return error_new("timed out: no answer in %s%s%s",
				 format_duration(session->plan->settings->connect_timeout_ns).text,
				 gap, buffer_text(&said));
	return error_new("timed out: %s %s after the profile was due%s%s",
			 session->profile_bytes ? "the reply was unfinished" : "no reply",
			 format_duration(monotonic_ns() - session->due_ns).text, gap,
			 buffer_text(&said));
}

static struct error *cancelled(void)
{
	struct error *err = error_new("stopped before its profile came");

	err->code = ECANCELED;
	return err;
}

/* The end of its input tells the script to end the capture. */
static void stop_capture(struct session *session)
{
	uint64_t now_ns = monotonic_ns();

	close_now(&session->input_fd);
	session->visit->was_stopped = now_ns < session->due_ns;
	session->due_ns = MIN(session->due_ns, now_ns);
	session->heard_ns = now_ns;
	session->patience_ns = MIN(session->patience_ns, STOP_GRACE_NS);
}

/* Until ssh has exited and all that it wrote is read. Its children may keep its ends open. */
static struct error *converse(struct session *session)
{
	char space[READ_SIZE];

	for (;;) {
		struct pollfd watched[CHANNELS] = {
			[CHANNEL_OUT] = {session->output_fd, POLLIN},
			[CHANNEL_ERRORS] = {session->errors_fd, POLLIN},
			[CHANNEL_EXIT] = {session->ssh.pidfd, POLLIN},
			[CHANNEL_STOP] = {session->input_fd < 0 ? -1 : session->plan->stop_fd,
					  POLLIN},
			[CHANNEL_ABORT] = {session->plan->abort_fd, POLLIN},
		};

		poll(watched, CHANNELS, poll_timeout_until(deadline_ns(session)));
		if (watched[CHANNEL_ABORT].revents ||
		    (watched[CHANNEL_STOP].revents && !session->due_ns))
			return cancelled();
		if (watched[CHANNEL_STOP].revents)
			stop_capture(session);

		struct span messages = receive(&session->errors_fd, space);
		reply_add_messages(&session->visit->reply, messages);

		struct span output = receive(&session->output_fd, space);
		struct error *err = output.size ? take_output(session, output) : NULL;
		if (err || (watched[CHANNEL_EXIT].revents && !messages.size && !output.size))
			return err;
		if (monotonic_ns() >= deadline_ns(session))
			return timed_out(session);
	}
}

static struct error *judge_exit(const struct reply *reply, int status)
{
	SCOPED(buffer_deinit) struct buffer said = {0};

	if (!status && reply->tool)
		return NULL;
	reply_explain(reply, &said);

	const char *tool = reply->tool ? remote_tool_name(reply->tool) : "ssh";
	/* perf exits with 129, as if hung up on, when it dislikes an option. */
	if (reply->tool && status > SIGNAL_STATUS_BASE + SIGHUP &&
	    status < SIGNAL_STATUS_BASE + NSIG)
		return error_new("%s was killed by signal %d", tool, status - SIGNAL_STATUS_BASE);
	if (said.size)
		return error_new("%s%s", reply->tool == TOOL_PERF ? "perf: " : "",
				 buffer_text(&said));
	if (!status)
		return error_new("the account does not run commands");
	return error_new("%s ended with status %d and no message", tool, status);
}

static struct error *try_once(const struct visit_plan *plan, struct visit *visit)
{
	SCOPED(session_deinit)
	struct session session = {
		.plan = plan,
		.visit = visit,
		.input_fd = -1,
		.output_fd = -1,
		.errors_fd = -1,
		.patience_ns = plan->settings->timeout_ns,
	};

	struct error *err = begin(&session);
	if (!err)
		err = converse(&session);
	return err ? err : judge_exit(&visit->reply, subprocess_wait(&session.ssh));
}

/* sshd hangs up at random when over ten clients are logging in, as ours do at a jump host. */
static bool was_turned_away(const struct reply *reply)
{
	return !reply->tool &&
	       span_contains(reply_messages(reply), SPAN("_exchange_identification: ")) &&
	       !span_contains(reply_messages(reply), SPAN("Permission denied"));
}

struct error *visit_host(const struct visit_plan *plan, struct visit *visit)
{
	uint64_t give_up_ns = monotonic_ns() + plan->settings->connect_timeout_ns;
	uint64_t next_ns = 0;

	for (unsigned tries = 1;; tries++) {
		struct pollfd stop = {plan->stop_fd, POLLIN};
		if (poll(&stop, 1, poll_timeout_until(next_ns)) > 0)
			return cancelled();

		struct error *err = try_once(plan, visit);
		uint64_t now_ns = monotonic_ns();
		next_ns = now_ns + tries * (RETRY_PAUSE_NS + hash_u64(now_ns) % RETRY_PAUSE_NS);
		if (!err || !was_turned_away(&visit->reply) || tries == MAX_TRIES ||
		    next_ns > give_up_ns)
			return err;
		error_free(err);
		reply_deinit(&visit->reply);
	}
}
