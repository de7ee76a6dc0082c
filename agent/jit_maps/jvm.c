/*
 * A JVM opens the socket /tmp/.java_pidPID when it gets SIGQUIT while /tmp/.attach_pidPID exists.
 * A request is five strings, each ended by a NUL: version, command and three arguments. The answer
 * is a status line and the command's output. See HotSpot's attachListener_linux.cpp.
 *
 * The signal is the dangerous part: uncaught it kills, and unexplained it prints a thread dump.
 */
#include "agent/jit_maps/jvm.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/clock.h"
#include "symbolize/target/target_root.h"

enum { MAX_COUNTERS_SIZE = 1024 * 1024, MAX_ANSWER_SIZE = 256, SOCKET_POLL_MS = 5 };

#define MAP_REQUEST SPAN("1\0jcmd\0Compiler.perfmap\0\0\0")

bool jvm_has_started(const struct runtime_process *jvm)
{
	return runtime_process_has_thread(jvm, "Service Thread");
}

/* The JVM's performance counters list its flags, even those that came from files. */
static void read_counters(const struct runtime_process *jvm, struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer maps = {0};

	runtime_process_read(jvm, "maps", &maps);

	struct span rest = span_of(strstr(buffer_text(&maps), "/tmp/hsperfdata_"));
	struct span line = span_cut(&rest, '\n');
	AUTO(free) char *path = xasprintf("%.*s", SPAN_ARG(line));
	AUTO(close) int fd = target_root_open_nofollow(jvm->root_fd, path);

	if (fd >= 0)
		error_free(buffer_read_fd(out, fd, MAX_COUNTERS_SIZE));
}

/* The last mention decides. */
static bool is_on(struct span options, const char *flag)
{
	bool on = false;

	for (const char *at; (at = memmem(options.data, options.size, flag, strlen(flag)));) {
		if (at > options.data && (at[-1] == '+' || at[-1] == '-'))
			on = at[-1] == '+';
		options = span_skip(options, (size_t)(at + 1 - options.data));
	}
	return on;
}

struct jvm_flags jvm_read_flags(const struct runtime_process *jvm)
{
	SCOPED(buffer_deinit) struct buffer options = {0};

	runtime_process_read_variable(jvm, "JAVA_TOOL_OPTIONS", &options);
	runtime_process_read_variable(jvm, "JDK_JAVA_OPTIONS", &options);
	read_counters(jvm, &options);
	runtime_process_read(jvm, "cmdline", &options);
	runtime_process_read_variable(jvm, "_JAVA_OPTIONS", &options);
	return (struct jvm_flags){
		.keeps_frame_pointers = is_on(buffer_span(&options), "PreserveFramePointer"),
		.writes_map_at_exit = is_on(buffer_span(&options), "DumpPerfMapAtExit"),
		.refuses_attach = is_on(buffer_span(&options), "DisableAttachMechanism"),
	};
}

/* For this thread alone, which glibc's wrappers cannot do. */
static void act_as(uid_t uid, gid_t gid)
{
	syscall(SYS_setresgid, -1, gid, -1);
	syscall(SYS_setresuid, -1, uid, -1);
}

/* A JVM listens to its own user and to root, but in a user namespace our root is a stranger. */
static int connect_as_peer(const struct runtime_process *jvm, int fd, int located)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	bool impersonates = geteuid() == 0 && !runtime_process_shares_our_users(jvm);
	gid_t own_gid = getegid();

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", located);
	if (impersonates)
		act_as(jvm->uid, jvm->gid);

	int result = connect(fd, (struct sockaddr *)&address, sizeof(address));

	if (impersonates)
		act_as(0, own_gid);
	return result;
}

