/* Adds up a run of intervals, from the fewest files that give the detail that is wanted. */
#pragma once

#include <stdatomic.h>

#include "agent/store/reader.h"
#include "agent/store/rollup.h"

struct sum_options {
	enum profile_kind kind;
	enum task_id_need task_ids;
	uint64_t
		most_exact_bytes; /* of files to read, past which summaries serve; 0 for no limit */
	uint64_t memory_bytes;	  /* past which the sum is thinned as it grows; 0 for no limit */
	bool uses_threads;
	enum time_need times;
	const struct store_range *cut; /* optional: only what lies in this counts */
	bool is_strict;		     /* a damaged or missing interval is an error, not a warning */
	const atomic_bool *is_ended; /* optional: once it is set, the sum fails with ECANCELED */
};

struct run_sum {
	struct profile *profile; /* NULL if no file had the metric; the caller frees it */
	size_t damaged_count;
};

/*
 * The error's code is E2BIG if not even one stack for each label set fits in memory, and EAGAIN if
 * an interval was aged meanwhile. It is ETIME if an interval to be cut has no sample times.
 */
struct error *run_sum(struct interval_run run, const struct sum_options *options,
		      struct run_sum *ret);

/* The size of the files that run_sum() would read. */
uint64_t run_sum_bytes(struct interval_run run, const struct sum_options *options);

/* For the daemon's own sums: every kind, strictly, in little memory. `ret` starts as zeros. */
struct error *run_sum_kinds(struct interval_run run, const atomic_bool *is_ended,
			    struct kind_profiles *ret);
