#include "profile/diff/diff.h"

#include <math.h>

/* Counts of this many stacks do not share so large a factor by chance: it is a period. */
enum { MANY_STACKS = 20, LARGE_FACTOR = 1000 };

static uint64_t common_factor(const struct profile *profile)
{
	uint64_t factor = 0;

	vec_foreach (sample, &profile->samples) {
		for (uint64_t other = sample->value; other;) {
			uint64_t remainder = factor % other;

			factor = other;
			other = remainder;
		}
	}
	return factor;
}

static int compare_values(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static uint64_t median_value(const struct profile *profile)
{
	SCOPED(vec_deinit) u64_vec values = {0};

	vec_foreach (sample, &profile->samples)
		vec_push(&values, sample->value);
	vec_sort(&values, compare_values);
	return values.count ? values.items[(values.count - 1) / 2] : 1;
}

double profile_value_per_sample(const struct profile *profile)
{
	uint64_t factor = common_factor(profile);

	if (factor >= LARGE_FACTOR && profile->samples.count >= MANY_STACKS)
		return (double)factor;
	if (span_equal(profile_string(profile, profile->metric.type), SPAN(METRIC_SAMPLES)))
		return 1;
	if (profile->metric.period)
		return (double)profile->metric.period;

	/* Most distinct stacks are seen once; where they are not, this errs towards noise. */
	return (double)(factor >= LARGE_FACTOR ? factor : median_value(profile));
}

const char *const compare_by_names[] = {"share", "overall", "count", "rate", NULL};

bool comparison_has_durations(const struct comparison *comparison)
{
	return comparison->durations_ns[AFTER] && comparison->durations_ns[BEFORE];
}

uint64_t comparison_whole(const struct comparison *comparison, enum side side)
{
	return comparison->by == COMPARE_OVERALL ? comparison->unfiltered_totals[side]
						 : comparison->totals[side];
}

bool comparison_is_of_shares(const struct comparison *comparison)
{
	return (comparison->by == COMPARE_SHARE || comparison->by == COMPARE_OVERALL) &&
	       comparison_whole(comparison, AFTER) && comparison_whole(comparison, BEFORE);
}

/* What a side's values are divided by, to be compared. Never 0. */
static uint64_t divisor(const struct comparison *comparison, enum side side)
{
	if (comparison_is_of_shares(comparison))
		return comparison_whole(comparison, side);
	if (comparison->by == COMPARE_RATE && comparison_has_durations(comparison))
		return comparison->durations_ns[side];
	return comparison->run_counts[side] ?: 1;
}

double comparison_factor(const struct comparison *comparison)
{
	return (double)divisor(comparison, AFTER) / (double)divisor(comparison, BEFORE);
}

uint64_t comparison_scale(const struct comparison *comparison, uint64_t before)
{
	unsigned __int128 scaled = (unsigned __int128)before * divisor(comparison, AFTER) /
				   divisor(comparison, BEFORE);

	return scaled > UINT64_MAX ? UINT64_MAX : (uint64_t)scaled;
}

double comparison_change(const struct comparison *comparison, const uint64_t values[SIDE_COUNT])
{
	return (double)values[AFTER] - (double)values[BEFORE] * (double)divisor(comparison, AFTER) /
					       (double)divisor(comparison, BEFORE);
}

double comparison_points(const struct comparison *comparison, const uint64_t values[SIDE_COUNT])
{
	double whole = (double)comparison_whole(comparison, AFTER);

	if (whole == 0)
		whole = (double)comparison_whole(comparison, BEFORE) *
			comparison_factor(comparison);
	return whole > 0 ? 100 * comparison_change(comparison, values) / whole : 0;
}

/*
 * The coarser grain counts for both sides. Otherwise a stack that is known to be light on one side,
 * and took a whole grain on the other, would seem to have grown.
 */
double comparison_step(const struct comparison *comparison, enum side side)
{
	double factor = comparison_factor(comparison);
	double grain = fmax((double)comparison->grains[AFTER],
			    (double)comparison->grains[BEFORE] * factor);

	return fmax(comparison->sample_values[side], side == AFTER ? grain : grain / factor);
}

double comparison_sampling_variance(const struct comparison *comparison, double after,
				    double before)
{
	const double step[] = {[AFTER] = comparison_step(comparison, AFTER),
			       [BEFORE] = comparison_step(comparison, BEFORE)};

	if (comparison_factor(comparison) == 1 && !comparison_is_of_shares(comparison))
		return after * step[AFTER] + before * step[BEFORE]; /* two Poisson counts */

	/* Two Poisson rates, pooled; with the last factor, two proportions. */
	double count = after / step[AFTER] + before / step[BEFORE];
	double variance = count * step[AFTER] * step[BEFORE] * comparison_factor(comparison);
	if (comparison_is_of_shares(comparison))
		variance *= 1 - count / ((double)divisor(comparison, AFTER) / step[AFTER] +
					 (double)divisor(comparison, BEFORE) / step[BEFORE]);
	return variance;
}

/* render/flame/tree.js repeats this test for the trees that it makes in the browser. */
bool comparison_is_beyond_noise(const struct comparison *comparison,
				const uint64_t values[SIDE_COUNT], double dispersion)
{
	double variance =
		dispersion * comparison_sampling_variance(comparison, (double)values[AFTER],
							  (double)values[BEFORE]);

	return variance > 0 &&
	       fabs(comparison_change(comparison, values)) > NOISE_LIMIT * sqrt(variance);
}

/* Empty unless the stack is one frame deep. */
static struct span root_name(const struct profile *profile, const struct stack_node *node)
{
	if (node->depth != 1)
		return SPAN("");

	const struct frame *frame = profile_frame(profile, node->frame);
	return frame->kind == FRAME_TRUNCATED ? SPAN("") : profile_string(profile, frame->name);
}

bool profiles_share_a_root(const struct profile *a, const struct profile *b)
{
	SCOPED(interner_deinit) struct interner names = {0};
	uint32_t id;

	vec_foreach (node, &a->nodes)
		if (root_name(a, node).size)
			interner_add(&names, root_name(a, node));
	vec_foreach (node, &b->nodes)
		if (root_name(b, node).size && interner_find(&names, root_name(b, node), &id))
			return true;
	return false;
}
