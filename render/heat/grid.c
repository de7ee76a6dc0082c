#include "render/heat/grid.h"

#include <sys/param.h>

#include "base/buffer.h"
#include "profile/times.h"

enum { MOST_COLUMNS = 600, MOST_LANES = 24, SHORTEST_IN_SECONDS_MS = 2000 };

/* Columns of a tenth of a second, 1, 5, 10 and 30 seconds, 1, 5 and 10 minutes, 1 and 6 hours. */
static const struct scale {
	uint32_t cell_ms, rows;
} scales[] = {
	{2, 50},    {20, 50},	{100, 50},   {200, 50},	  {500, 60},
	{1000, 60}, {5000, 60}, {10000, 60}, {60000, 60}, {360000, 60},
};

/* Times end at 49 days, which the last scale holds. */
static struct scale choose_scale(uint64_t extent_ms)
{
	size_t i = extent_ms > SHORTEST_IN_SECONDS_MS;

	while (i + 1 < ARRAY_SIZE(scales) &&
	       extent_ms > (uint64_t)scales[i].cell_ms * scales[i].rows * MOST_COLUMNS)
		i++;
	return scales[i];
}

static void name_thread(const struct profile *profile, labels_id labels, struct buffer *out)
{
	struct span process = profile_label_value(profile, labels, SPAN(LABEL_PROCESS));
	struct span thread = profile_label_value(profile, labels, SPAN(LABEL_THREAD));
	struct span tid = profile_label_value(profile, labels, SPAN(LABEL_TID));

	out->size = 0;
	buffer_add(out, thread.size ? thread : process);
	if (tid.size)
		buffer_printf(out, "%s%.*s", out->size ? " " : "thread ", SPAN_ARG(tid));
	if (thread.size && process.size && !span_equal(thread, process))
		buffer_printf(out, " (%.*s)", SPAN_ARG(process));
	if (!out->size)
		buffer_add(out, SPAN("all"));
}

struct thread {
	uint32_t number;
	struct span name;
	uint64_t total;
};

static int busiest_first(const void *left, const void *right)
{
	const struct thread *a = left, *b = right;

	return COMPARE(b->total, a->total) ?: COMPARE(a->number, b->number);
}

/* By label set: its lane. The threads that get none share the last. The caller frees it. */
static uint32_t *choose_lanes(struct heat_grid *grid, const struct profile *profile)
{
	uint32_t set_count = interner_count(&profile->label_sets);
	uint32_t *lanes = xcalloc(set_count, sizeof(*lanes));
	AUTO(free) uint64_t *totals = xcalloc(set_count, sizeof(*totals));
	SCOPED(interner_deinit) struct interner names = {0};
	SCOPED(vec_deinit) VEC(struct thread) threads = {0};
	SCOPED(buffer_deinit) struct buffer name = {0};

	vec_reserve(&threads, set_count);
	vec_foreach (sample, &profile->samples)
		totals[sample->labels] += sample->value;
	for (labels_id id = 0; id < set_count; id++) {
		if (!totals[id])
			continue;
		name_thread(profile, id, &name);
		lanes[id] = interner_add(&names, buffer_span(&name));
		if (lanes[id] == threads.count)
			vec_push(&threads,
				 (struct thread){lanes[id], interner_get(&names, lanes[id])});
		threads.items[lanes[id]].total += totals[id];
	}
	vec_sort(&threads, busiest_first);

	AUTO(free) uint32_t *by_name = xcalloc(threads.count + 1, sizeof(*by_name));
	AUTO(free) char *others = xasprintf("%zu others", threads.count - (MOST_LANES - 1));
	for (size_t i = 0; i < threads.count; i++)
		by_name[threads.items[i].number] =
			interner_add(&grid->lanes, i + 1 < MOST_LANES || threads.count == MOST_LANES
							   ? threads.items[i].name
							   : span_of(others));
	for (labels_id id = 0; id < set_count; id++)
		lanes[id] = by_name[lanes[id]];
	return lanes;
}

/* By sample: its source. The caller frees it. */
static uint32_t *list_sources(struct heat_grid *grid, const struct profile *profile,
			      const struct call_tree *tree)
{
	AUTO(free) uint32_t *lanes = choose_lanes(grid, profile);
	uint32_t *sources = xcalloc(profile->samples.count, sizeof(*sources));
	SCOPED(idmap_deinit) struct idmap numbers = {0};

	for (size_t i = 0; i < profile->samples.count; i++) {
		struct heat_source source = {tree->sample_nodes.items[i],
					     lanes[profile->samples.items[i].labels]};
		uint64_t *number = idmap_slot(&numbers, idmap_pair(source.node, source.lane));

		if (!*number) {
			vec_push(&grid->sources, source);
			*number = grid->sources.count;
		}
		sources[i] = (uint32_t)*number - 1;
	}
	return sources;
}

/* A time that spans several cells fills all but its first and its last. */
static void add_entries(struct heat_grid *grid, const struct sample_time *time, uint32_t source)
{
	uint64_t first = time->ms / grid->cell_ms, last = (time_end_ms(time) - 1) / grid->cell_ms;
	const uint64_t edges[] = {first, first + 1, MAX(last, first + 1), last + 1};

	for (size_t i = 0; i + 1 < ARRAY_SIZE(edges); i++) {
		uint64_t value = time_value_before(time, edges[i + 1] * grid->cell_ms) -
				 time_value_before(time, edges[i] * grid->cell_ms);

		if (value)
			vec_push(&grid->entries,
				 (struct heat_entry){(uint32_t)edges[i],
						     (uint32_t)(edges[i + 1] - edges[i] - 1),
						     source, value});
	}
}

static int compare_entries(const void *left, const void *right)
{
	const struct heat_entry *a = left, *b = right;

	return COMPARE(a->cell, b->cell)
		       ?: COMPARE(a->source, b->source) ?: COMPARE(a->more_cells, b->more_cells);
}

static void join_entries(struct heat_grid *grid)
{
	struct heat_entry *entries = grid->entries.items;
	size_t kept = 0;

	vec_sort(&grid->entries, compare_entries);
	for (size_t i = 0; i < grid->entries.count; i++)
		if (kept && !compare_entries(&entries[kept - 1], &entries[i]))
			entries[kept - 1].value += entries[i].value;
		else
			entries[kept++] = entries[i];
	grid->entries.count = kept;
}

void heat_grid_init(struct heat_grid *grid, const struct profile *profile,
		    const struct call_tree *tree)
{
	uint64_t extent_ms = MAX(MIN(profile_extent_ms(profile), UINT32_MAX), 1);
	struct scale scale = choose_scale(extent_ms);

	*grid = (struct heat_grid){scale.cell_ms, scale.rows,
				   (uint32_t)howmany(extent_ms, scale.cell_ms)};

	AUTO(free) uint32_t *sources = list_sources(grid, profile, tree);
	vec_foreach (time, &profile->times)
		add_entries(grid, time, sources[time->sample]);
	join_entries(grid);
}

void heat_grid_deinit(struct heat_grid *grid)
{
	interner_deinit(&grid->lanes);
	vec_deinit(&grid->sources);
	vec_deinit(&grid->entries);
}
