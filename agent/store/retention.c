#include "agent/store/retention.h"

#include <errno.h>
#include <sys/param.h>

#include "agent/store/ageing.h"
#include "agent/store/derived.h"
#include "agent/store/index.h"
#include "agent/store/untiming.h"
#include "base/atomic_file.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/timestamp.h"

#define LONGEST_PAUSE_NS (600 * NS_PER_SECOND)

/* A file outstays its age, and a sweep undershoots the size, by at most one part in this many. */
enum { SLACK_PARTS = 20 };

struct rollup_file {
	char *path;
	struct rollup_name name;
};

struct sweep {
	const char *dir;
	struct interval_name newest;
	uint64_t day; /* the one being listed */
	interval_name_vec names;
	interval_name_vec covered; /* by aged intervals, and not removed yet */
	VEC(struct rollup_file) rollups;
	uint64_t used_bytes;
	uint64_t removed_files, removed_intervals;
	struct interval_name last_removed;
	struct error *failure; /* the first; one stuck file must not stop the rest from going */
};

static void sweep_deinit(struct sweep *sweep)
{
	vec_foreach (rollup, &sweep->rollups)
		free(rollup->path);
	vec_deinit(&sweep->rollups);
	vec_deinit(&sweep->names);
	vec_deinit(&sweep->covered);
}

static void note_failure(struct sweep *sweep, struct error *err)
{
	if (sweep->failure)
		error_free(err);
	else
		sweep->failure = err;
}

static uint64_t derived_size(const struct sweep *sweep, struct interval_name name)
{
	uint64_t size = 0;

	for (const char *const *ending = store_derived_endings; *ending; ending++)
		size += interval_size(sweep->dir, name, *ending);
	return size;
}

static uint64_t index_size(const struct sweep *sweep, uint64_t day)
{
	AUTO(free) char *path = store_day_path(sweep->dir, day, STORE_INDEX_FILE);

	return store_file_size(path);
}

static void collect_rollup(void *context, const char *file)
{
	struct sweep *sweep = context;
	struct rollup_name name;

	if (!rollup_parse_name(file, sweep->day, &name))
		return;
	vec_push(&sweep->rollups,
		 (struct rollup_file){store_day_path(sweep->dir, sweep->day, file), name});
	sweep->used_bytes += store_file_size(vec_last(&sweep->rollups).path);
}

static int compare_rollups(const void *a, const void *b)
{
	return COMPARE(((const struct rollup_file *)a)->name.second,
		       ((const struct rollup_file *)b)->name.second);
}

static void count_intervals(struct sweep *sweep, const interval_name_vec *names)
{
	vec_foreach (name, names)
		sweep->used_bytes +=
			interval_size(sweep->dir, *name, STORE_ENDING) + derived_size(sweep, *name);
}

static void take_stock(struct sweep *sweep)
{
	SCOPED(vec_deinit) u64_vec days = {0};

	note_failure(sweep, store_list_days(sweep->dir, &days));
	vec_foreach (day, &days) {
		AUTO(free) char *folder = store_day_path(sweep->dir, *day, "");

		sweep->day = *day;
		note_failure(sweep, store_list_whole_day(sweep->dir, *day, &sweep->names,
							 &sweep->covered));
		note_failure(sweep, store_visit_folder(folder, collect_rollup, sweep));
		sweep->used_bytes += index_size(sweep, *day);
	}
	vec_sort(&sweep->rollups, compare_rollups);
	if (!sweep->newest.serial && sweep->names.count)
		sweep->newest = vec_last(&sweep->names);
	count_intervals(sweep, &sweep->names);
	count_intervals(sweep, &sweep->covered);
	sweep->used_bytes += latest_own_size(sweep->dir, STORE_ENDING);
	for (const char *const *ending = store_derived_endings; *ending; ending++)
		sweep->used_bytes += latest_own_size(sweep->dir, *ending);
}

static void discount(struct sweep *sweep, uint64_t bytes)
{
	sweep->used_bytes -= MIN(bytes, sweep->used_bytes);
}

static void remove_file(struct sweep *sweep, const char *path)
{
	uint64_t size = store_file_size(path);

	if (unlink(path) == 0) {
		discount(sweep, size);
		sweep->removed_files++;
	} else if (errno != ENOENT) {
		note_failure(sweep, error_system(errno, "cannot remove %s", path));
	}
}

/* Someone else's file may have a name like ours. It stays, and so do its neighbours. */
static bool may_remove(const struct sweep *sweep, struct interval_name name)
{
	AUTO(free) char *path = interval_path(sweep->dir, name, STORE_ENDING);

	return !interval_name_equal(name, sweep->newest) && store_file_is_ours(path);
}

static void remove_part(struct sweep *sweep, struct interval_name name, const char *ending)
{
	AUTO(free) char *path = interval_path(sweep->dir, name, ending);

	remove_file(sweep, path);
}

static void remove_derived(struct sweep *sweep, struct interval_name name)
{
	for (const char *const *ending = store_derived_endings; *ending; ending++)
		remove_part(sweep, name, *ending);
}

