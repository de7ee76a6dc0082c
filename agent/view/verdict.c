#include "agent/view/verdict.h"

#include <math.h>

#include "agent/view/shape.h"
#include "base/log.h"
#include "profile/diff/blame.h"
#include "profile/diff/total_change.h"
#include "render/caption.h"

/* So that rounding cannot push a change that is exactly at the limit over it. */
#define TOLERANCE 1e-9

const char *verdict_option(const struct view_settings *settings)
{
	if (settings->fail_slower.given)
		return "--fail-slower";
	return settings->fail_over.given ? "--fail-over" : NULL;
}

/* A verdict is the same however the diff is drawn. */
static struct error *list_functions(const struct view_settings *settings,
				    const struct view_subject *subject, enum compare_by by,
				    struct top_list *ret)
{
	struct view_settings plain = *settings;

	plain.compare.by = by;
	plain.drawing = (struct drawing){.top_rows.given = true};
	return view_top(&plain, subject, ret);
}

static struct error *judge_shares(const struct view_settings *settings,
				  const struct view_subject *subject)
{
	SCOPED(top_list_deinit) struct top_list list = {0};
	struct error *err = list_functions(settings, subject, COMPARE_SHARE, &list);
	if (err)
		return err;

	const struct comparison *comparison = &list.comparison;
	vec_foreach (row, &list.rows) {
		const uint64_t *self = (*row)->self;
		double points = comparison_points(comparison, self);
		double dispersion = spread_of_function(&list.spread, (*row)->name).self;

		if (points > settings->fail_over.value + TOLERANCE &&
		    comparison_is_beyond_noise(comparison, self, dispersion))
			return error_new(
				"--fail-over %g: the self share of %.*s grew by %.2f points, "
				"from %.2f%% to %.2f%%",
				settings->fail_over.value, SPAN_ARG((*row)->name), points,
				percent_of(self[BEFORE], comparison->totals[BEFORE]),
				percent_of(self[AFTER], comparison->totals[AFTER]));
	}
	return NULL;
}

static void add_blame(struct buffer *out, const struct top_list *list)
{
	const struct comparison *comparison = &list->comparison;
	struct blame blame = blame_rise(&list->table, comparison);
	double rise = comparison_change(comparison, comparison->totals);

	if (!blame.outermost)
		return;

	const uint64_t *total = blame.outermost->total;
	double own_rise = comparison_change(comparison, total);
	if (blame.is_everything) {
		buffer_printf(out, "; the rise is in %.*s as a whole",
			      SPAN_ARG(blame.outermost->name));
	} else {
		buffer_printf(out, "; %.0f%% of the rise is in %.*s, ",
			      fmin(100, 100 * own_rise / rise), SPAN_ARG(blame.outermost->name));
		if (total[BEFORE])
			buffer_printf(out, "which grew by %.0f%%",
				      100 * own_rise / ((double)total[AFTER] - own_rise));
		else
			buffer_add(out, SPAN("which is new"));
	}
	if (blame.hottest != blame.outermost)
		buffer_printf(out, ", and %.0f%% in %.*s under it",
			      fmin(100, 100 * fmin(blame.hottest_rise, own_rise) / rise),
			      SPAN_ARG(blame.hottest->name));
}

/* Shares add up to the same on both sides, as do overall ones with no filter: neither is a cost. */
static enum compare_by measure_of_cost(const struct view_settings *settings,
				       const struct view_subject *subject)
{
	enum compare_by by = settings->compare.by;

	if (by == COMPARE_OVERALL ? shape_drops_samples(settings) : by != COMPARE_SHARE)
		return by;
	return subject->are_time_ranges ? COMPARE_RATE : COMPARE_COUNT;
}

/* How far the total may change by chance. */
static double noise_margin(const struct top_list *list)
{
	struct comparison comparison = list->comparison;
	const uint64_t *totals = comparison.totals;

	if (list->spread.total_margin > 0)
		return list->spread.total_margin;

	/* Thinning keeps a whole profile's total. */
	for (size_t side = 0; side < SIDE_COUNT; side++)
		if (totals[side] == comparison.unfiltered_totals[side])
			comparison.grains[side] = 0;
	return NOISE_LIMIT *
	       sqrt(fmax(0, comparison_sampling_variance(&comparison, (double)totals[AFTER],
							 (double)totals[BEFORE])));
}

static void add_growth(struct buffer *out, const struct top_list *list, double percent)
{
	const struct comparison *comparison = &list->comparison;
	double before = (double)comparison->totals[BEFORE] * comparison_factor(comparison);

	buffer_add(out, comparison->by == COMPARE_OVERALL ? SPAN("the overall share")
			: comparison->by == COMPARE_RATE  ? SPAN("the cost per second")
							  : SPAN("the total cost"));
	if (isinf(percent)) {
		buffer_add(out, SPAN(" grew from nothing"));
		return;
	}
	buffer_printf(out, " %s by %.1f%% (noise: ±%.1f%%, ", percent < 0 ? "fell" : "grew",
		      fabs(percent), 100 * noise_margin(list) / before);
	if (list->spread.total_margin > 0)
		buffer_printf(out, "from %u and %u runs)", comparison->run_counts[BEFORE],
			      comparison->run_counts[AFTER]);
	else
		buffer_add(out, SPAN("from sampling alone)"));
}

static struct error *judge_cost(const struct view_settings *settings,
				const struct view_subject *subject)
{
	SCOPED(top_list_deinit) struct top_list list = {0};
	SCOPED(buffer_deinit) struct buffer text = {0};
	struct error *err =
		list_functions(settings, subject, measure_of_cost(settings, subject), &list);
	if (err)
		return err;

	const struct comparison *comparison = &list.comparison;
	double limit = settings->fail_slower.value;
	double percent = comparison->totals[BEFORE]
				 ? total_change_percent(comparison, comparison->by)
				 : INFINITY;
	add_growth(&text, &list, percent);
	if (percent <= limit + TOLERANCE) {
		log_note("--fail-slower %g passed: %s", limit, buffer_text(&text));
		return NULL;
	}
	if (comparison_change(comparison, comparison->totals) <= noise_margin(&list)) {
		log_warning("--fail-slower %g passed only for the noise: %s; more or longer runs "
			    "would tell",
			    limit, buffer_text(&text));
		return NULL;
	}
	add_blame(&text, &list);
	return error_new("--fail-slower %g: %s", limit, buffer_text(&text));
}

static bool is_pass(struct error *err)
{
	if (err)
		log_error(err);
	return !err;
}

bool verdict_passes(const struct view_settings *settings, const struct view_subject *subject)
{
	bool shares_pass = !settings->fail_over.given || is_pass(judge_shares(settings, subject));
	bool cost_passes = !settings->fail_slower.given || is_pass(judge_cost(settings, subject));

	return shares_pass && cost_passes;
}
