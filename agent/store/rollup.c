#include "agent/store/rollup.h"

#include <zlib.h>

#include "base/quantity.h"

const uint32_t rollup_periods[PERIOD_COUNT] = {SECONDS_PER_DAY, SECONDS_PER_HOUR, TEN_MINUTES,
					       PERIOD_OF_ONE};

static const char *const endings[ROLLUP_FORM_COUNT] = {".rollup", ".summary"};

struct interval_run interval_list_measure(struct interval_list *list, const char *dir)
{
	list->sizes.count = 0;
	vec_foreach (name, &list->names)
		vec_push(&list->sizes, interval_size(dir, *name, STORE_ENDING));
	return (struct interval_run){dir, list->names.items, list->names.count, list->sizes.items};
}

void interval_list_deinit(struct interval_list *list)
{
	vec_deinit(&list->names);
	vec_deinit(&list->sizes);
}

struct interval_run run_slice(struct interval_run run, size_t first, size_t count)
{
	return count ? (struct interval_run){run.dir, run.names + first, count, run.sizes + first}
		     : (struct interval_run){run.dir};
}

struct interval_run run_period_from(struct interval_run run, size_t index, uint32_t seconds)
{
	size_t end = index + 1;

	while (seconds && end < run.count &&
	       run.names[end].second / seconds == run.names[index].second / seconds)
		end++;
	return run_slice(run, index, end - index);
}

struct interval_run run_period_at(struct interval_run run, uint64_t second, uint32_t seconds)
{
	for (size_t i = 0; i < run.count; i++)
		if (run.names[i].second / seconds == second / seconds)
			return run_period_from(run, i, seconds);
	return run_slice(run, 0, 0);
}

/* HHMMSS.SECONDS.CHECKSUM.ENDING, by the first member. */
char *rollup_path(struct interval_run members, uint32_t seconds, enum rollup_form form)
{
	uLong checksum = 0;

	for (size_t i = 0; i < members.count; i++) {
		uint64_t facts[] = {interval_key(members.names[i]), members.sizes[i]};

		checksum = crc32_z(checksum, (const Bytef *)facts, sizeof(facts));
	}

	AUTO(free) char *ending = xasprintf(".%u.%08lx%s", seconds, checksum, endings[form]);
	return interval_path(members.dir, members.names[0], ending);
}

bool rollup_parse_name(const char *file, uint64_t day, struct rollup_name *ret)
{
	struct span rest = span_of(file);
	struct interval_name first;
	enum rollup_form form = 0;
	uint64_t number;

	if (!interval_name_take(&rest, day, &first) || !span_drop_prefix(&rest, SPAN(".")))
		return false;
	while (!span_drop_suffix(&rest, span_of(endings[form])))
		if (++form == ROLLUP_FORM_COUNT)
			return false;
	*ret = (struct rollup_name){first.second, form};
	return parse_decimal(span_cut(&rest, '.'), &number) && parse_hex(rest, &number);
}

/* The paths that the periods of a day's intervals would be summed under. */
struct current_rollups {
	struct interval_run day;
	struct interner paths;
};

static void remove_unless_current(void *context, const char *file)
{
	const struct current_rollups *current = context;
	uint64_t day = interval_day(current->day.names[0]);

	if (!rollup_parse_name(file, day, &(struct rollup_name){0}))
		return;

	AUTO(free) char *path = store_day_path(current->day.dir, day, file);
	if (!interner_find(&current->paths, span_of(path), &(uint32_t){0}))
		unlink(path);
}

static void remove_outdated(struct interval_run day)
{
	struct current_rollups current = {day};
	AUTO(free) char *folder = store_day_path(day.dir, interval_day(day.names[0]), "");

	for (size_t period = 0; period < PERIOD_COUNT; period++) {
		for (size_t i = 0; i < day.count;) {
			struct interval_run members =
				run_period_from(day, i, rollup_periods[period]);

			for (enum rollup_form form = 0; form < ROLLUP_FORM_COUNT; form++) {
				AUTO(free)
				char *path = rollup_path(members, rollup_periods[period], form);

				interner_add(&current.paths, span_of(path));
			}
			i += members.count;
		}
	}
	error_free(store_visit_folder(folder, remove_unless_current, &current));
	interner_deinit(&current.paths);
}

void rollups_follow_resize(struct interval_run day, struct interval_name name, uint64_t size_bytes)
{
	AUTO(free) uint64_t *sizes = xcalloc(day.count, sizeof(*sizes));
	struct interval_run resized = {day.dir, day.names, day.count, sizes};
	size_t index = day.count;

	for (size_t i = 0; i < day.count; i++) {
		index = interval_name_equal(day.names[i], name) ? i : index;
		sizes[i] = index == i ? size_bytes : day.sizes[i];
	}
	for (size_t period = 0; index < day.count && period < PERIOD_COUNT; period++) {
		uint32_t seconds = rollup_periods[period];
		struct interval_run members = seconds == PERIOD_OF_ONE
						      ? run_slice(day, index, 1)
						      : run_period_at(day, name.second, seconds);
		struct interval_run renamed =
			run_slice(resized, (size_t)(members.names - day.names), members.count);

		for (enum rollup_form form = 0; form < ROLLUP_FORM_COUNT; form++) {
			AUTO(free) char *old_path = rollup_path(members, seconds, form);
			AUTO(free) char *path = rollup_path(renamed, seconds, form);

			rename(old_path, path);
		}
	}
}

void rollups_follow_ageing(struct interval_run before, struct interval_run after, uint64_t second)
{
	for (const uint32_t *seconds = rollup_periods; *seconds >= SECONDS_PER_HOUR; seconds++) {
		struct interval_run old_members = run_period_at(before, second, *seconds);
		struct interval_run members = run_period_at(after, second, *seconds);

		if (members.count < 2 || !old_members.count)
			continue;

		AUTO(free) char *old_path = rollup_path(old_members, *seconds, ROLLUP_SUMMARY);
		AUTO(free) char *path = rollup_path(members, *seconds, ROLLUP_SUMMARY);
		rename(old_path, path);
	}
	if (after.count)
		remove_outdated(after);
}
