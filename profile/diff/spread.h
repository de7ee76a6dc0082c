/*
 * Several runs on each side of a diff. Runs of one program differ by more than sampling explains,
 * so their spread says what is noise.
 */
#pragma once

#include "profile/diff/diff.h"

/* A copy whose samples carry the run's number, as a label, through merging and shaping. */
struct profile *profile_as_run(const struct profile *profile, size_t number);

struct run {
	uint64_t duration_ns;
	uint64_t unfiltered_total;
};

typedef VEC(struct run) run_vec;

/* Sets each run's unfiltered_total from `sum`, of profiles from profile_as_run(). */
void runs_measure(run_vec *runs, const struct profile *sum);

/* By what to multiply the variance of sampling to get that of the runs. */
struct dispersion {
	double self, total;
};

/* All zeros is that of single runs. */
struct spread {
	struct interner names;
	VEC(struct dispersion) functions;
	double root;

	/* Half the 95% confidence interval of comparison_change() of the totals; 0 if unknown. */
	double total_margin;
};

/* The stacks must be root first. */
void spread_init(struct spread *spread, const struct comparison *comparison,
		 const struct profile *const sums[SIDE_COUNT], const run_vec runs[SIDE_COUNT],
		 bool lines);
void spread_deinit(struct spread *spread);

struct dispersion spread_of_function(const struct spread *spread, struct span name);

/* That of the total of the node's function. */
double spread_of_node(const struct spread *spread, const struct call_tree *tree, uint32_t node);

/* The t within which Student's distribution has this much of its weight, both tails left out. */
double student_t_limit(double confidence, unsigned degrees_of_freedom);