/* Brings a day's index into line with the intervals left, and removes its folder if it is empty. */
static void tidy_day(struct sweep *sweep, uint64_t day)
{
	AUTO(free) char *folder = store_day_path(sweep->dir, day, "");
	SCOPED(vec_deinit) interval_name_vec kept = {0};
	struct error *err = store_list_day(sweep->dir, day, &kept);

	discount(sweep, index_size(sweep, day));
	note_failure(sweep, err ? err : index_prune(sweep->dir, day, kept.items, kept.count));
	sweep->used_bytes += index_size(sweep, day);
	rmdir(folder);
}

static void remove_covered(struct sweep *sweep)
{
	vec_foreach (name, &sweep->covered) {
		if (may_remove(sweep, *name)) {
			remove_derived(sweep, *name);
			remove_part(sweep, *name, STORE_ENDING);
		}
		if (name == &vec_last(&sweep->covered) ||
		    interval_day(name[1]) != interval_day(*name))
			tidy_day(sweep, interval_day(*name));
	}
}

/* Oldest first, while they began before `cutoff_second` or the store holds more than `goal`. */
static void remove_intervals(struct sweep *sweep, uint64_t cutoff_second, uint64_t goal_bytes)
{
	size_t next_rollup = 0;
	const struct interval_name *last = NULL;

	vec_foreach (name, &sweep->names) {
		if (last && interval_day(*last) != interval_day(*name))
			tidy_day(sweep, interval_day(*TAKE(last)));
		if (interval_last_second(*name) >= cutoff_second && sweep->used_bytes <= goal_bytes)
			break;
		if (!may_remove(sweep, *name))
			continue;

		/* The pprof goes last: it is what shows that the others are ours. */
		while (next_rollup < sweep->rollups.count &&
		       sweep->rollups.items[next_rollup].name.second <= name->second)
			remove_file(sweep, sweep->rollups.items[next_rollup++].path);
		remove_derived(sweep, *name);
		remove_part(sweep, *name, STORE_ENDING);
		sweep->removed_intervals++;
		sweep->last_removed = *name;
		last = name;
	}
	if (last)
		tidy_day(sweep, interval_day(*last));
}

static void remove_rollups(struct sweep *sweep, enum rollup_form form, uint64_t goal_bytes)
{
	vec_foreach (rollup, &sweep->rollups)
		if (rollup->name.form == form && sweep->used_bytes > goal_bytes)
			remove_file(sweep, rollup->path);
}

/*
 * What can be made again from the pprof files, oldest first, down to `goal_bytes`. The newest
 * interval's files are the latest.* too, and go only if the store is still over `max_bytes`.
 */
static void remove_derived_files(struct sweep *sweep, uint64_t goal_bytes, uint64_t max_bytes)
{
	vec_foreach (name, &sweep->names)
		if (sweep->used_bytes > goal_bytes && derived_size(sweep, *name) &&
		    may_remove(sweep, *name))
			remove_derived(sweep, *name);
	remove_rollups(sweep, ROLLUP_EXACT, goal_bytes);
	if (sweep->used_bytes > max_bytes) {
		for (const char *const *ending = store_derived_endings; *ending; ending++)
			latest_remove(sweep->dir, *ending, &sweep->used_bytes);
		remove_derived(sweep, sweep->newest);
	}
}

static void log_derived_files(const struct sweep *sweep, const char *reason, uint64_t bytes_before)
{
	if (sweep->removed_files)
		log_note("%s: removed %s derived file%s (%s) from %s, which queries do not need",
			 reason, format_count(sweep->removed_files).text,
			 plural(sweep->removed_files),
			 format_size(bytes_before - sweep->used_bytes).text, sweep->dir);
}

static void shed_derived_files(struct retention *retention, struct sweep *sweep,
			       uint64_t goal_bytes)
{
	AUTO(free)
	char *reason = xasprintf("over --max-size %s", format_size(retention->max_bytes).text);
	uint64_t bytes_before = sweep->used_bytes;

	sweep->removed_files = 0;
	remove_derived_files(sweep, goal_bytes, retention->max_bytes);
	if (!retention->losses.derived_files)
		log_derived_files(sweep, reason, bytes_before);
	retention->losses.derived_files += sweep->removed_files;
}

static bool choose_to_age(struct retention *retention, const struct sweep *sweep,
			  interval_name_vec *ret)
{
	SCOPED(interval_list_deinit) struct interval_list all = {0};

	vec_foreach (name, &sweep->names)
		if (interval_exists(sweep->dir, *name))
			vec_push(&all.names, *name);

	struct interval_run run = interval_list_measure(&all, sweep->dir);
	struct interval_run members = untiming_choose(run, retention->timed_from_second);

	retention->is_untiming = members.count;
	if (!members.count)
		members = ageing_choose(&(struct ageing_choice){
			run, sweep->newest, retention->max_bytes, &retention->refused});
	for (size_t i = 0; i < members.count; i++)
		vec_push(ret, members.names[i]);
	return members.count;
}

