#include "agent/store/ageing.h"

#include <sys/param.h>

#include "agent/store/index.h"
#include "agent/store/sum.h"
#include "agent/store/summary.h"
#include "base/hash.h"

static struct interval_name aged_name(struct interval_run members)
{
	struct interval_name name = {members.names[0].second};

	for (const struct interval_name *each = members.names; each < members.names + members.count;
	     each++) {
		name.serial = MAX(name.serial, each->serial);
		name.span_seconds = MAX(name.span_seconds,
					(uint32_t)(interval_last_second(*each) - name.second + 1));
	}
	return name;
}

/* Whether the members are in `all`, and their aged interval would cover no other. */
static bool covers_only_members(struct interval_run all, struct interval_run members)
{
	struct interval_name name = aged_name(members);
	size_t found = 0;

	for (size_t i = 0; i < all.count; i++) {
		if (found < members.count &&
		    interval_name_equal(all.names[i], members.names[found]) &&
		    all.sizes[i] == members.sizes[found])
			found++;
		else if (interval_covers(name, all.names[i]))
			return false;
	}
	return found == members.count;
}

uint64_t ageing_key(struct interval_run members)
{
	return hash_u64(members.names[0].second) ^ interval_key(aged_name(members));
}

/* The oldest intervals that can age into one of `seconds`. An hour takes only aged ones. */
static struct interval_run oldest_group(const struct ageing_choice *choice, uint32_t seconds)
{
	const struct interval_name *names = choice->all.names;

	for (size_t first = 0, end; first < choice->all.count; first = MAX(end, first + 1)) {
		size_t aged_count = 0;

		for (end = first; end < choice->all.count; end++) {
			if (names[end].second / seconds != names[first].second / seconds ||
			    interval_name_equal(names[end], choice->newest) ||
			    (seconds == SECONDS_PER_HOUR && !interval_is_aged(names[end])))
				break;
			aged_count += interval_is_aged(names[end]);
		}

		struct interval_run members = run_slice(choice->all, first, end - first);
		bool gains = seconds == SECONDS_PER_HOUR ? members.count > 1
							 : aged_count < members.count;
		if (gains && !idmap_find(choice->refused, ageing_key(members)) &&
		    covers_only_members(choice->all, members))
			return members;
	}
	return run_slice(choice->all, 0, 0);
}

/* Aged intervals get half the room, so that the last hours stay as they were recorded. */
struct interval_run ageing_choose(const struct ageing_choice *choice)
{
	struct interval_run ten_minutes = oldest_group(choice, TEN_MINUTES);
	struct interval_run hour = oldest_group(choice, SECONDS_PER_HOUR);
	uint64_t aged_bytes = 0;

	for (size_t i = 0; i < choice->all.count; i++)
		aged_bytes += interval_is_aged(choice->all.names[i]) ? choice->all.sizes[i] : 0;
	return hour.count && (aged_bytes > choice->max_bytes / 2 || !ten_minutes.count)
		       ? hour
		       : ten_minutes;
}

static struct error *check_totals(struct interval_run members, const struct kind_profiles *sums)
{
	SCOPED(index_reader_deinit) struct index_reader index = {.dir = members.dir};
	uint64_t totals[KIND_COUNT] = {0};

	for (size_t i = 0; i < members.count; i++) {
		struct index_entry entry;
		struct error *err = index_lookup(&index, members.names[i], &entry);

		if (err)
			return err;
		for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
			totals[kind] += entry.totals[kind];
	}
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		if (totals[kind] != (sums->of[kind] ? sums->of[kind]->total : 0))
			return error_new("they were sampled at unlike rates");
	return NULL;
}

struct error *ageing_make(struct interval_run members, const atomic_bool *is_ended,
			  struct aged_interval *ret)
{
	SCOPED(kind_profiles_deinit) struct kind_profiles sums = {0};

	for (size_t i = 0; i < members.count; i++) {
		AUTO(free) char *path = interval_path(members.dir, members.names[i], STORE_ENDING);

		if (!store_file_is_ours(path))
			return error_new("%s is not one of our profiles", path);
	}

	struct error *err = run_sum_kinds(members, is_ended, &sums);
	if (err)
		return err;
	summary_thin(&sums);
	err = check_totals(members, &sums);
	if (err)
		return err;
	store_file_encode(&sums, &ret->content);
	index_describe(&sums, true, &ret->description);
	return NULL;
}

struct error *ageing_commit(struct interval_run members, const struct aged_interval *aged,
			    bool *ret_is_done)
{
	SCOPED(interval_list_deinit) struct interval_list old_day = {0};
	SCOPED(interval_list_deinit) struct interval_list new_day = {0};
	struct interval_name name = aged_name(members);
	AUTO(free) char *path = interval_path(members.dir, name, STORE_ENDING);
	struct error *err = store_list_day(members.dir, interval_day(name), &old_day.names);
	struct interval_run before = interval_list_measure(&old_day, members.dir);

	*ret_is_done = false;
	if (err || !covers_only_members(before, members))
		return err;
	/* A reader of version 1 would overlook aged intervals, so it must be refused first. */
	if ((err = store_write_version(members.dir)) ||
	    (err = store_write_file(path, buffer_span(&aged->content))))
		return err;
	*ret_is_done = true;

	error_free(index_append(members.dir, name, aged->content.size,
				buffer_span(&aged->description), &(uint64_t){0}));
	err = store_list_day(members.dir, interval_day(name), &new_day.names);
	if (!err)
		rollups_follow_ageing(before, interval_list_measure(&new_day, members.dir),
				      name.second);
	return err;
}

void aged_interval_deinit(struct aged_interval *aged)
{
	buffer_deinit(&aged->content);
	buffer_deinit(&aged->description);
}
