#include "profile/diff/total_change.h"

#include <math.h>

/* A hint is for a change of this many percent, and this many times that of any share. */
#define LEAST_HINTED_PERCENT 10.0
#define DWARFING_FACTOR 3.0

/* The same work takes longer on a busy machine, which lowers its rate. So that must change more. */
#define LEAST_HINTED_RATE_OF_RUNS 100.0

/* Profiles whose durations differ by less were most likely stopped by a timer. */
#define SAME_DURATION_PERCENT 2.0

static struct comparison compared_by(const struct comparison *comparison, enum compare_by by)
{
	struct comparison other = *comparison;

	other.by = by;
	return other;
}

double total_change_percent(const struct comparison *comparison, enum compare_by by)
{
	struct comparison other = compared_by(comparison, by);
	double before = (double)other.totals[BEFORE] * comparison_factor(&other);

	if (!other.totals[BEFORE] || (by == COMPARE_RATE && !comparison_has_durations(comparison)))
		return NAN;
	return 100 * comparison_change(&other, other.totals) / before;
}

/* By how many percent the larger of two exceeds the smaller. */
static double percent_apart(double a, double b)
{
	return 100 * (fmax(a, b) / fmin(a, b) - 1);
}

static bool lasted_equally_long(const struct comparison *comparison)
{
	struct comparison by_rate = compared_by(comparison, COMPARE_RATE);
	struct comparison by_count = compared_by(comparison, COMPARE_COUNT);

	return comparison_has_durations(comparison) &&
	       percent_apart(comparison_factor(&by_rate), comparison_factor(&by_count)) <
		       SAME_DURATION_PERCENT;
}

/* The largest change of a function's self share, in points. */
static double largest_points(const struct comparison *comparison,
			     const struct profile *const sides[SIDE_COUNT])
{
	SCOPED(interner_deinit) struct interner names = {0};
	SCOPED(vec_deinit) VEC(struct { uint64_t self[SIDE_COUNT]; }) functions = {0};
	double largest = 0;

	for (size_t side = 0; side < SIDE_COUNT; side++) {
		const struct profile *profile = sides[side];

		vec_foreach (sample, &profile->samples) {
			frame_id leaf = profile->nodes.items[sample->stack].frame;
			string_id name = sample->stack ? profile_frame(profile, leaf)->name : 0;
			uint32_t id = interner_add(&names, profile_string(profile, name));

			while (functions.count <= id)
				vec_push(&functions, {0});
			functions.items[id].self[side] += sample->value;
		}
	}
	vec_foreach (function, &functions)
		largest = fmax(largest, fabs(comparison_points(comparison, function->self)));
	return largest;
}

/* The percentage by which the total changed when compared `by` that, beyond what is shown now. */
static double hidden_percent(const struct comparison *comparison, enum compare_by by)
{
	struct comparison other = compared_by(comparison, by);

	if (isnan(total_change_percent(comparison, by)) ||
	    !comparison_is_beyond_noise(&other, other.totals, 1))
		return 0;
	return percent_apart(comparison_factor(comparison), comparison_factor(&other));
}

enum compare_by total_change_hint(const struct comparison *comparison,
				  const struct profile *const sides[SIDE_COUNT])
{
	bool prefers_rate = comparison->of_time_ranges || lasted_equally_long(comparison);
	enum compare_by choices[] = {prefers_rate ? COMPARE_RATE : COMPARE_OVERALL,
				     prefers_rate ? COMPARE_OVERALL : COMPARE_RATE, COMPARE_COUNT};
	size_t count = ARRAY_SIZE(choices) - prefers_rate;
	double points = NAN;

	if (!comparison_is_of_shares(comparison) || !comparison->totals[AFTER])
		return comparison->by;
	for (size_t i = 0; i < count; i++) {
		double hidden = hidden_percent(comparison, choices[i]);

		if (hidden < (choices[i] == COMPARE_RATE && !prefers_rate
				      ? LEAST_HINTED_RATE_OF_RUNS
				      : LEAST_HINTED_PERCENT))
			continue;
		if (isnan(points))
			points = largest_points(comparison, sides);
		if (hidden > DWARFING_FACTOR * points)
			return choices[i];
	}
	return comparison->by;
}

static void add_rate(const struct comparison *comparison, struct buffer *out)
{
	double cores[SIDE_COUNT];

	buffer_printf(out, "%+.1f%% per second", total_change_percent(comparison, COMPARE_RATE));
	if (!comparison->cpu_ns_per_value)
		return;
	for (size_t side = 0; side < SIDE_COUNT; side++)
		cores[side] = (double)comparison->totals[side] *
			      (double)comparison->cpu_ns_per_value /
			      (double)comparison->durations_ns[side];

	int decimals = fmax(cores[AFTER], cores[BEFORE]) < 0.1 ? 4 : 2;
	buffer_printf(out, ", from %.*f to %.*f cores", decimals, cores[BEFORE], decimals,
		      cores[AFTER]);
}

void total_change_describe(const struct comparison *comparison, struct buffer *out)
{
	bool has_rate = comparison_has_durations(comparison);

	buffer_add(out, SPAN("total "));
	if (!comparison->totals[BEFORE]) {
		buffer_add(out,
			   comparison->totals[AFTER] ? SPAN("up from nothing") : SPAN("unchanged"));
	} else if (has_rate && (comparison->by == COMPARE_RATE ||
				(comparison->of_time_ranges && comparison->by != COMPARE_COUNT))) {
		add_rate(comparison, out);
	} else {
		buffer_printf(out, "%+.1f%%", total_change_percent(comparison, COMPARE_COUNT));
		if (has_rate && !lasted_equally_long(comparison))
			buffer_printf(out, " (%+.1f%% per second)",
				      total_change_percent(comparison, COMPARE_RATE));
	}
}
