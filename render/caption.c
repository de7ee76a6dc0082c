#include "render/caption.h"

#include <math.h>

#include "base/clock.h"
#include "base/timestamp.h"
#include "profile/diff/total_change.h"
#include "profile/summary.h"

#define SEPARATOR " · "

const char *caption_unit(const struct render_job *job)
{
	return job->drawing.count_name ? job->drawing.count_name : profile_unit_name(job->profile);
}

bool caption_as_duration(const struct render_job *job, uint64_t value, uint64_t *ret_ns)
{
	const char *unit = caption_unit(job);
	uint64_t unit_ns = !strcmp(unit, "microseconds") ? NS_PER_US : !strcmp(unit, "nanoseconds");

	return job->drawing.human_readable && !job->drawing.count_name && unit_ns &&
	       !__builtin_mul_overflow(value, unit_ns, ret_ns);
}

static void add_amount(const struct render_job *job, const struct profile *profile,
		       struct buffer *out)
{
	const char *type = profile_string(profile, profile->metric.type).data;
	const char *event = profile_string(profile, profile->metric.event).data;
	const char *unit = caption_unit(job);
	uint64_t ns;

	if (caption_as_duration(job, profile->total, &ns))
		buffer_printf(out, "%s", format_duration(ns).text);
	else
		buffer_printf(out, "%s %s", format_count(profile->total).text,
			      job->drawing.count_name ?: unit_name_for(unit, profile->total));
	if (job->drawing.count_name)
		return;
	if (!strcmp(type, METRIC_OFF_CPU))
		buffer_add(out, SPAN(" off CPU"));
	else if (!strcmp(type, METRIC_WALL))
		buffer_add(out, SPAN(" of wall time"));
	else if (!strcmp(type, METRIC_CPU))
		buffer_add(out, SPAN(" of CPU time"));
	else if (strcmp(type, unit) != 0)
		buffer_printf(out, " of %s", type);
	else if (*event && strcmp(event, METRIC_CPU) != 0 && strcmp(event, unit) != 0)
		buffer_printf(out, " of %s", event);
}

static void add_gaps(const struct profile *profile, struct buffer *out)
{
	uint64_t truncated = profile_summary(profile).truncated;

	/* Rounded up, so that a few do not read as none. */
	if (truncated)
		buffer_printf(out, SEPARATOR "%.1f%% truncated",
			      ceil(percent_of(truncated, profile->total) * 10) / 10);
	profile_describe_resolution(profile, SEPARATOR, out);
	for (size_t i = 0; i < LOSS_COUNT; i++) {
		if (profile->losses[i]) {
			buffer_add(out, SPAN(SEPARATOR));
			profile_describe_losses(profile, out);
			return;
		}
	}
}

static const char *what_is_compared(const struct comparison *comparison)
{
	if (comparison_is_of_shares(comparison))
		return comparison->by == COMPARE_SHARE ? "shares" : "overall shares";
	if (comparison->by == COMPARE_RATE)
		return "rates";
	return comparison->run_counts[AFTER] ? "counts per run" : "counts";
}

void caption_add_total_change(const struct render_job *job, struct buffer *out)
{
	total_change_describe(&job->comparison, out);
	if (job->hint != job->comparison.by)
		buffer_printf(out, ": shares hide that, and --compare %s shows it",
			      compare_by_names[job->hint]);
}

static void add_run_count(uint32_t count, struct buffer *out)
{
	if (count)
		buffer_printf(out, " in %u run%s", count, plural(count));
}

static void add_diff(const struct render_job *job, struct buffer *out)
{
	buffer_add(out, SPAN("before: "));
	add_amount(job, job->before, out);
	add_run_count(job->comparison.run_counts[BEFORE], out);
	add_gaps(job->before, out);
	buffer_add(out, SPAN(SEPARATOR "after: "));
	add_amount(job, job->profile, out);
	add_run_count(job->comparison.run_counts[AFTER], out);
	add_gaps(job->profile, out);
	if (job->states_total_change) {
		buffer_add(out, SPAN(SEPARATOR));
		caption_add_total_change(job, out);
	}
	buffer_printf(out, SEPARATOR "%s are compared", what_is_compared(&job->comparison));
}

void caption_add(const struct render_job *job, struct buffer *out)
{
	const struct profile *profile = job->profile;
	uint64_t unfiltered_total = job->comparison.unfiltered_totals[AFTER];
	uint64_t period_ns = profile_cpu_ns_per_value(profile);
	uint64_t ns;

	if (job->before) {
		add_diff(job, out);
		return;
	}
	add_amount(job, profile, out);
	if (profile->total != unfiltered_total)
		buffer_printf(out, " (%.1f%% of %s)", percent_of(profile->total, unfiltered_total),
			      (caption_as_duration(job, unfiltered_total, &ns)
				       ? format_duration(ns)
				       : format_count(unfiltered_total))
				      .text);
	if (profile->duration_ns)
		buffer_printf(out, SEPARATOR "%s", format_duration(profile->duration_ns).text);
	if (period_ns > 1 && period_ns <= NS_PER_SECOND)
		buffer_printf(out, SEPARATOR "%s Hz",
			      format_count((NS_PER_SECOND + period_ns / 2) / period_ns).text);
	if (profile->start_ns)
		buffer_printf(out, SEPARATOR "%s", format_timestamp_utc(profile->start_ns).text);
	add_gaps(profile, out);
}
