/*
 * Each pid leads to a chain of spaces, the latest first. A fork starts a space that shares its
 * parent's mappings, and an exec starts an empty one.
 *
 * Live, a process that is older than the records is "partial": it has what later records added, and
 * gets the rest from /proc when it is first asked for. Its children are partial too, and get the
 * rest from it, because most of them have called exec or exited by then.
 */
#include "symbolize/process/tracker.h"

#include "base/clock.h"
#include "symbolize/jit/jit_symbols.h"
#include "symbolize/kernel/kernel_names.h"
#include "symbolize/process/early_jits.h"
#include "symbolize/process/module.h"
#include "symbolize/process/moved_text.h"
#include "symbolize/process/space.h"
#include "symbolize/target/proc.h"

/* How far up a partial space looks for an ancestor that can still be read. */
enum { MAX_ANCESTORS = 16 };

/* A process runs on in the kernel after its EXIT record. Later than this, the pid is another's. */
#define EXIT_GRACE_NS NS_PER_SECOND

/* How often to look for processes whose EXIT records never reached us. */
#define SWEEP_INTERVAL_NS (10 * NS_PER_SECOND)

struct tracker {
	struct space_context context;
	struct idmap spaces; /* the latest, by pid */
	struct module_table *modules;
	struct kernel_names *kernel;
	struct early_jits *early_jits;
	uint64_t loss_count;
	uint64_t swept_ns;
};

struct tracker *tracker_new(struct tracker_options options)
{
	struct tracker *tracker = xcalloc(1, sizeof(*tracker));

	tracker->context.options = options;
	tracker->modules = module_table_new(options);
	tracker->kernel = kernel_names_new(options);
	tracker->early_jits = early_jits_new();
	return tracker;
}

static void free_chain(struct space *space)
{
	while (space) {
		struct space *earlier = space->earlier;

		space_free(space);
		space = earlier;
	}
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker)
		return;
	idmap_foreach (entry, &tracker->spaces)
		free_chain(idmap_pointer(entry));
	early_jits_free(tracker->early_jits);
	idmap_deinit(&tracker->spaces);
	module_table_free(tracker->modules);
	kernel_names_free(tracker->kernel);
	free(tracker);
}

bool tracker_is_live(const struct tracker *tracker)
{
	return tracker->context.options.live;
}

struct kernel_names *tracker_kernel_names(struct tracker *tracker)
{
	return tracker->kernel;
}

size_t tracker_copied_mappings(const struct tracker *tracker)
{
	return tracker->context.copied_mappings;
}

void tracker_expect_build_id(struct tracker *tracker, struct span path, struct span build_id)
{
	if (span_starts_with(path, SPAN(KERNEL_MODULE)))
		kernel_names_expect_build_id(tracker->kernel, build_id);
	else
		module_table_expect_build_id(tracker->modules, path, build_id);
}

void tracker_expect_monotonic_times(struct tracker *tracker)
{
	tracker->context.has_monotonic_times = true;
}

void tracker_expect_kernel_release(struct tracker *tracker, struct span release)
{
	if (kernel_names_expect_release(tracker->kernel, release))
		module_table_trust_vdso(tracker->modules);
}

void tracker_open_early(struct tracker *tracker, const struct perf_record *record)
{
	if (!tracker->context.options.live || !record->pid)
		return;
	if (perf_record_starts_process(record))
		early_jits_outdate(tracker->early_jits, record);
	if (record->type != PERF_RECORD_MMAP || !record->mmap.executable)
		return;
	if (is_anonymous_path(record->mmap.path) || is_jitdump_path(record->mmap.path))
		early_jits_open(tracker->early_jits, record, tracker->context.options.naming);
	else
		module_table_open_early(tracker->modules, record);
}

/* The space's JIT source, taken from the other thread if that has one for it. */
static struct jit_source *jit_of(struct tracker *tracker, struct space *space, uint64_t time_ns)
{
	if (space->jit)
		return space->jit;

	struct jit_source *source = early_jits_find(tracker->early_jits, space, time_ns);
	if (source)
		space_set_jit(space, source);
	return space_jit(space);
}

static struct space *latest_space(const struct tracker *tracker, uint32_t pid)
{
	return idmap_get_pointer(&tracker->spaces, pid);
}

static struct space *start_space(struct tracker *tracker, uint32_t pid, uint64_t time_ns)
{
	struct space *space = space_new((pid_t)pid, time_ns, &tracker->context);

