#include "agent/jit_maps/monitor.h"

#include <errno.h>
#include <fcntl.h>

#include "agent/jit_maps/jvm.h"
#include "agent/jit_maps/temp_files.h"
#include "agent/jit_maps/v8_logs.h"
#include "base/clock.h"
#include "base/log.h"

/*
 * Visits to a process grow rarer. A JVM is asked at each, not only at the end, because one that
 * exits or is killed takes its names along.
 */
#define FIRST_PAUSE_NS (20 * NS_PER_MS)
#define LONGEST_PAUSE_NS (30 * NS_PER_SECOND)
#define JVM_PAUSE_NS (250 * NS_PER_MS) /* the shortest between requests */
#define JVM_ANSWER_NS (3 * NS_PER_SECOND)
#define JVM_START_NS (10 * NS_PER_SECOND)

enum { MAX_WARDS = 1024 };

enum advice { ADVICE_NODE, ADVICE_JULIA, ADVICE_FRAME_POINTERS, ADVICE_JVM_MAP, ADVICE_COUNT };

/* A process in our care. */
struct ward {
	struct runtime_process process;
	enum runtime_kind kind;
	uint64_t due_ns, pause_ns;
	int tmp_fd;
	int folder_fd; /* its current one, if V8's logs are ours; or -1 */
	size_t removed_logs;
	bool map_is_ours, logs_are_ours, socket_is_ours;
	bool has_started, is_unreachable;
	struct jvm_flags jvm_flags; /* once it has started */
};

struct keeper {
	struct runtime_settings settings;
	const struct launch *launch;
	VEC(struct ward) wards;
	struct litter litter;
	uint64_t refresh_count;
	struct idmap elusive_pids; /* of nodes that were gone before we saw their folder */
	bool advised[ADVICE_COUNT];
};

struct keeper *keeper_new(struct runtime_settings settings, const struct launch *launch)
{
	struct keeper *keeper = xmalloc(sizeof(*keeper));

	*keeper = (struct keeper){settings, launch};
	return keeper;
}

static bool should_advise(struct keeper *keeper, enum advice advice)
{
	bool is_new = !keeper->advised[advice];

	keeper->advised[advice] = true;
	return is_new && keeper->settings.advise;
}

static char *map_name(const struct ward *ward)
{
	return xasprintf("perf-%d.map", ward->process.inner_pid);
}

static char *socket_name(const struct ward *ward)
{
	return xasprintf(".java_pid%d", ward->process.inner_pid);
}

