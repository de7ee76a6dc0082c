#include "agent/jit_maps/monitor.h"

#include <errno.h>
#include <fcntl.h>

#include "agent/jit_maps/jvm.h"
#include "agent/jit_maps/temp_files.h"
#include "agent/jit_maps/v8_logs.h"
#include "base/clock.h"
#include "base/log.h"
#include "symbolize/target/proc.h"

/*
 * Checks on a process grow rarer. A JVM is asked at each, not only at the end, because one that
 * exits or is killed takes its names along.
 */
#define FIRST_PAUSE_NS (20 * NS_PER_MS)
#define LONGEST_PAUSE_NS (30 * NS_PER_SECOND)
#define JVM_PAUSE_NS (250 * NS_PER_MS) /* the shortest between requests */
#define JVM_ANSWER_NS (3 * NS_PER_SECOND)
#define JVM_START_NS (10 * NS_PER_SECOND)

enum { MAX_WATCHED = 1024 };

enum advice {
	ADVICE_NODE,
	ADVICE_DENO,
	ADVICE_JULIA,
	ADVICE_DOTNET,
	ADVICE_ERLANG,
	ADVICE_LUAJIT,
	ADVICE_FRAME_POINTERS,
	ADVICE_JVM_MAP,
	ADVICE_COUNT
};

/* A process that we check on until it exits. */
struct watched_process {
	struct runtime_process process;
	enum map_writer kind;
	enum map_need need;
	uint64_t due_ns, pause_ns;
	int tmp_fd;
	int folder_fd; /* its current one, if V8's logs are ours; or -1 */
	size_t removed_logs;
	bool map_is_ours, logs_are_ours, socket_is_ours;
	bool has_started, is_unreachable;
	struct jvm_flags jvm_flags; /* once it has started */
};

struct monitor {
	struct jit_map_settings settings;
	const struct launch *launch;
	VEC(struct watched_process) watched;
	struct temp_files temp_files;
	uint64_t refresh_count;
	struct idmap unlocated_pids; /* of nodes that were gone before we saw their folder */
	bool advised[ADVICE_COUNT];
};

struct monitor *monitor_new(struct jit_map_settings settings, const struct launch *launch)
{
	struct monitor *monitor = xmalloc(sizeof(*monitor));

	*monitor = (struct monitor){settings, launch};
	return monitor;
}

static bool should_advise(struct monitor *monitor, enum advice advice)
{
	bool is_new = !monitor->advised[advice];

	monitor->advised[advice] = true;
	return is_new && monitor->settings.advise;
}

static char *map_name(const struct watched_process *runtime)
{
	return xasprintf("perf-%d.map", runtime->process.inner_pid);
}

static char *socket_name(const struct watched_process *runtime)
{
	return xasprintf(".java_pid%d", runtime->process.inner_pid);
}