	space->earlier = latest_space(tracker, pid);
	if (space->earlier)
		space_end(space->earlier, time_ns, true);
	space->knows_threads = true;
	space->losses_known = tracker->loss_count;
	idmap_put_pointer(&tracker->spaces, pid, space);
	return space;
}

/* Starts a space for a process whose own start we did not see. */
static struct space *adopt(struct tracker *tracker, uint32_t pid)
{
	const struct space *earlier = latest_space(tracker, pid);
	struct space *space = start_space(tracker, pid, earlier ? earlier->end_ns + 1 : 0);

	space->is_partial = tracker->context.options.live;
	space->knows_threads = !tracker->context.options.live;
	return space;
}

static bool is_running_at(const struct space *space, uint64_t time_ns)
{
	return !space_has_ended(space) || time_ns < space->end_ns;
}

static struct space *running_space(struct tracker *tracker, const struct perf_record *record)
{
	struct space *space = latest_space(tracker, record->pid);

	return space && is_running_at(space, record->time_ns) ? space : adopt(tracker, record->pid);
}

/* False if the record maps no code. Otherwise the caller releases the module. */
static bool resolve_mapping(struct tracker *tracker, struct space *space,
			    const struct perf_record *record, struct mapping *ret)
{
	const struct perf_mmap *mmap = &record->mmap;

	*ret = (struct mapping){mmap->start, mmap->start + mmap->size, mmap->file_offset};
	if (is_jitdump_path(mmap->path)) {
		jit_source_add_dump(jit_of(tracker, space, record->time_ns), mmap->path.data);
		return false;
	}
	if (!mmap->executable)
		return false;
	if (!is_anonymous_path(mmap->path))
		ret->module = module_table_get(tracker->modules, record, space->parent_pid);

	/* Runtimes that never make a page both writable and executable map a memfd twice. */
	if (ret->module && module_is_memfd(ret->module) && !module_binary(ret->module))
		module_release(TAKE(ret->module));
	if (!ret->module)
		jit_of(tracker, space, record->time_ns);
	return true;
}

static bool covers_a_file(struct space *space, const struct perf_mmap *mmap)
{
	const struct mapping *first = space_mapping_at(space, mmap->start, UINT64_MAX);
	const struct mapping *last =
		space_mapping_at(space, mmap->start + mmap->size - 1, UINT64_MAX);

	return (first && first->module) || (last && last->module);
}

/* No record tells of munmap, so only /proc can say whether the file that was there still is. */
static void keep_moved_text(struct tracker *tracker, struct space *space,
			    const struct perf_record *record)
{
	SCOPED(process_maps_deinit) struct process_maps maps = {0};
	struct mapping text;

	process_maps_read(&maps, space->pid);
	vec_foreach (copy, &maps.mmaps) {
		if (copy->start >= record->mmap.start + record->mmap.size ||
		    copy->start + copy->size <= record->mmap.start ||
		    !moved_text_find(tracker->modules, &maps, copy, &text))
			continue;
		space_map(space, text, record->time_ns);
		module_release(text.module);
	}
}

static void apply_mmap(struct tracker *tracker, const struct perf_record *record)
{
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct mapping mapping;

	if (mode == PERF_RECORD_MISC_KERNEL)
		kernel_names_apply(tracker->kernel, record);
	if (mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_GUEST_KERNEL)
		return;

	struct space *space = running_space(tracker, record);
	bool may_be_moved = tracker->context.options.live && may_be_moved_text(record->mmap.path) &&
			    covers_a_file(space, &record->mmap);
	if (!resolve_mapping(tracker, space, record, &mapping))
		return;
	space_map(space, mapping, record->time_ns);
	module_release(mapping.module);
	if (may_be_moved)
		keep_moved_text(tracker, space, record);
}

static void apply_exec(struct tracker *tracker, const struct perf_record *record)
{
	struct space *space = start_space(tracker, record->pid, record->time_ns);

	if (!space->earlier)
		return;
	space->parent_pid = space->earlier->parent_pid;

	/* /proc was already showing the new program. */
	if (space->earlier->scanned_ns > record->time_ns)
		space_unfill(space->earlier);
}

