/*
 * Sums of the intervals that began in one hour, or in ten minutes, so that a long query opens few
 * files. A roll-up's name holds a checksum of its members' names and sizes. So once the members
 * change, nobody asks for it any more, and nothing has to be kept in step.
 */
#pragma once

#include "agent/store/file.h"

/* Intervals that follow each other, oldest first. */
struct interval_run {
	const char *dir;
	const struct interval_name *names;
	size_t count;
};

/* Whether roll-ups have these labels. NULL stands for all labels. */
bool rollups_keep(const text_vec *label_keys);

struct run_sum {
	enum profile_kind kind;
	bool uses_rollups;
	bool is_strict;	   /* a damaged file is an error, not a warning */
	size_t most_nodes; /* 0 for no limit; past it, the error's code is E2BIG */

	struct profile *profile; /* stays NULL if no file had the metric; the caller frees it */
	size_t damaged_count;
};

/*
 * Adds the run's intervals to `sum->profile`, taking roll-ups for those that they cover. A long run
 * is shared out among a few threads.
 */
struct error *run_sum_add(struct run_sum *sum, struct interval_run run);

/* Rolls up the periods that hold `second` and that have ended by `now_second`. */
struct error *rollups_write(const char *dir, uint64_t second, uint64_t now_second,
			    uint64_t *ret_bytes);

/* Whether a file in a day's folder is a roll-up, and when its period begins. */
bool rollup_parse_name(const char *file, uint64_t day, uint64_t *ret_second);