/* Frees `name`. */
static bool is_in_tmp(const struct ward *ward, char *name)
{
	bool exists = faccessat(ward->tmp_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;

	free(name);
	return exists;
}

static void remove_v8_logs(const struct keeper *keeper, struct ward *ward)
{
	SCOPED(idmap_deinit) struct idmap pid = {0};

	idmap_slot(&pid, (uint64_t)ward->process.inner_pid);
	ward->removed_logs += v8_logs_remove(ward->folder_fd,
					     (struct v8_log_search){&pid, keeper->launch->started});
}

/*
 * At each visit, so that the command does not find them among its files. A worker thread opens its
 * own log later, wherever the process is by then.
 */
static void follow_v8_logs(const struct keeper *keeper, struct ward *ward)
{
	if (!ward->logs_are_ours)
		return;
	remove_v8_logs(keeper, ward);

	int fd = openat(ward->process.proc_fd, "cwd", O_PATH | O_CLOEXEC);

	if (fd < 0)
		return;
	close_on_exit(&ward->folder_fd);
	ward->folder_fd = fd;
	remove_v8_logs(keeper, ward);
}

static void meet_node(struct keeper *keeper, struct ward *ward, bool is_alive)
{
	const struct launch *launch = keeper->launch;
	SCOPED(buffer_deinit) struct buffer arguments = {0};
	SCOPED(buffer_deinit) struct buffer variable = {0};

	runtime_process_read(&ward->process, "cmdline", &arguments);
	runtime_process_read_variable(&ward->process, "NODE_OPTIONS", &variable);
	is_alive = is_alive && runtime_process_is_readable(&ward->process);

	struct span own = buffer_span(&arguments);
	struct span options = buffer_span(&variable);

	if (launch && launch->has_node_arguments) {
		ward->map_is_ours = !is_alive || span_contains(own, span_of(launch->folder));
	} else if (launch && (!is_alive || span_contains(options, SPAN(NODE_FLAGS)))) {
		ward->map_is_ours = !launch->user_wants_node_map && !node_options_want_map(own);
		ward->logs_are_ours = is_alive ? ward->map_is_ours && !node_options_want_log(own)
					       : !launch->user_wants_node_log;
		follow_v8_logs(keeper, ward);
	}
	if (is_alive && !node_options_want_map(own) && !node_options_want_map(options) &&
	    !is_in_tmp(ward, map_name(ward)) && should_advise(keeper, ADVICE_NODE))
		log_warning("node (pid %d) writes no perf map, so JavaScript frames have no names; "
			    "start it with " NODE_FLAGS,
			    ward->process.pid);
}

static void meet_julia(struct keeper *keeper, const struct ward *ward)
{
	SCOPED(buffer_deinit) struct buffer value = {0};

	runtime_process_read_variable(&ward->process, "ENABLE_JITPROFILING", &value);
	if (!value.size && runtime_process_is_readable(&ward->process) &&
	    should_advise(keeper, ADVICE_JULIA))
		log_warning(
			"julia (pid %d) writes no jitdump, so compiled functions have no names; "
			"start it with ENABLE_JITPROFILING=1",
			ward->process.pid);
}

static void ask_jvm(struct keeper *keeper, struct ward *ward, uint64_t deadline_ns)
{
	if (!keeper->settings.ask_jvms || ward->is_unreachable)
		return;

	bool had_map = is_in_tmp(ward, map_name(ward));
	bool had_socket = is_in_tmp(ward, socket_name(ward));
	AUTO(error_free) struct error *err = jvm_write_map(&ward->process, deadline_ns);

	ward->socket_is_ours |= !had_socket;
	if (!had_map && !ward->map_is_ours)
		ward->map_is_ours = !ward->jvm_flags.writes_map_at_exit;
	if (!err || !runtime_process_is_alive(&ward->process))
		return;
	ward->is_unreachable = err->code != ETIMEDOUT;
	if (!ward->jvm_flags.writes_map_at_exit && runtime_process_is_readable(&ward->process) &&
	    should_advise(keeper, ADVICE_JVM_MAP))
		log_warning("cannot get method names from the JVM (pid %d): %s", ward->process.pid,
			    err->text);
}

/* False while it is still starting, or if it is exiting by then. */
static bool greet_jvm(struct keeper *keeper, struct ward *ward)
{
	if (ward->has_started)
		return true;
	if (!jvm_has_started(&ward->process) && ward->pause_ns < JVM_START_NS)
		return false;
	ward->jvm_flags = jvm_read_flags(&ward->process);
	if (!runtime_process_is_readable(&ward->process))
		return false;
	ward->has_started = true;
	if (!ward->jvm_flags.keeps_frame_pointers && should_advise(keeper, ADVICE_FRAME_POINTERS))
		log_warning("the JVM (pid %d) keeps no frame pointers, so Java callers are missing "
			    "from its stacks; start it with -XX:+PreserveFramePointer",
			    ward->process.pid);
	return true;
}

/* The caller takes it off the list. */
static void dismiss(struct keeper *keeper, struct ward *ward)
{
	AUTO(free) char *map = map_name(ward);
	AUTO(free) char *socket = socket_name(ward);

	follow_v8_logs(keeper, ward);
	if (ward->logs_are_ours && !ward->removed_logs && is_in_tmp(ward, map_name(ward)))
		idmap_slot(&keeper->elusive_pids, (uint64_t)ward->process.inner_pid);
	if (ward->map_is_ours)
		litter_add(&keeper->litter, ward->tmp_fd, map, keeper->refresh_count);

	/* A JVM that was killed leaves it. One that lives needs it for jcmd. */
	if (ward->socket_is_ours && !runtime_process_is_alive(&ward->process))
		unlinkat(ward->tmp_fd, socket, 0);
	close_on_exit(&ward->tmp_fd);
	close_on_exit(&ward->folder_fd);
	runtime_process_deinit(&ward->process);
}

void keeper_meet(struct keeper *keeper, pid_t pid, enum runtime_kind kind)
{
	vec_foreach (ward, &keeper->wards) {
		if (ward->process.pid == pid && ward->kind == kind &&
		    runtime_process_is_alive(&ward->process))
			return;
	}

	struct ward ward = {.kind = kind, .pause_ns = FIRST_PAUSE_NS, .folder_fd = -1};
	bool is_alive = runtime_process_init(&ward.process, pid);

	/* One that is gone already most likely lived where we do. */
	ward.tmp_fd = is_alive ? runtime_process_open_tmp(&ward.process)
			       : open("/tmp", O_PATH | O_CLOEXEC);

	AUTO(free) char *map = map_name(&ward);

	if (kind == RUNTIME_NODE)
		meet_node(keeper, &ward, is_alive);
	else if (kind == RUNTIME_JULIA)
		meet_julia(keeper, &ward);
	else
		ward.map_is_ours = keeper->launch && !keeper->launch->user_wants_jvm_map;

	/* The file name of a process that we listed earlier has passed on with its pid. */
	if (is_alive && litter_reclaim(&keeper->litter, ward.tmp_fd, map))
		ward.map_is_ours |= kind == RUNTIME_JVM;

	bool needs_visits = kind == RUNTIME_JVM || ward.map_is_ours;

	if (is_alive && needs_visits && keeper->wards.count < MAX_WARDS)
		vec_push(&keeper->wards, ward);
	else
		dismiss(keeper, &ward);
}

static void visit(struct keeper *keeper, struct ward *ward)
{
	if (ward->kind == RUNTIME_NODE) {
		follow_v8_logs(keeper, ward);
	} else if (greet_jvm(keeper, ward)) {
		/* A JVM that we started writes its map as it exits, so there is no hurry. */
		if (!keeper->launch || ward->pause_ns >= JVM_PAUSE_NS)
			ask_jvm(keeper, ward, monotonic_ns() + JVM_ANSWER_NS);
		if (ward->pause_ns < JVM_PAUSE_NS)
			ward->pause_ns = JVM_PAUSE_NS;
	}
	ward->due_ns = monotonic_ns() + ward->pause_ns;
	ward->pause_ns =
		2 * ward->pause_ns < LONGEST_PAUSE_NS ? 2 * ward->pause_ns : LONGEST_PAUSE_NS;
}

uint64_t keeper_tend(struct keeper *keeper)
{
	uint64_t next_ns = 0;

	for (size_t i = keeper->wards.count; i--;) {
		struct ward *ward = &keeper->wards.items[i];

		if (!runtime_process_is_alive(&ward->process)) {
			dismiss(keeper, ward);
			*ward = keeper->wards.items[--keeper->wards.count];
			continue;
		}
		if (ward->due_ns <= monotonic_ns())
			visit(keeper, ward);
		if (!next_ns || ward->due_ns < next_ns)
			next_ns = ward->due_ns;
	}
	return next_ns;
}

void keeper_refresh(struct keeper *keeper, uint64_t deadline_ns)
{
	/* A map is needed until the first naming after its process was found gone. */
	litter_remove_before(&keeper->litter, keeper->refresh_count++);
	vec_foreach (ward, &keeper->wards) {
		if (ward->kind != RUNTIME_JVM || monotonic_ns() >= deadline_ns ||
		    !runtime_process_is_alive(&ward->process) || !greet_jvm(keeper, ward))
			continue;
		ask_jvm(keeper, ward, monotonic_ns() + JVM_ANSWER_NS);
	}
}

/* Most likely they ran in our folder, or below it. */
static void remove_elusive_logs(const struct keeper *keeper)
{
	AUTO(close) int here = open(".", O_PATH | O_CLOEXEC);
	struct v8_log_search search = {&keeper->elusive_pids, keeper->launch->started};

	search.descends = v8_logs_remove(here, search) < keeper->elusive_pids.count;
	if (search.descends)
		v8_logs_remove(here, search);
}

void keeper_free(struct keeper *keeper)
{
	if (!keeper)
		return;
	vec_foreach (ward, &keeper->wards)
		dismiss(keeper, ward);
	if (keeper->elusive_pids.count)
		remove_elusive_logs(keeper);
	idmap_deinit(&keeper->elusive_pids);
	vec_deinit(&keeper->wards);
	litter_deinit(&keeper->litter);
	free(keeper);
}