static void apply_fork(struct tracker *tracker, const struct perf_record *record)
{
	/* perf makes these up for the processes that it finds running, and lists their mappings. */
	if (record->misc & PERF_RECORD_MISC_FORK_EXEC) {
		running_space(tracker, record);
		return;
	}

	struct space *parent = latest_space(tracker, record->task.parent_pid);
	struct space *space = start_space(tracker, record->pid, record->time_ns);
	space->parent_pid = (pid_t)record->task.parent_pid;
	space->is_forked = true;
	space->is_partial = tracker->context.options.live;
	if (parent && is_running_at(parent, record->time_ns)) {
		space_inherit(space, parent);
		space->is_partial = parent->is_partial;
		space->was_skipped = parent->was_skipped;
		space->losses_known = parent->losses_known;
	}
}

static void end_if_threadless(struct space *space, uint64_t time_ns)
{
	if (!space->main_has_exited || space_has_ended(space))
		return;
	if (space->knows_threads && !space->threads.count)
		space_end(space, time_ns, false);
	else if (!space->knows_threads && !process_live_thread(space->pid))
		space_end(space, monotonic_ns(),
			  false); /* other threads may have outlived this one */
}

static void apply_exit(struct tracker *tracker, const struct perf_record *record)
{
	struct space *space = latest_space(tracker, record->pid);

	if (!space)
		return;
	idmap_remove(&space->threads, record->tid);
	space->main_has_exited |= record->tid == record->pid;
	if (space->losses_known != tracker->loss_count)
		space->knows_threads = false;
	end_if_threadless(space, record->time_ns);
}

static void note_thread(struct tracker *tracker, const struct perf_record *record)
{
	struct space *space = tracker->context.options.live ? latest_space(tracker, record->pid)
							    : running_space(tracker, record);

	if (space && space->knows_threads && record->tid != record->pid)
		idmap_slot(&space->threads, record->tid);
}

void tracker_apply(struct tracker *tracker, const struct perf_record *record)
{
	/* Live, 0 stands for every process outside our pid namespace. */
	if (tracker->context.options.live && !record->pid)
		return;

	switch (record->type) {
	case PERF_RECORD_MMAP:
		apply_mmap(tracker, record);
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
		if (!perf_record_starts_process(record))
			note_thread(tracker, record);
		else if (record->type == PERF_RECORD_COMM)
			apply_exec(tracker, record);
		else
			apply_fork(tracker, record);
		break;
	case PERF_RECORD_EXIT:
		apply_exit(tracker, record);
		break;
	case PERF_RECORD_KSYMBOL:
		kernel_names_apply(tracker->kernel, record);
		break;
	default:
		break;
	}
}

void tracker_distrust_process(struct tracker *tracker, pid_t pid)
{
	struct space *space = latest_space(tracker, (uint32_t)pid);

	if (space)
		space->was_skipped = true;
}

void tracker_drop_process(struct tracker *tracker, pid_t pid)
{
	free_chain(latest_space(tracker, (uint32_t)pid));
	idmap_remove(&tracker->spaces, (uint64_t)pid);
}

void tracker_distrust(struct tracker *tracker)
{
	tracker->loss_count += tracker->context.options.live;
}

static bool is_distrusted(const struct tracker *tracker, const struct space *space)
{
	return space->was_skipped || space->losses_known != tracker->loss_count;
}

/* By name, since on overlayfs a record and /proc may give different inodes. */
static bool look_alike(const struct mapping *a, const struct mapping *b)
{
	if (!a->module || !b->module)
		return a->module == b->module;
	return !module_has_stalled(a->module) &&
	       a->start - a->file_offset == b->start - b->file_offset &&
	       !strcmp(module_path(a->module), module_path(b->module));
}

/* Releases the module. */
static void add_scanned(struct space *space, struct mapping mapping, bool overrules,
			uint64_t time_ns)
{
	const struct mapping *known = space_mapping_at(space, mapping.start, UINT64_MAX);

	if (overrules && known && !look_alike(known, &mapping))
		space_map(space, mapping, time_ns);
	else
		space_fill(space, mapping);
	module_release(mapping.module);
}

/* Adds what /proc shows. After a loss it also overrules the records, from `time_ns` on. */
static bool scan(struct tracker *tracker, struct space *space, uint64_t time_ns)
{
	SCOPED(process_maps_deinit) struct process_maps maps = {0};
	bool overrules = is_distrusted(tracker, space);

	if (space_has_ended(space) || !process_maps_read(&maps, space->pid))
		return false;
	space->scanned_ns = monotonic_ns();
	vec_foreach (mmap, &maps.mmaps) {
		struct perf_record record = {
			.tid = (uint32_t)maps.tid, .time_ns = space->scanned_ns, .mmap = *mmap};
		struct mapping mapping;

		if (moved_text_find(tracker->modules, &maps, mmap, &mapping)) {
			bool is_all = mapping.end - mapping.start == mmap->size;

			add_scanned(space, mapping, overrules, time_ns);
			if (is_all || !resolve_mapping(tracker, space, &record, &mapping))
				continue;
			add_scanned(space, mapping, false, time_ns);
		} else if (resolve_mapping(tracker, space, &record, &mapping)) {
			add_scanned(space, mapping, overrules, time_ns);
		}
	}
	return true;
}

