#include "import/pprof/facts.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/quantity.h"
#include "profile/pprof_fields.h"
#include "profile/summary.h"

static struct span column_type(const struct pprof_tables *tables, size_t column)
{
	return pprof_row_string(tables, &tables->sample_types.items[column], PPROF_VALUE_TYPE);
}

static bool find_column(const struct pprof_tables *tables, struct span type, size_t *ret)
{
	for (size_t column = 0; type.size && column < tables->sample_types.count; column++) {
		if (span_equal(column_type(tables, column), type)) {
			*ret = column;
			return true;
		}
	}
	return false;
}

static struct error *no_such_column(const struct pprof_tables *tables, const char *wanted)
{
	SCOPED(buffer_deinit) struct buffer types = {0};

	for (size_t column = 0; column < tables->sample_types.count; column++)
		buffer_printf(&types, "%s%.*s", column ? ", " : "",
			      SPAN_ARG(column_type(tables, column)));

	struct error *err =
		error_new("it has no sample type '%s', only %s", wanted, buffer_text(&types));
	err->code = ENODATA;
	return err;
}

struct error *pprof_choose_column(const struct pprof_tables *tables,
				  const struct import_options *options, size_t *ret)
{
	struct span event = pprof_row_string(tables, &tables->period_type, PPROF_VALUE_TYPE);

	if (options->event)
		return find_column(tables, span_of(options->event), ret)
			       ? NULL
			       : no_such_column(tables, options->event);

	bool has_cpu = find_column(tables, SPAN(METRIC_CPU), ret);
	if (options->weight == WEIGHT_PERIOD && (has_cpu || find_column(tables, event, ret)))
		return NULL;
	if ((has_cpu || options->weight == WEIGHT_SAMPLES) &&
	    find_column(tables, SPAN(METRIC_SAMPLES), ret))
		return NULL;
	if (!find_column(tables, tables->strings.items[tables->default_sample_type], ret))
		*ret = tables->sample_types.count - 1;
	return NULL;
}

static void read_metric(const struct pprof_tables *tables, size_t column, struct profile *profile)
{
	const struct pprof_row *type = &tables->sample_types.items[column];
	struct span event = pprof_row_string(tables, &tables->period_type, PPROF_VALUE_TYPE);
	struct span unit = pprof_row_string(tables, &tables->period_type, PPROF_VALUE_UNIT);
	struct metric *metric = &profile->metric;

	if (column_type(tables, column).size)
		metric->type = profile_intern(profile, column_type(tables, column));
	if (pprof_row_string(tables, type, PPROF_VALUE_UNIT).size)
		metric->unit =
			profile_intern(profile, pprof_row_string(tables, type, PPROF_VALUE_UNIT));
	if (!span_equal(column_type(tables, column), SPAN(METRIC_SAMPLES)) || !event.size ||
	    span_equal(event, SPAN(METRIC_SAMPLES)))
		return;

	metric->event = profile_intern(profile, event);
	if (!span_equal(event, SPAN(METRIC_CPU)) || span_equal(unit, SPAN(UNIT_NANOSECONDS)))
		metric->period = tables->period;
}

static void read_comment(struct span comment, struct span type, bool keeps_times,
			 struct profile *profile)
{
	if (!span_drop_prefix(&comment, SPAN(PPROF_MARK ":")) || !span_drop_prefix(&comment, type))
		return;
	if (span_drop_prefix(&comment, SPAN(":" PPROF_KEY_GROUP_BY "="))) {
		profile->group_by = profile_intern(profile, comment);
	} else if (span_drop_prefix(&comment, SPAN(":" PPROF_KEY_UNRECORDED "="))) {
		if (!parse_decimal(comment, &profile->unrecorded_ns))
			profile->unrecorded_ns = 0;
	} else if (span_drop_prefix(&comment, SPAN(":" PPROF_KEY_LOSS))) {
		struct span key = span_cut(&comment, '=');
		uint64_t count;

		for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
			if (span_equal(key, span_of(loss_key(loss))) &&
			    parse_decimal(comment, &count))
				profile->losses[loss] += count;
	} else if (span_drop_prefix(&comment, SPAN(":" PPROF_KEY_GRAIN "="))) {
		parse_decimal(comment, &profile->resolution.grain);
	} else if (span_drop_prefix(&comment, SPAN(":" PPROF_KEY_STEP "="))) {
		parse_decimal(comment, &profile->resolution.step_ns);
	} else if (span_drop_prefix(&comment, SPAN(":" PPROF_KEY_TIME_STEP "=")) && keeps_times) {
		parse_decimal(comment, &profile->resolution.time_step_ms);
	}
}

void pprof_read_facts(const struct pprof_tables *tables, size_t column, bool keeps_times,
		      struct profile *profile)
{
	AUTO(free) bool *seen = xcalloc(tables->strings.count, sizeof(*seen));

	profile->start_ns = tables->time_ns;
	profile->duration_ns = tables->duration_ns;
	read_metric(tables, column, profile);
	vec_foreach (index, &tables->comments) {
		if (!seen[*index])
			read_comment(tables->strings.items[*index], column_type(tables, column),
				     keeps_times, profile);
		seen[*index] = true;
	}
}

bool pprof_is_ours(const struct pprof_tables *tables)
{
	vec_foreach (index, &tables->comments)
		if (span_equal(tables->strings.items[*index], SPAN(PPROF_MARK)))
			return true;
	return false;
}