/* Frees `name`. */
static bool is_in_tmp(const struct watched_process *runtime, char *name)
{
	bool exists = faccessat(runtime->tmp_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;

	free(name);
	return exists;
}

static void remove_v8_logs(const struct monitor *monitor, struct watched_process *runtime)
{
	SCOPED(idmap_deinit) struct idmap pid = {0};

	idmap_slot(&pid, (uint64_t)runtime->process.inner_pid);
	runtime->removed_logs += v8_logs_remove(
		runtime->folder_fd, (struct v8_log_search){&pid, monitor->launch->started});
}

/*
 * At each check, so that the command does not find them among its files. A worker thread opens its
 * own log later, wherever the process is by then.
 */
static void follow_v8_logs(const struct monitor *monitor, struct watched_process *runtime)
{
	if (!runtime->logs_are_ours)
		return;
	remove_v8_logs(monitor, runtime);

	AUTO(close)
	int fd = open(process_path(runtime->process.pid, "cwd").text, O_PATH | O_CLOEXEC);
	if (fd < 0 || !runtime_process_is_alive(&runtime->process))
		return;
	close_on_exit(&runtime->folder_fd);
	runtime->folder_fd = TAKE_FD(fd);
	remove_v8_logs(monitor, runtime);
}

static void inspect_node(struct monitor *monitor, struct watched_process *runtime, bool is_alive)
{
	const struct launch *launch = monitor->launch;
	SCOPED(buffer_deinit) struct buffer arguments = {0};
	SCOPED(buffer_deinit) struct buffer variable = {0};

	runtime_process_read(&runtime->process, "cmdline", &arguments);
	runtime_process_read_variable(&runtime->process, "NODE_OPTIONS", &variable);
	is_alive = is_alive && runtime_process_is_readable(&runtime->process);

	struct span own = buffer_span(&arguments);
	struct span options = buffer_span(&variable);

	if (launch && launch->has_node_arguments) {
		runtime->map_is_ours = !is_alive || span_contains(own, span_of(launch->folder));
	} else if (launch && launch->has_node_flags &&
		   (!is_alive || span_contains(options, SPAN(NODE_MAP_FLAG)))) {
		runtime->map_is_ours = !launch->user_wants_node_map && !node_options_want_map(own);
		runtime->logs_are_ours =
			is_alive ? runtime->map_is_ours && !node_options_want_log(own)
				 : !launch->user_wants_node_log;
		follow_v8_logs(monitor, runtime);
	}
	if (is_alive && runtime->need == MAP_IS_NEEDED && !node_options_want_map(own) &&
	    !node_options_want_map(options) && !is_in_tmp(runtime, map_name(runtime)) &&
	    should_advise(monitor, ADVICE_NODE))
		log_warning("node (pid %d) writes no perf map, so JavaScript frames have no names; "
			    "start it with " NODE_FLAGS,
			    runtime->process.pid);
}

static void inspect_deno(struct monitor *monitor, struct watched_process *runtime)
{
	const struct launch *launch = monitor->launch;
	SCOPED(buffer_deinit) struct buffer flags = {0};

	runtime->map_is_ours = launch && launch->has_deno_flags && !launch->user_wants_node_map;
	runtime_process_read_variable(&runtime->process, DENO_VARIABLE, &flags);
	if (!node_options_want_map(buffer_span(&flags)) && !is_in_tmp(runtime, map_name(runtime)) &&
	    runtime_process_is_readable(&runtime->process) && should_advise(monitor, ADVICE_DENO))
		log_warning(
			"Deno (pid %d) writes no perf map, so JavaScript frames have no names; start it with " DENO_VARIABLE
			"=" NODE_MAP_FLAG "," NODE_INTERPRETER_FLAG,
			runtime->process.pid);
}

static void inspect_julia(struct monitor *monitor, const struct watched_process *runtime)
{
	SCOPED(buffer_deinit) struct buffer value = {0};

	runtime_process_read_variable(&runtime->process, "ENABLE_JITPROFILING", &value);
	if (!value.size && runtime_process_is_readable(&runtime->process) &&
	    should_advise(monitor, ADVICE_JULIA))
		log_warning(
			"julia (pid %d) writes no jitdump, so compiled functions have no names; "
			"start it with ENABLE_JITPROFILING=1",
			runtime->process.pid);
}

static void inspect_dotnet(struct monitor *monitor, struct watched_process *runtime)
{
	SCOPED(buffer_deinit) struct buffer value = {0};

	runtime_process_read_variable(&runtime->process, DOTNET_VARIABLE, &value);
	runtime_process_read_variable(&runtime->process, "COMPlus_PerfMapEnabled", &value);

	/* A wrapper may have set a value of its own. */
	runtime->map_is_ours = monitor->launch && monitor->launch->has_dotnet_flags &&
			       (!value.size || span_equal(buffer_span(&value), SPAN("3")));
	if (strtol(buffer_text(&value), NULL, 16) == 0 && !is_in_tmp(runtime, map_name(runtime)) &&
	    runtime_process_is_readable(&runtime->process) && should_advise(monitor, ADVICE_DOTNET))
		log_warning(".NET (pid %d) writes no perf map, so its methods have no names; "
			    "start it with " DOTNET_VARIABLE "=1",
			    runtime->process.pid);
}

/* The emulator gets its flags as arguments, with a - for the +. */
static void inspect_erlang(struct monitor *monitor, struct watched_process *runtime)
{
	SCOPED(buffer_deinit) struct buffer arguments = {0};

	runtime->map_is_ours = monitor->launch && monitor->launch->has_erlang_flags;
	runtime_process_read(&runtime->process, "cmdline", &arguments);
	if (arguments.size && !span_contains(buffer_span(&arguments), SPAN("-JPperf")) &&
	    should_advise(monitor, ADVICE_ERLANG))
		log_warning("Erlang (pid %d) writes no perf map, so its functions have no names; "
			    "from OTP 24, start it with ERL_FLAGS='" ERLANG_MAP_FLAG " map'",
			    runtime->process.pid);
}

static void inspect_luajit(struct monitor *monitor, const struct watched_process *runtime)
{
	if (should_advise(monitor, ADVICE_LUAJIT))
		log_warning(
			"LuaJIT (pid %d) shows no Lua functions; its own profiler, jit.p, has them, "
			"and a build with -DLUAJIT_USE_PERFTOOLS names compiled traces",
			runtime->process.pid);
}

static void ask_jvm(struct monitor *monitor, struct watched_process *runtime, uint64_t deadline_ns)
{
	if (!monitor->settings.ask_jvms || runtime->need == MAP_MAY_EXIST ||
	    runtime->is_unreachable)
		return;

	bool had_map = is_in_tmp(runtime, map_name(runtime));
	bool had_socket = is_in_tmp(runtime, socket_name(runtime));
	AUTO(error_free) struct error *err = jvm_write_map(&runtime->process, deadline_ns);

	runtime->socket_is_ours |= !had_socket;
	if (!had_map && !runtime->map_is_ours)
		runtime->map_is_ours = !runtime->jvm_flags.writes_map_at_exit;
	if (!err || !runtime_process_is_alive(&runtime->process))
		return;
	runtime->is_unreachable = err->code != ETIMEDOUT;
	if (!runtime->jvm_flags.writes_map_at_exit &&
	    runtime_process_is_readable(&runtime->process) &&
	    should_advise(monitor, ADVICE_JVM_MAP))
		log_warning("cannot get method names from the JVM (pid %d): %s",
			    runtime->process.pid, err->text);
}

/* False while it is still starting, or if it is exiting by then. */
static bool jvm_is_ready(struct monitor *monitor, struct watched_process *runtime)
{
	if (runtime->has_started)
		return true;
	if (!jvm_has_started(&runtime->process) && runtime->pause_ns < JVM_START_NS)
		return false;
	runtime->jvm_flags = jvm_read_flags(&runtime->process);
	if (!runtime_process_is_readable(&runtime->process))
		return false;
	runtime->has_started = true;
	if (runtime->need == MAP_IS_NEEDED && !runtime->jvm_flags.keeps_frame_pointers &&
	    should_advise(monitor, ADVICE_FRAME_POINTERS))
		log_warning("the JVM (pid %d) keeps no frame pointers, so Java callers are missing "
			    "from its stacks; start it with -XX:+PreserveFramePointer",
			    runtime->process.pid);
	return true;
}

/* The caller takes it off the list. */
static void stop_watching(struct monitor *monitor, struct watched_process *runtime)
{
	AUTO(free) char *map = map_name(runtime);
	AUTO(free) char *socket = socket_name(runtime);

	follow_v8_logs(monitor, runtime);
	if (runtime->logs_are_ours && !runtime->removed_logs &&
	    is_in_tmp(runtime, map_name(runtime)))
		idmap_slot(&monitor->unlocated_pids, (uint64_t)runtime->process.inner_pid);
	if (runtime->map_is_ours)
		temp_files_add(&monitor->temp_files, runtime->tmp_fd, map, monitor->refresh_count);

	/* Older versions write these as well. */
	if (runtime->map_is_ours && runtime->kind == WRITER_DOTNET) {
		AUTO(free) char *images = xasprintf("perfinfo-%d.map", runtime->process.inner_pid);
		AUTO(free) char *dump = xasprintf("jit-%d.dump", runtime->process.inner_pid);

		temp_files_add(&monitor->temp_files, runtime->tmp_fd, images,
			       monitor->refresh_count);
		temp_files_add(&monitor->temp_files, runtime->tmp_fd, dump, monitor->refresh_count);
	}

	/* A JVM that was killed leaves it. One that lives needs it for jcmd. */
	if (runtime->socket_is_ours && !runtime_process_is_alive(&runtime->process))
		unlinkat(runtime->tmp_fd, socket, 0);

	/* Left in place for a JVM that was slow to see our signal. */
	AUTO(free) char *trigger = xasprintf(".attach_pid%d", runtime->process.inner_pid);
	if (runtime->socket_is_ours && (!runtime_process_is_alive(&runtime->process) ||
					is_in_tmp(runtime, socket_name(runtime))))
		unlinkat(runtime->tmp_fd, trigger, 0);
	close_on_exit(&runtime->tmp_fd);
	close_on_exit(&runtime->folder_fd);
	runtime_process_deinit(&runtime->process);
}

void monitor_add(struct monitor *monitor, pid_t pid, enum map_writer kind, enum map_need need)
{
	vec_foreach (runtime, &monitor->watched) {
		if (runtime->process.pid == pid && runtime->kind == kind &&
		    runtime_process_is_alive(&runtime->process)) {
			if (need != MAP_MAY_EXIST)
				runtime->need = need;
			return;
		}
	}

	struct watched_process runtime = {
		.need = need, .kind = kind, .pause_ns = FIRST_PAUSE_NS, .folder_fd = -1};
	bool is_alive = runtime_process_init(&runtime.process, pid);

	/* One that is gone already most likely lived where we do. */
	runtime.tmp_fd = is_alive ? runtime_process_open_tmp(&runtime.process)
				  : open("/tmp", O_PATH | O_CLOEXEC);

	AUTO(free) char *map = map_name(&runtime);

	if (kind == WRITER_NODE)
		inspect_node(monitor, &runtime, is_alive);
	else if (kind == WRITER_DENO)
		inspect_deno(monitor, &runtime);
	else if (kind == WRITER_JULIA)
		inspect_julia(monitor, &runtime);
	else if (kind == WRITER_DOTNET)
		inspect_dotnet(monitor, &runtime);
	else if (kind == WRITER_ERLANG)
		inspect_erlang(monitor, &runtime);
	else if (kind == WRITER_LUAJIT)
		inspect_luajit(monitor, &runtime);
	else
		runtime.map_is_ours = monitor->launch && monitor->launch->has_jvm_flags &&
				      !monitor->launch->user_wants_jvm_map;

	/* The file name of a process that we listed earlier has passed on with its pid. */
	if (is_alive && temp_files_reclaim(&monitor->temp_files, runtime.tmp_fd, map))
		runtime.map_is_ours |= kind == WRITER_JVM;

	bool needs_checks = kind == WRITER_JVM || runtime.map_is_ours;

	if (is_alive && needs_checks && monitor->watched.count < MAX_WATCHED)
		vec_push(&monitor->watched, runtime);
	else
		stop_watching(monitor, &runtime);
}

static void check_process(struct monitor *monitor, struct watched_process *runtime)
{
	if (runtime->kind == WRITER_NODE) {
		follow_v8_logs(monitor, runtime);
	} else if (runtime->kind == WRITER_JVM && jvm_is_ready(monitor, runtime)) {
		/* A JVM that we started writes its map as it exits, so there is no hurry. */
		if (!monitor->launch || runtime->pause_ns >= JVM_PAUSE_NS)
			ask_jvm(monitor, runtime, monotonic_ns() + JVM_ANSWER_NS);
		if (runtime->pause_ns < JVM_PAUSE_NS)
			runtime->pause_ns = JVM_PAUSE_NS;
	}
	runtime->due_ns = monotonic_ns() + runtime->pause_ns;
	runtime->pause_ns =
		2 * runtime->pause_ns < LONGEST_PAUSE_NS ? 2 * runtime->pause_ns : LONGEST_PAUSE_NS;
}

uint64_t monitor_poll(struct monitor *monitor)
{
	uint64_t next_ns = 0;

	for (size_t i = monitor->watched.count; i--;) {
		struct watched_process *runtime = &monitor->watched.items[i];

		if (!runtime_process_is_alive(&runtime->process)) {
			stop_watching(monitor, runtime);
			*runtime = monitor->watched.items[--monitor->watched.count];
			continue;
		}
		if (runtime->due_ns <= monotonic_ns())
			check_process(monitor, runtime);
		if (!next_ns || runtime->due_ns < next_ns)
			next_ns = runtime->due_ns;
	}
	return next_ns;
}

void monitor_refresh(struct monitor *monitor, uint64_t deadline_ns)
{
	/* A map is needed until the first naming after its process was found gone. */
	temp_files_remove_before(&monitor->temp_files, monitor->refresh_count++);
	vec_foreach (runtime, &monitor->watched) {
		if (runtime->kind != WRITER_JVM || monotonic_ns() >= deadline_ns ||
		    !runtime_process_is_alive(&runtime->process) || !jvm_is_ready(monitor, runtime))
			continue;
		ask_jvm(monitor, runtime, monotonic_ns() + JVM_ANSWER_NS);
	}
}

/* Most likely they ran in our folder, or below it. */
static void remove_unlocated_logs(const struct monitor *monitor)
{
	AUTO(close) int here = open(".", O_PATH | O_CLOEXEC);
	struct v8_log_search search = {&monitor->unlocated_pids, monitor->launch->started};

	search.descends = v8_logs_remove(here, search) < monitor->unlocated_pids.count;
	if (search.descends)
		v8_logs_remove(here, search);
}

void monitor_free(struct monitor *monitor)
{
	if (!monitor)
		return;
	vec_foreach (runtime, &monitor->watched)
		stop_watching(monitor, runtime);
	if (monitor->unlocated_pids.count)
		remove_unlocated_logs(monitor);
	idmap_deinit(&monitor->unlocated_pids);
	vec_deinit(&monitor->watched);
	temp_files_deinit(&monitor->temp_files);
	free(monitor);
}
