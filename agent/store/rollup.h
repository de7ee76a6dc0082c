/*
 * Sums of the intervals that began in ten minutes, an hour or a day, so that a long query opens few
 * files. A roll-up is exact, except that it lacks task ids. A summary is a thinned one, and a large
 * interval has a summary of its own.
 *
 * The name of either holds a checksum of its members' names and sizes. So once the members change,
 * nobody asks for it any more, and nothing has to be kept in step.
 */
#pragma once

#include "agent/store/listing.h"

/* The lengths of the periods in seconds, longest first. The last stands for a single interval. */
enum { PERIOD_COUNT = 4, PERIOD_OF_ONE = 0 };
extern const uint32_t rollup_periods[PERIOD_COUNT];

/* Intervals that follow each other, oldest first. */
struct interval_run {
	const char *dir;
	const struct interval_name *names;
	size_t count;
	const uint64_t *sizes; /* of their files */
};

/* Owns what a run points to. */
struct interval_list {
	interval_name_vec names;
	u64_vec sizes;
};

/* Looks up the sizes of the list's intervals, and gives them all as a run. */
struct interval_run interval_list_measure(struct interval_list *list, const char *dir);
void interval_list_deinit(struct interval_list *list);

struct interval_run run_slice(struct interval_run run, size_t first, size_t count);

/* The part of `run` that lies in the same period as its interval at `index`, from there on. */
struct interval_run run_period_from(struct interval_run run, size_t index, uint32_t seconds);

/* The part that lies in the period that holds `second`. It may be empty. */
struct interval_run run_period_at(struct interval_run run, uint64_t second, uint32_t seconds);

enum rollup_form { ROLLUP_EXACT, ROLLUP_SUMMARY, ROLLUP_FORM_COUNT };

/* The caller frees it. */
char *rollup_path(struct interval_run members, uint32_t seconds, enum rollup_form form);

struct rollup_name {
	uint64_t second; /* of its first member */
	enum rollup_form form;
};

/* Whether a file in a day's folder is a roll-up or a summary. */
bool rollup_parse_name(const char *file, uint64_t day, struct rollup_name *ret);

/* For when an interval of `day` has a new size and the same samples: its sums get their new names.
 */
void rollups_follow_resize(struct interval_run day, struct interval_name name, uint64_t size_bytes);

/*
 * For when the intervals of a day, `before`, have aged into `after`: what was summed of the periods
 * around `second` gets its new name, and what has no members any more is removed.
 */
void rollups_follow_ageing(struct interval_run before, struct interval_run after, uint64_t second);
