/* The arithmetic of comparing two profiles: scaling, and telling a change from sampling noise. */
#pragma once

#include "profile/tree/call_tree.h"

/* A change of more standard errors than this is beyond noise. */
#define NOISE_LIMIT 3.0

/* How BEFORE is scaled. */
enum compare_by {
	COMPARE_SHARE,	 /* to AFTER's total */
	COMPARE_OVERALL, /* to AFTER's total before filtering */
	COMPARE_COUNT,	 /* not at all, or to AFTER's number of runs */
	COMPARE_RATE,	 /* to AFTER's duration */
};

extern const char *const compare_by_names[]; /* ends with NULL */

struct comparison {
	uint64_t totals[SIDE_COUNT];
	double sample_values[SIDE_COUNT]; /* what one sample adds to a value */
	enum compare_by by;
	uint64_t unfiltered_totals[SIDE_COUNT];
	uint64_t durations_ns[SIDE_COUNT]; /* 0 when unknown */
	uint64_t cpu_ns_per_value;	   /* 0 unless both sides are known as CPU time */
	uint32_t run_counts[SIDE_COUNT];   /* 0 for a single run on both sides */
	bool of_time_ranges;		   /* rather than of runs, which may do the same work */
	uint64_t grains[SIDE_COUNT];	   /* of thinning, or 0 */
};

/* What one sample adds to a value: 1 where samples are counted, else an estimate. */
double profile_value_per_sample(const struct profile *profile);

bool comparison_has_durations(const struct comparison *comparison);

/* Whether shares are compared: that is asked for, and neither side's whole is empty. */
bool comparison_is_of_shares(const struct comparison *comparison);

/* What a side's percentages are of: its total, or under COMPARE_OVERALL that before filtering. */
uint64_t comparison_whole(const struct comparison *comparison, enum side side);

/* What BEFORE is multiplied by. */
double comparison_factor(const struct comparison *comparison);

/* A value of BEFORE on AFTER's scale, rounded down. */
uint64_t comparison_scale(const struct comparison *comparison, uint64_t before);

/* AFTER minus the scaled BEFORE. */
double comparison_change(const struct comparison *comparison, const uint64_t values[SIDE_COUNT]);

/* The same, in percent of AFTER's whole (of BEFORE's, if AFTER is empty). */
double comparison_points(const struct comparison *comparison, const uint64_t values[SIDE_COUNT]);

/* What the noise test takes one sample of a side to be worth: more, where stacks were thinned. */
double comparison_step(const struct comparison *comparison, enum side side);

/* The variance that sampling gives comparison_change(), if nothing changed. */
double comparison_sampling_variance(const struct comparison *comparison, double after,
				    double before);

/* `dispersion` multiplies that variance: 1, unless there are several runs (profile/diff/spread.h).
 */
bool comparison_is_beyond_noise(const struct comparison *comparison,
				const uint64_t values[SIDE_COUNT], double dispersion);

/* Whether a stack of `a` and one of `b` start with the same name. "[truncated]" does not count. */
bool profiles_share_a_root(const struct profile *a, const struct profile *b);
