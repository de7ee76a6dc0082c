#include "profile/diff.h"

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

bool comparison_is_scaled(const struct comparison *comparison)
{
	return comparison->normalize && comparison->totals[AFTER] && comparison->totals[BEFORE];
}

uint64_t comparison_scale(const struct comparison *comparison, uint64_t before)
{
	if (!comparison_is_scaled(comparison))
		return before;
	return (uint64_t)((unsigned __int128)before * comparison->totals[AFTER] /
			  comparison->totals[BEFORE]);
}

double comparison_change(const struct comparison *comparison, const uint64_t values[SIDE_COUNT])
{
	double before = (double)values[BEFORE];

	if (comparison_is_scaled(comparison))
		before = before * (double)comparison->totals[AFTER] /
			 (double)comparison->totals[BEFORE];
	return (double)values[AFTER] - before;
}

double comparison_points(const struct comparison *comparison, const uint64_t values[SIDE_COUNT])
{
	uint64_t whole = comparison->totals[comparison->totals[AFTER] ? AFTER : BEFORE];

	return whole ? 100 * comparison_change(comparison, values) / (double)whole : 0;
}

/* render/flame/tree.js repeats this test for the trees that it makes in the browser. */
bool comparison_is_beyond_noise(const struct comparison *comparison,
				const uint64_t values[SIDE_COUNT])
{
	const double *step = comparison->sample_values;
	double after = (double)values[AFTER];
	double before = (double)values[BEFORE];
	double variance = after * step[AFTER] + before * step[BEFORE]; /* two Poisson counts */

	if (comparison_is_scaled(comparison)) {
		/* Two proportions, pooled. */
		double whole = (double)comparison->totals[AFTER];
		double after_count = whole / step[AFTER];
		double before_count = (double)comparison->totals[BEFORE] / step[BEFORE];
		double share = (after / step[AFTER] + before / step[BEFORE]) /
			       (after_count + before_count);

		variance =
			share * (1 - share) * (1 / after_count + 1 / before_count) * whole * whole;
	}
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