static struct space *find_space(struct tracker *tracker, pid_t pid, uint64_t time_ns)
{
	struct space *latest = latest_space(tracker, (uint32_t)pid);
	bool is_unknown =
		!latest || (time_ns > latest->end_ns && time_ns - latest->end_ns > EXIT_GRACE_NS);

	if (is_unknown && tracker->context.options.live)
		return process_exists(pid) ? adopt(tracker, (uint32_t)pid) : NULL;

	struct space *space = latest;
	while (space && space->start_ns > time_ns)
		space = space->earlier;
	return space;
}

static void fill_from_ancestor(struct space *space, struct space *ancestor)
{
	SCOPED(vec_deinit) mapping_vec mappings = {0};

	space_mappings(ancestor, &mappings);
	vec_foreach (latest, &mappings) {
		const struct mapping *then =
			space_mapping_at(ancestor, latest->start, space->start_ns);

		if (then)
			space_fill(space, *then);
	}
	if (!space->parent_jit) {
		space->parent_jit = jit_source_hold(ancestor->jit ?: ancestor->parent_jit);
		if (space->jit)
			jit_source_set_parent(space->jit, space->parent_jit);
	}
}

static void complete(struct tracker *tracker, struct space *space, uint64_t time_ns)
{
	struct space *ancestor = space;

	space->is_partial = false;
	for (size_t i = 0; i < MAX_ANCESTORS && ancestor->is_forked; i++) {
		ancestor = find_space(tracker, ancestor->parent_pid, ancestor->start_ns);
		if (!ancestor || ancestor == space)
			break;
		if (ancestor->is_partial && !ancestor->is_forked &&
		    scan(tracker, ancestor, time_ns))
			ancestor->is_partial = false;
		fill_from_ancestor(space, ancestor);
		if (!ancestor->is_partial)
			return;
	}
	scan(tracker, space, time_ns);
}

struct space *tracker_space_at(struct tracker *tracker, pid_t pid, uint64_t time_ns)
{
	struct space *space = find_space(tracker, pid, time_ns);

	if (space && is_distrusted(tracker, space)) {
		space->is_partial &= !scan(tracker, space, time_ns);
		space->knows_threads &= space->losses_known == tracker->loss_count;
		space->losses_known = tracker->loss_count;
		space->was_skipped = false;
	}
	if (space && space->is_partial)
		complete(tracker, space, time_ns);
	return space;
}

/* Returns what is left of the chain. */
static struct space *forget_in_chain(struct space *latest, uint64_t time_ns)
{
	struct space **link = &latest;

	for (; *link && (*link)->end_ns >= time_ns; link = &(*link)->earlier)
		space_forget(*link, time_ns);
	free_chain(TAKE(*link));
	return latest;
}

static void sweep(struct tracker *tracker)
{
	uint64_t now_ns = monotonic_ns();

	idmap_foreach (entry, &tracker->spaces) {
		struct space *space = idmap_pointer(entry);

		if (!space_has_ended(space) && !process_exists(space->pid))
			space_end(space, now_ns, false);
	}
}

void tracker_forget(struct tracker *tracker, uint64_t time_ns)
{
	SCOPED(vec_deinit) u64_vec unused_pids = {0};

	if (tracker->context.options.live && time_ns - tracker->swept_ns >= SWEEP_INTERVAL_NS) {
		tracker->swept_ns = time_ns;
		sweep(tracker);
	}
	idmap_foreach (entry, &tracker->spaces) {
		entry->value = (uintptr_t)forget_in_chain(idmap_pointer(entry), time_ns);
		if (!entry->value)
			vec_push(&unused_pids, entry->key);
	}
	vec_foreach (pid, &unused_pids)
		idmap_remove(&tracker->spaces, *pid);
	early_jits_forget(tracker->early_jits, time_ns);
	module_table_trim(tracker->modules, time_ns);
}
