#include "agent/store/untiming.h"

#include <errno.h>

#include "agent/store/index.h"

/* Each is synced as it is written, and held in memory until then. */
enum { MOST_MEMBERS = 30, MOST_BYTES = 4 << 20 };

struct interval_run untiming_choose(struct interval_run all, uint64_t from_second)
{
	size_t recorded = all.count, first = 0, count = 0;

	while (recorded && !interval_is_aged(all.names[recorded - 1]))
		recorded--;

	size_t end = recorded + (all.count - recorded) / 2;
	while (first < end && (first < recorded || all.names[first].second < from_second))
		first++;
	for (uint64_t bytes = 0; first + count < end && count < MOST_MEMBERS && bytes < MOST_BYTES;)
		bytes += all.sizes[first + count++];
	return run_slice(all, first, count);
}

/* False if it has samples and none has a time. */
static bool make_one(const char *path, struct aged_interval *ret)
{
	SCOPED(kind_profiles_deinit) struct kind_profiles profiles = {0};
	bool had_times = false, has_samples = false;

	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++) {
		AUTO(error_free)
		struct error *err = store_file_read(
			path, (struct store_part){kind, .keeps_times = true}, &profiles.of[kind]);

		if (err && (err->code != ENODATA || kind == KIND_CPU))
			return true;
		if (err)
			continue;
		has_samples |= profiles.of[kind]->total > 0;
		had_times |= profiles.of[kind]->times.count > 0;
		vec_deinit(&profiles.of[kind]->times);
		profiles.of[kind]->resolution.time_step_ms = 0;
	}
	if (!had_times)
		return !has_samples;
	store_file_encode(&profiles, &ret->content);
	index_describe(&profiles, false, &ret->description);
	return true;
}

void untiming_make(struct interval_run members, const atomic_bool *is_ended, untimed_vec *ret)
{
	for (size_t i = 0; i < members.count; i++)
		vec_push(ret, (struct aged_interval){0});

	/* The oldest lose their times first, so one without them ends the search. */
	for (size_t i = members.count; i-- && !*is_ended;) {
		AUTO(free) char *path = interval_path(members.dir, members.names[i], STORE_ENDING);

		if (!make_one(path, &ret->items[i]))
			return;
	}
}

static struct error *replace(const char *dir, struct interval_name name,
			     const struct aged_interval *untimed)
{
	SCOPED(interval_list_deinit) struct interval_list day = {0};
	AUTO(free) char *path = interval_path(dir, name, STORE_ENDING);
	struct error *err = store_list_day(dir, interval_day(name), &day.names);
	struct interval_run before = interval_list_measure(&day, dir);

	if (err || (err = store_write_file(path, buffer_span(&untimed->content))))
		return err;
	error_free(index_append(dir, name, untimed->content.size,
				buffer_span(&untimed->description), &(uint64_t){0}));
	rollups_follow_resize(before, name, untimed->content.size);
	return NULL;
}

struct error *untiming_commit(struct interval_run members, const untimed_vec *untimed,
			      uint64_t *count)
{
	SCOPED(interval_list_deinit) struct interval_list day = {0};
	struct error *err = NULL;

	for (size_t i = 0; i < untimed->count && !err; i++) {
		if (!untimed->items[i].content.size ||
		    interval_size(members.dir, members.names[i], STORE_ENDING) != members.sizes[i])
			continue;
		err = replace(members.dir, members.names[i], &untimed->items[i]);
		*count += !err;
	}

	/* The index has two lines for each now. */
	uint64_t last_day = interval_day(members.names[members.count - 1]);
	return err ?: store_list_day(members.dir, last_day, &day.names)
		   ?: index_prune(members.dir, last_day, day.names.items, day.names.count);
}

void untimed_vec_deinit(untimed_vec *untimed)
{
	vec_foreach (each, untimed)
		aged_interval_deinit(each);
	vec_deinit(untimed);
}