void retention_note_ageing(struct retention *retention, struct interval_run members)
{
	if (!retention->losses.aged_intervals)
		log_note(
			"over --max-size %s: the oldest intervals of %s are aged from now on, which "
			"keeps their totals and thins their stacks; raise it to keep more detail",
			format_size(retention->max_bytes).text, retention->dir);
	retention->losses.aged_intervals += members.count;
	retention->swept_ns = 0;
}

void retention_note_untiming(struct retention *retention, struct interval_run members,
			     uint64_t count)
{
	if (count && !retention->losses.untimed_intervals)
		log_note(
			"over --max-size %s: the older intervals of %s lose their sample times from now on",
			format_size(retention->max_bytes).text, retention->dir);
	retention->losses.untimed_intervals += count;
	retention->timed_from_second = members.names[members.count - 1].second + 1;
	retention->swept_ns = 0;
}

/* The last resort, when nothing is left to age. */
static void remove_oldest(struct retention *retention, struct sweep *sweep, uint64_t goal_bytes)
{
	remove_rollups(sweep, ROLLUP_SUMMARY, retention->max_bytes);
	if (sweep->used_bytes <= retention->max_bytes)
		return;

	uint64_t bytes_before = sweep->used_bytes;
	sweep->removed_intervals = 0;
	remove_intervals(sweep, 0, goal_bytes);
	if (sweep->removed_intervals && !retention->losses.removed_intervals)
		log_warning("over --max-size %s: removed %s interval%s (%s) from %s, up to that of "
			    "%s, and more will go; raise it to keep all of --retain",
			    format_size(retention->max_bytes).text,
			    format_count(sweep->removed_intervals).text,
			    plural(sweep->removed_intervals),
			    format_size(bytes_before - MIN(bytes_before, sweep->used_bytes)).text,
			    sweep->dir,
			    format_timestamp_utc(sweep->last_removed.second * NS_PER_SECOND).text);
	retention->losses.removed_intervals += sweep->removed_intervals;
	/* What could not be aged gets another try, since the cause may have passed. */
	idmap_deinit(&retention->refused);
}

static void make_room(struct retention *retention, struct sweep *sweep,
		      interval_name_vec *ret_to_age)
{
	uint64_t goal_bytes = retention->max_bytes - retention->max_bytes / SLACK_PARTS;

	if (sweep->used_bytes > retention->max_bytes)
		shed_derived_files(retention, sweep, goal_bytes);
	retention->is_ageing =
		sweep->used_bytes > (retention->is_ageing ? goal_bytes : retention->max_bytes) &&
		!retention->cannot_write && choose_to_age(retention, sweep, ret_to_age);
	retention->cannot_write = false;
	if (retention->is_ageing)
		return;
	if (sweep->used_bytes > retention->max_bytes)
		remove_oldest(retention, sweep, goal_bytes);
	if (sweep->used_bytes > retention->max_bytes && !retention->is_over_limit)
		log_warning("%s stays over --max-size, at %s: nothing more can be removed",
			    sweep->dir, format_size(sweep->used_bytes).text);
	retention->is_over_limit = sweep->used_bytes > retention->max_bytes;
}

struct error *retention_apply(struct retention *retention, struct interval_name newest,
			      uint64_t cutoff_ns, interval_name_vec *ret_to_age)
{
	uint64_t pause_ns = MIN(retention->retain_ns / SLACK_PARTS, LONGEST_PAUSE_NS);

	if (retention->swept_ns && monotonic_ns() - retention->swept_ns < pause_ns &&
	    retention->used_bytes <= retention->max_bytes && !retention->is_ageing)
		return NULL;

	SCOPED(sweep_deinit) struct sweep sweep = {retention->dir, newest};
	take_stock(&sweep);
	remove_covered(&sweep);
	remove_intervals(&sweep, cutoff_ns / NS_PER_SECOND, UINT64_MAX);
	make_room(retention, &sweep, ret_to_age);
	retention->used_bytes = sweep.used_bytes;
	retention->swept_ns = monotonic_ns();
	return sweep.failure;
}

struct error *retention_remove_derived(struct retention *retention, struct interval_name newest)
{
	SCOPED(sweep_deinit) struct sweep sweep = {retention->dir, newest};

	take_stock(&sweep);

	uint64_t bytes_before = sweep.used_bytes;
	remove_derived_files(&sweep, 0, 0);
	remove_rollups(&sweep, ROLLUP_SUMMARY, 0);
	log_derived_files(&sweep, "the disk is full", bytes_before);
	retention->used_bytes = sweep.used_bytes;
	return sweep.failure;
}

static void remove_if_temporary(void *folder, const char *file)
{
	if (!span_starts_with(span_of(file), SPAN(ATOMIC_FILE_PREFIX)))
		return;

	AUTO(free) char *path = xasprintf("%s/%s", (const char *)folder, file);
	unlink(path);
}

void retention_remove_temp_files(const char *dir)
{
	SCOPED(vec_deinit) u64_vec days = {0};

	error_free(store_visit_folder(dir, remove_if_temporary, (char *)dir));
	error_free(store_list_days(dir, &days));
	vec_foreach (day, &days) {
		AUTO(free) char *folder = store_day_path(dir, *day, "");

		error_free(store_visit_folder(folder, remove_if_temporary, folder));
	}
}