/* -1 unless the JVM itself is at the other end. */
static int connect_to(const struct runtime_process *jvm, int tmp_fd)
{
	AUTO(free) char *name = xasprintf(".java_pid%d", jvm->inner_pid);
	AUTO(close) int located = openat(tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	AUTO(close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct stat status;
	struct ucred peer;
	socklen_t peer_size = sizeof(peer);

	if (fstat(located, &status) < 0 || !S_ISSOCK(status.st_mode) || status.st_uid != jvm->uid ||
	    connect_as_peer(jvm, fd, located) < 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) < 0 || peer.pid != jvm->pid)
		return -1;
	return TAKE_FD(fd);
}

static struct error *start_listener(const struct runtime_process *jvm, int tmp_fd,
				    uint64_t deadline_ns, int *ret_fd)
{
	if (jvm_read_flags(jvm).refuses_attach)
		return error_new("it runs with -XX:+DisableAttachMechanism");
	if (!runtime_process_catches(jvm, SIGQUIT) ||
	    !runtime_process_has_thread(jvm, "Signal Dispatch"))
		return error_new("it does not catch SIGQUIT");

	AUTO(free) char *name = xasprintf(".attach_pid%d", jvm->inner_pid);
	AUTO(close)
	int trigger = openat(tmp_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct error *err = NULL;

	if (trigger < 0)
		return error_system(errno, "cannot create /tmp/%s", name);
	if ((fchown(trigger, jvm->uid, jvm->gid) < 0 && !runtime_process_shares_our_users(jvm)) ||
	    pidfd_send_signal(jvm->pidfd, SIGQUIT, NULL, 0) < 0)
		err = error_system(errno, "cannot signal it");
	while (!err && (*ret_fd = connect_to(jvm, tmp_fd)) < 0) {
		/* Not ETIMEDOUT, which invites another try: each could print a thread dump. */
		if (monotonic_ns() > deadline_ns || !runtime_process_is_alive(jvm))
			err = error_new("it did not open its attach socket");
		poll(NULL, 0, SOCKET_POLL_MS);
	}
	unlinkat(tmp_fd, name, 0);
	return err;
}

static struct error *read_answer(int fd, uint64_t deadline_ns)
{
	char answer[MAX_ANSWER_SIZE];
	size_t size = 0;

	while (size < sizeof(answer)) {
		struct pollfd readable = {.fd = fd, .events = POLLIN};

		if (poll(&readable, 1, poll_timeout_until(deadline_ns)) == 0)
			return error_system(ETIMEDOUT, "it did not answer");

		ssize_t got = read(fd, answer + size, sizeof(answer) - size);

		if (got <= 0)
			break;
		size += (size_t)got;
	}

	struct span rest = {answer, size};

	if (span_equal(span_cut(&rest, '\n'), SPAN("0")))
		return NULL;
	if (span_contains(rest, SPAN("Unknown diagnostic command")))
		return error_new("it is older than JDK 16");
	return error_new("it refused the request");
}

struct error *jvm_write_map(const struct runtime_process *jvm, uint64_t deadline_ns)
{
	AUTO(close) int tmp_fd = runtime_process_open_tmp(jvm);
	AUTO(free) char *map_name = xasprintf("perf-%d.map", jvm->inner_pid);
	struct stat status;

	if (tmp_fd < 0)
		return error_system(errno, "its /tmp");

	/* The JVM would write through a link, or hang on a FIFO with its code cache locked. */
	if (fstatat(tmp_fd, map_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    (!S_ISREG(status.st_mode) || status.st_uid != jvm->uid))
		return error_new("/tmp/%s is not a regular file of its user", map_name);

	AUTO(close) int fd = connect_to(jvm, tmp_fd);
	struct error *err = fd < 0 ? start_listener(jvm, tmp_fd, deadline_ns, &fd) : NULL;

	if (err)
		return err;
	if (send(fd, MAP_REQUEST.data, MAP_REQUEST.size, MSG_NOSIGNAL) < 0)
		return error_system(errno, "cannot send the request");
	return read_answer(fd, deadline_ns);
}
