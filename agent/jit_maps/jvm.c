/*
 * A JVM opens the socket /tmp/.java_pidPID when it gets SIGQUIT while /tmp/.attach_pidPID exists.
 * A request is five strings, each ended by a NUL: version, command and three arguments. The answer
 * is a status line and the command's output. See HotSpot's attachListener_linux.cpp.
 *
 * The signal is the dangerous part: uncaught it kills, caught by another handler it does anything,
 * and unexplained it prints a thread dump. So it is sent only when all of that can be ruled out.
 */
#include "agent/jit_maps/jvm.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/pidfd.h"
#include "symbolize/target/proc.h"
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

/* Its counter sun.rt.jvmCapabilities is a string of digits, of which the first is for attaching. */
static bool says_it_can_attach(const struct runtime_process *jvm)
{
	static const char name[] = "sun.rt.jvmCapabilities";
	SCOPED(buffer_deinit) struct buffer counters = {0};

	read_counters(jvm, &counters);

	const char *at =
		counters.size ? memmem(counters.data, counters.size, name, sizeof(name)) : NULL;
	struct span value =
		at ? span_skip(buffer_span(&counters), (size_t)(at - counters.data) + sizeof(name))
		   : SPAN("");
	while (span_drop_prefix(&value, SPAN("\0")))
		continue;
	return span_starts_with(value, SPAN("1"));
}

/* What the JDK itself needs of the system. None of them handles SIGQUIT. */
static bool is_system_library(struct span name)
{
	static const char *const patterns[] = {"ld-*",		"lib[cmz].so*", "lib[cm]-2.*",
					       "libdl[.-]*",	"librt[.-]*",	"libpthread[.-]*",
					       "libstdc++.*",	"libgcc_s.*",	"libnss_*",
					       "libresolv[.-]*"};

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (!fnmatch(patterns[i], name.data, 0))
			return true;
	return false;
}

/* Other native code may have replaced the JVM's handler, and /proc cannot tell. */
static struct error *check_native_code(const struct runtime_process *jvm)
{
	SCOPED(process_maps_deinit) struct process_maps maps = {0};
	struct span home = SPAN("");

	process_maps_read(&maps, jvm->pid);
	vec_foreach (mmap, &maps.mmaps) {
		struct span path = mmap->path;

		if (span_drop_suffix(&path, SPAN("/lib/server/libjvm.so")))
			home = span_slice(mmap->path, 0, path.size + 1);
	}
	if (!home.size)
		return error_new("it is not a JDK that we know");
	vec_foreach (mmap, &maps.mmaps)
		if (mmap->executable && mmap->inode && !span_starts_with(mmap->path, home) &&
		    !is_system_library(span_basename(mmap->path)))
			return error_new("%s may handle SIGQUIT itself", mmap->path.data);
	return NULL;
}

static struct error *check_signal_is_safe(const struct runtime_process *jvm)
{
	struct process_stat stat;

	if (jvm_read_flags(jvm).refuses_attach)
		return error_new("it runs with -XX:+DisableAttachMechanism");

	struct error *err = NULL;
	if (!runtime_process_catches(jvm, SIGQUIT) ||
	    !runtime_process_has_thread(jvm, "Signal Dispatch"))
		err = error_new("it does not catch SIGQUIT");
	else if (!says_it_can_attach(jvm))
		err = error_new("it does not say that it can be attached to");
	else if (runtime_process_has_thread(jvm, "Attach Listener"))
		err = error_new("its attach socket is gone");
	else if (!process_read_stat(jvm->pid, &stat) || stat.is_stopped)
		return error_system(ETIMEDOUT, "it is stopped");
	return error_advise(err ?: check_native_code(jvm),
			    "we do not signal it, so start it with -XX:+StartAttachListener");
}

static struct error *start_listener(const struct runtime_process *jvm, int tmp_fd,
				    uint64_t deadline_ns, int *ret_fd)
{
	struct error *err = check_signal_is_safe(jvm);
	if (err)
		return err;

	AUTO(free) char *name = xasprintf(".attach_pid%d", jvm->inner_pid);
	AUTO(close)
	int trigger = openat(tmp_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (trigger < 0)
		return error_system(errno, "cannot create /tmp/%s", name);
	if ((fchown(trigger, jvm->uid, jvm->gid) < 0 && !runtime_process_shares_our_users(jvm)) ||
	    pidfd_signal(jvm->pidfd, SIGQUIT) < 0)
		err = error_system(errno, "cannot signal it");
	while (!err && (*ret_fd = connect_to(jvm, tmp_fd)) < 0) {
		/* Not ETIMEDOUT, which invites another try: each could print a thread dump. */
		if (!runtime_process_is_alive(jvm))
			err = error_new("it has exited");

		/* The trigger stays: a JVM in a long pause has yet to see the signal. */
		else if (monotonic_ns() > deadline_ns)
			return error_new("it did not open its attach socket");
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
