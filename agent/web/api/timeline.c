#include "agent/web/api/timeline.h"

#include <sys/param.h>

#include "base/clock.h"

enum { NAMED_SERIES = 8 };

/* Columns start at multiples of a step, so that they stay put as the range moves on. */
enum { MOST_COLUMNS = 240 };
static const unsigned steps_seconds[] = {1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 21600, 86400};

/* One interval, or several in a row. */
struct column {
	uint64_t from_ns, to_ns;
	uint64_t covered_ns;
	uint64_t step_ns;		     /* the longest that one was aged to, or 0 */
	uint64_t spent_ns[NAMED_SERIES + 1]; /* the last is for all others */
};

struct series {
	uint32_t name;
	uint64_t spent_ns;
};

struct timeline {
	VEC(struct column) columns;
	size_t current_column;
	struct interner names;
	VEC(struct series) series; /* by name while they are added up, then the largest first */
};

static void timeline_deinit(struct timeline *timeline)
{
	vec_deinit(&timeline->columns);
	interner_deinit(&timeline->names);
	vec_deinit(&timeline->series);
}

static uint64_t choose_step_ns(const store_interval_vec *intervals)
{
	if (intervals->count <= MOST_COLUMNS)
		return 1;

	uint64_t span_ns = vec_last(intervals).start_ns - intervals->items[0].start_ns;
	size_t i = 0;
	while (i + 1 < ARRAY_SIZE(steps_seconds) &&
	       span_ns / (steps_seconds[i] * NS_PER_SECOND) > MOST_COLUMNS)
		i++;
	return steps_seconds[i] * NS_PER_SECOND;
}

static void lay_out_columns(struct timeline *timeline, const store_interval_vec *intervals)
{
	uint64_t step_ns = choose_step_ns(intervals);

	vec_foreach (interval, intervals) {
		if (!timeline->columns.count ||
		    vec_last(&timeline->columns).from_ns / step_ns != interval->start_ns / step_ns)
			vec_push(&timeline->columns,
				 (struct column){.from_ns = interval->start_ns});

		struct column *column = &vec_last(&timeline->columns);
		column->to_ns = MAX(column->to_ns, interval->start_ns + interval->duration_ns);
		column->covered_ns +=
			interval->duration_ns - MIN(interval->unrecorded_ns, interval->duration_ns);
		column->step_ns = MAX(column->step_ns, interval->step_ns);
	}
}

static void add_to_series(void *context, const struct store_share *share)
{
	struct timeline *timeline = context;
	uint32_t name = interner_add(&timeline->names, share->label_value);

	if (name == timeline->series.count)
		vec_push(&timeline->series, (struct series){.name = name});
	timeline->series.items[name].spent_ns += share->spent_ns;
}

static int largest_first(const void *left, const void *right)
{
	const struct series *a = left;
	const struct series *b = right;

	return COMPARE(b->spent_ns, a->spent_ns) ?: COMPARE(a->name, b->name);
}

static size_t series_of(const struct timeline *timeline, struct span name)
{
	for (size_t i = 0; i < MIN(timeline->series.count, NAMED_SERIES); i++)
		if (span_equal(interner_get(&timeline->names, timeline->series.items[i].name),
			       name))
			return i;
	return NAMED_SERIES;
}

static void add_to_column(void *context, const struct store_share *share)
{
	struct timeline *timeline = context;
	struct column *columns = timeline->columns.items;

	while (timeline->current_column + 1 < timeline->columns.count &&
	       columns[timeline->current_column + 1].from_ns <= share->start_ns)
		timeline->current_column++;

	/* The daemon may have added an interval since they were listed. */
	struct column *column = &columns[timeline->current_column];
	if (share->start_ns >= column->from_ns &&
	    share->start_ns + share->duration_ns <= column->to_ns)
		column->spent_ns[series_of(timeline, share->label_value)] += share->spent_ns;
}

static void put_seconds(struct json_writer *out, const char *key, uint64_t ns)
{
	json_put_real(out, key, (double)ns / (double)NS_PER_SECOND);
}

static void write_json(const struct timeline *timeline, const struct store_range *range,
		       struct json_writer *out)
{
	size_t shown = MIN(timeline->series.count, NAMED_SERIES + 1);

	json_open(out, NULL, '{');
	put_seconds(out, "from", range->from_ns);
	put_seconds(out, "to", range->to_ns);
	json_open(out, "series", '[');
	for (size_t i = 0; i < shown; i++)
		json_put_text(out, NULL,
			      i < NAMED_SERIES ? interner_get(&timeline->names,
							      timeline->series.items[i].name)
							 .data
					       : NULL);
	json_close(out, ']');
	json_open(out, "columns", '[');
	vec_foreach (column, &timeline->columns) {
		json_open(out, NULL, '{');
		put_seconds(out, "from", column->from_ns);
		put_seconds(out, "to", column->to_ns);
		put_seconds(out, "covered", column->covered_ns);
		if (column->step_ns)
			put_seconds(out, "resolution", column->step_ns);
		json_open(out, "spent", '[');
		for (size_t i = 0; i < shown; i++)
			put_seconds(out, NULL, column->spent_ns[i]);
		json_close(out, ']');
		json_close(out, '}');
	}
	json_close(out, ']');
	json_close(out, '}');
}

struct error *timeline_write(const struct store_range *range, const char *label_key,
			     struct json_writer *out)
{
	SCOPED(vec_deinit) store_interval_vec intervals = {0};
	SCOPED(timeline_deinit) struct timeline timeline = {0};

	struct error *err = store_list(range, &intervals);
	if (!err && intervals.count) {
		lay_out_columns(&timeline, &intervals);
		err = store_totals(range, label_key, add_to_series, &timeline);
		vec_sort(&timeline.series, largest_first);
		if (!err)
			err = store_totals(range, label_key, add_to_column, &timeline);
	}
	if (!err)
		write_json(&timeline, range, out);
	return err;
}
