#include "profile/merge.h"

#include <sys/param.h>

#include "base/clock.h"
#include "profile/copier.h"

#define METRIC_FIELD(profile, field) profile_string(profile, (profile)->metric.field)

static bool same_metric(const struct profile *a, const struct profile *b)
{
	/* Samples of an unknown event, as in a folded file, go with any others. */
	return span_equal(METRIC_FIELD(a, type), METRIC_FIELD(b, type)) &&
	       span_equal(METRIC_FIELD(a, unit), METRIC_FIELD(b, unit)) &&
	       (!a->metric.event || !b->metric.event ||
		span_equal(METRIC_FIELD(a, event), METRIC_FIELD(b, event)));
}

static char *describe_metric(const struct profile *profile)
{
	if (profile->metric.event && span_equal(METRIC_FIELD(profile, type), SPAN(METRIC_SAMPLES)))
		return xasprintf("samples of %s", METRIC_FIELD(profile, event).data);
	return xasprintf("%s/%s", METRIC_FIELD(profile, type).data,
			 METRIC_FIELD(profile, unit).data);
}

bool profile_rates_differ(const struct profile *a, const struct profile *b)
{
	uint64_t a_ns = profile_cpu_ns_per_value(a);
	uint64_t b_ns = profile_cpu_ns_per_value(b);

	return a_ns && b_ns && (a_ns != b_ns || !same_metric(a, b));
}

struct error *profile_check_alike(const struct profile *a, const struct profile *b)
{
	if (same_metric(a, b) || profile_rates_differ(a, b))
		return NULL;

	AUTO(free) char *first = describe_metric(a);
	AUTO(free) char *second = describe_metric(b);
	return error_new("unlike units: %s and %s", first, second);
}

static void add_samples(struct profile *to, const struct profile *from, uint64_t factor,
			uint64_t delay_ms)
{
	SCOPED(copier_deinit) struct copier copier;

	copier_init(&copier, from, to);
	copier.delay_ms = delay_ms;
	copier_add_samples(&copier, factor);
}

struct profile *profile_as_cpu_time(const struct profile *profile)
{
	struct profile *timed = profile_new_like(profile);

	profile_set_metric(timed, METRIC_CPU, UNIT_NANOSECONDS);
	timed->resolution.grain *= profile_cpu_ns_per_value(profile);
	timed->resolution.untimed *= profile_cpu_ns_per_value(profile);
	add_samples(timed, profile, profile_cpu_ns_per_value(profile), 0);
	return timed;
}

/* Moves the sum's times to its new start, and gives how far the part's must move. */
static uint64_t align_times(struct profile *sum, const struct profile *part)
{
	uint64_t sum_ms = sum->start_ns / NS_PER_MS, part_ms = part->start_ns / NS_PER_MS;

	/* With no common clock, one follows the other. */
	if (!sum->start_ns || !part->start_ns)
		return sum->duration_ns / NS_PER_MS;
	profile_delay_times(sum, sum_ms - MIN(sum_ms, part_ms));
	return part_ms - MIN(sum_ms, part_ms);
}

static void merge_facts(struct profile *sum, const struct profile *part, uint64_t factor)
{
	uint64_t recorded_ns = profile_recorded_ns(sum) + profile_recorded_ns(part);

	if (sum->start_ns && part->start_ns) {
		uint64_t end_ns =
			MAX(sum->start_ns + sum->duration_ns, part->start_ns + part->duration_ns);

		sum->start_ns = MIN(sum->start_ns, part->start_ns);
		sum->duration_ns = end_ns - sum->start_ns;
	} else {
		sum->start_ns = 0;
		sum->duration_ns += part->duration_ns;
	}
	sum->unrecorded_ns = sum->duration_ns - MIN(sum->duration_ns, recorded_ns);
	if (!sum->group_by)
		sum->group_by = profile_intern(sum, profile_string(part, part->group_by));
	for (size_t i = 0; i < LOSS_COUNT; i++)
		sum->losses[i] += part->losses[i];
	sum->resolution.grain = MAX(sum->resolution.grain, part->resolution.grain * factor);
	sum->resolution.step_ns = MAX(sum->resolution.step_ns, part->resolution.step_ns);
	sum->resolution.time_step_ms =
		MAX(sum->resolution.time_step_ms, part->resolution.time_step_ms);
	sum->resolution.untimed += part->resolution.untimed * factor;
}

struct error *profile_merge(struct profile **sum, const struct profile *part)
{
	if (!*sum) {
		*sum = profile_new_like(part);
		add_samples(*sum, part, 1, 0);
		return NULL;
	}

	struct error *err = profile_check_alike(*sum, part);
	if (err)
		return err;

	uint64_t factor = 1;
	if (profile_rates_differ(*sum, part)) {
		factor = profile_cpu_ns_per_value(part);
		if (!span_equal(METRIC_FIELD(*sum, type), SPAN(METRIC_CPU))) {
			AUTO(profile_free) struct profile *counted = *sum;

			*sum = profile_as_cpu_time(counted);
		}
	} else if ((*sum)->metric.period != part->metric.period) {
		struct metric *metric = &(*sum)->metric;
		uint64_t known = metric->period ? metric->period : metric->period_of_some;

		if (known && part->metric.period && known != part->metric.period)
			return error_new(
				"unlike units: samples of unlike rates, not all of them known as CPU time");
		metric->period_of_some = known ? known : part->metric.period;
		metric->period = 0;
	}

	uint64_t delay_ms = align_times(*sum, part);
	merge_facts(*sum, part, factor);
	add_samples(*sum, part, factor, delay_ms);
	return (*sum)->overflowed ? error_new("the counts add up to more than 64 bits hold") : NULL;
}

void profile_conform_empty(struct profile *empty, const struct profile *model)
{
	empty->metric = model->metric;
	empty->metric.type = profile_intern(empty, METRIC_FIELD(model, type));
	empty->metric.unit = profile_intern(empty, METRIC_FIELD(model, unit));
	empty->metric.event = profile_intern(empty, METRIC_FIELD(model, event));
	empty->group_by = profile_intern(empty, profile_string(model, model->group_by));
	if (!empty->duration_ns)
		empty->start_ns = model->start_ns;
}
