#include "agent/web/sandbox/series_json.h"

#include "agent/web/sandbox/worker.h"
#include "base/clock.h"
#include "base/json_writer.h"
#include "profile/times.h"

/* Where the value per millisecond changes. */
struct edge {
	uint64_t ms;
	double change;
};

typedef VEC(struct edge) edge_vec;

static int compare_edges(const void *a, const void *b)
{
	return COMPARE(((const struct edge *)a)->ms, ((const struct edge *)b)->ms);
}

static void add_edge(edge_vec *edges, struct idmap *numbers, uint64_t ms, double change)
{
	uint64_t *number = idmap_slot(numbers, ms);

	if (!*number) {
		vec_push(edges, (struct edge){ms});
		*number = edges->count;
	}
	edges->items[*number - 1].change += change;
}

/* As the Timeline's own totals: samples of an event other than the clock count for nothing. */
static double seconds_per_value(const struct profile *profile)
{
	bool is_wait =
		span_equal(profile_string(profile, profile->metric.unit), SPAN(UNIT_MICROSECONDS));

	return (double)(is_wait ? NS_PER_US : profile_cpu_ns_per_value(profile)) / NS_PER_SECOND;
}

static struct error *write_series(const struct render_job *job, FILE *out)
{
	const struct profile *profile = job->profile;
	SCOPED(vec_deinit) edge_vec edges = {0};
	SCOPED(idmap_deinit) struct idmap numbers = {0};
	SCOPED(buffer_deinit) struct buffer text = {0};
	struct json_writer json = {&text};
	double value_seconds = seconds_per_value(profile), rate = 0, spent = 0;

	vec_foreach (time, &profile->times) {
		double own_rate = (double)time->value * value_seconds / ((double)time->more_ms + 1);

		add_edge(&edges, &numbers, time->ms, own_rate);
		add_edge(&edges, &numbers, time_end_ms(time), -own_rate);
	}
	vec_sort(&edges, compare_edges);

	json_open(&json, NULL, '{');
	json_open(&json, "points", '[');
	vec_foreach (edge, &edges) {
		uint64_t clock_ms = profile->start_ns / NS_PER_MS + edge->ms;

		if (edge > edges.items)
			spent += rate * (double)(edge->ms - edge[-1].ms);
		rate += edge->change;
		json_put_formatted(&json, NULL, "[%.3f,%.6f]", (double)clock_ms / 1000, spent);
	}
	json_close(&json, ']');
	json_close(&json, '}');
	fwrite(text.data, 1, text.size, out);
	return NULL;
}

const struct view_format series_json_format = {FORMAT_SERIES_JSON, .write = write_series,
					       .content = SHOWS_STACKS, .times = SHOWS_TIMES};
