/* The arithmetic of comparing two profiles: scaling, and telling a change from sampling noise. */
#pragma once

#include "profile/call_tree.h"

/* A change of more standard errors than this is beyond noise. */
#define NOISE_LIMIT 3.0

struct comparison {
	uint64_t totals[SIDE_COUNT];
	double sample_values[SIDE_COUNT]; /* what one sample adds to a value */
	bool normalize;			  /* BEFORE is scaled to AFTER's total */
};

/* What one sample adds to a value: 1 where samples are counted, else an estimate. */
double profile_value_per_sample(const struct profile *profile);

/* Not when that is turned off, or a side is empty. */
bool comparison_is_scaled(const struct comparison *comparison);

/* A value of BEFORE on AFTER's scale, rounded down. */
uint64_t comparison_scale(const struct comparison *comparison, uint64_t before);

/* AFTER minus the scaled BEFORE. */
double comparison_change(const struct comparison *comparison, const uint64_t values[SIDE_COUNT]);

/* The same, in percent of AFTER's total (of BEFORE's, if AFTER is empty). */
double comparison_points(const struct comparison *comparison, const uint64_t values[SIDE_COUNT]);

bool comparison_is_beyond_noise(const struct comparison *comparison,
				const uint64_t values[SIDE_COUNT]);

/* Whether a stack of `a` and one of `b` start with the same name. "[truncated]" does not count. */
bool profiles_share_a_root(const struct profile *a, const struct profile *b);
