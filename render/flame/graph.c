#include "render/flame/graph.h"

#include <math.h>
#include <sys/param.h>

#include "profile/tree/reversed_tree.h"
#include "profile/waits.h"

enum {
	DEFAULT_WIDTH = 1200,
	DEFAULT_FONT_SIZE = 12,
	ROW_PADDING = 6,
	MAX_LEGEND_ENTRIES = 10,
	MAX_ROWS_HEIGHT = 32000, /* image libraries stop at 32,767 pixels */
};

#define DEFAULT_MIN_WIDTH 0.1

static const struct palette *choose_palette(const struct render_job *job)
{
	struct span type = profile_string(job->profile, job->profile->metric.type);

	if (job->drawing.colors)
		return palette_named(job->drawing.colors);
	return palette_named(
		job->drawing.inverted || span_equal(type, SPAN(METRIC_OFF_CPU)) ? "cool" : "kind");
}

static int compare_legend_entries(const void *left, const void *right)
{
	const struct legend_entry *a = left;
	const struct legend_entry *b = right;

	return a->self != b->self ? COMPARE(b->self, a->self)
				  : span_compare(a->meaning, b->meaning);
}

static void paint_symbols(struct flame_graph *graph)
{
	const struct palette *palette = choose_palette(graph->job);
	const struct call_tree *tree = &graph->tree;
	AUTO(free) uint64_t *selves = xcalloc(tree->symbols.count + 1, sizeof(*selves));
	SCOPED(idmap_deinit) struct idmap color_indexes = {0};
	SCOPED(interner_deinit) struct interner meanings = {0};

	/* Time is spent in the leaves, which are the roots of reversed stacks. */
	for (uint32_t id = 1; id < tree->nodes.count;) {
		const struct call_node *node = &tree->nodes.items[id];

		selves[node->symbol] +=
			graph->job->reversed ? node->total[AFTER] : node->self[AFTER];
		id = graph->job->reversed ? node->end : id + 1;
	}
	vec_push(&graph->colors, ROOT_COLOR);
	for (size_t i = 0; i < tree->symbols.count; i++) {
		struct paint paint = palette_paint(palette, &tree->symbols.items[i]);
		uint64_t *index = idmap_slot(&color_indexes, paint.color);

		if (!*index) {
			*index = graph->colors.count;
			vec_push(&graph->colors, paint.color);
		}
		vec_push(&graph->symbol_colors, (uint32_t)*index);
		if (!paint.meaning.size)
			continue;

		uint32_t entry = interner_add(&meanings, paint.meaning);
		if (entry == graph->legend.count)
			vec_push(&graph->legend,
				 (struct legend_entry){paint.meaning, paint.swatch});
		graph->legend.items[entry].self += selves[i];
	}
	vec_sort(&graph->legend, compare_legend_entries);
	graph->legend.count = MIN(graph->legend.count, MAX_LEGEND_ENTRIES);
	if (graph->legend.count == 1)
		graph->legend.items[0].self = 0;
}

static void paint_states(struct flame_graph *graph)
{
	uint64_t totals[BOX_STATE_COUNT];
	bool has_wakers = false;

	graph->states = states_of_nodes(&graph->tree, totals);
	vec_foreach (symbol, &graph->tree.symbols) {
		vec_push(&graph->symbol_colors, 1 + palette_shade(symbol->name));
		has_wakers |= state_of_symbol(symbol) == BOX_WAKER;
	}
	vec_push(&graph->colors, ROOT_COLOR);
	for (enum box_state state = 0; state < BOX_STATE_COUNT; state++) {
		struct paint paint = palette_paint_state(state, 0);

		for (unsigned shade = 0; shade < SHADES; shade++)
			vec_push(&graph->colors, palette_paint_state(state, shade).color);
		if (state == BOX_WAKER ? has_wakers : totals[state] > 0)
			vec_push(&graph->legend,
				 (struct legend_entry){paint.meaning, paint.swatch, totals[state]});
	}
}

void flame_graph_paint_changes(struct flame_graph *graph)
{
	static const struct {
		const char *meaning;
		int shade;
	} entries[] = {
		{"grew", DIFF_SHADES - 1},
		{"shrank", 1 - DIFF_SHADES},
		{"unchanged", 0},
		{"pale: within noise", 1},
	};

	for (int shade = -DIFF_SHADES; shade <= DIFF_SHADES; shade++)
		vec_push(&graph->colors, palette_diff_color(shade, graph->job->drawing.negate));
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		vec_push(
			&graph->legend,
			(struct legend_entry){span_of(entries[i].meaning),
					      graph->colors.items[DIFF_SHADES + entries[i].shade]});
}

static double largest_change(const struct flame_graph *graph)
{
	double largest = 0;

	vec_foreach (node, &graph->tree.nodes)
		largest = fmax(largest,
			       fabs(comparison_change(&graph->job->comparison, node->total)));
	return largest;
}

/* A gap of one shade sets noise apart from the least real change. */
static uint32_t change_color(const struct flame_graph *graph, uint32_t id, double largest)
{
	const struct comparison *comparison = &graph->job->comparison;
	const struct call_node *node = &graph->tree.nodes.items[id];
	double dispersion = spread_of_node(&graph->job->spread, &graph->tree, id);
	double change = comparison_change(comparison, node->total);

	if (fabs(change) <= largest * 1e-9)
		return DIFF_SHADES;

	double strength = sqrt(fabs(change) / largest);
	double shade = comparison_is_beyond_noise(comparison, node->total, dispersion)
			       ? DIFF_NOISE_SHADES + 1 +
					 ceil(strength * (DIFF_SHADES - DIFF_NOISE_SHADES - 1))
			       : ceil(strength * DIFF_NOISE_SHADES);
	return (uint32_t)(DIFF_SHADES + copysign(shade, change));
}

double flame_graph_weight(const struct flame_graph *graph, const uint64_t values[SIDE_COUNT])
{
	double after = (double)values[AFTER];

	if (!graph->job->before)
		return after;
	return 2 * after - comparison_change(&graph->job->comparison, values);
}

/* How many boxes from `id` on have its name and its width. */
static uint32_t run_length(const struct call_tree *tree, uint32_t id)
{
	const struct call_node *first = &tree->nodes.items[id];
	uint32_t length = 1;

	while (id && id + length < first->end && first[length].symbol == first->symbol &&
	       !memcmp(first[length].total, first->total, sizeof(first->total)))
		length++;
	return length;
}

/* A box whose callees are still being placed. */
struct open_box {
	uint32_t end;
	double next_x;
};

void flame_graph_place(struct flame_graph *graph, uint32_t zoom, double width)
{
	const struct call_node *nodes = graph->tree.nodes.items;
	double whole = flame_graph_weight(graph, nodes[zoom].total);
	double scale = whole > 0 ? width / whole : 0;
	double largest = graph->job->before ? largest_change(graph) : 0;
	SCOPED(vec_deinit) VEC(struct open_box) open = {0};

	graph->boxes.count = graph->row_count = 0;
	graph->is_cut = false;
	vec_push(&open, (struct open_box){UINT32_MAX});
	for (uint32_t id = 0; whole > 0 && id < nodes[zoom].end;) {
		const struct call_node *node = &nodes[id];

		if (node->end <= zoom) {
			id = node->end;
			continue;
		}
		while (vec_last(&open).end <= id)
			open.count--;

		struct flame_box box = {
			id,
			(uint32_t)open.count - 1,
			1,
			0,
			vec_last(&open).next_x,
			(id < zoom ? whole : flame_graph_weight(graph, node->total)) * scale};
		bool is_thin = id && box.width < graph->min_width;
		vec_last(&open).next_x += box.width;
		if (is_thin || box.row >= MAX_ROWS_HEIGHT / graph->row_height) {
			graph->is_cut |= !is_thin;
			id = node->end;
			continue;
		}

		uint32_t run = run_length(&graph->tree, id);
		if (run > LONGEST_UNFOLDED_RUN)
			box.repeats = run;
		if (graph->job->before)
			box.color = change_color(graph, id, largest);
		else if (id)
			box.color = graph->symbol_colors.items[node->symbol] +
				    (graph->states ? SHADES * graph->states[id] : 0);
		vec_push(&graph->boxes, box);
		vec_push(&open, (struct open_box){node->end, box.x});
		graph->row_count = MAX(graph->row_count, box.row + 1);
		id += box.repeats;
	}
}

static bool merges_by_name(const struct render_job *job)
{
	return job->before || !job->annotate;
}

static void lay_out_tree(struct flame_graph *graph, const struct render_job *job)
{
	const struct drawing *drawing = &job->drawing;
	const struct min_width *least = &drawing->min_width;

	*graph = (struct flame_graph){
		.job = job,
		.width = drawing->width ? drawing->width : DEFAULT_WIDTH,
		.font_size = drawing->font_size > 0 ? drawing->font_size : DEFAULT_FONT_SIZE,
		.min_width = least->given ? least->value : DEFAULT_MIN_WIDTH,
	};
	graph->row_height = drawing->row_height ? drawing->row_height
						: (unsigned)ceil(graph->font_size) + ROW_PADDING;
	if (least->is_percent)
		graph->min_width *= (graph->width - 2 * FLAME_MARGIN) / 100.0;

	call_tree_init(&graph->tree, job->profile, job->before,
		       (struct call_tree_options){.lines = job->lines,
						  .by_name_alone = merges_by_name(job),
						  .merges_tiers = true,
						  .may_borrow_names = true,
						  .lists_samples = job->lists_samples});
}

static void paint_tree(struct flame_graph *graph)
{
	const struct render_job *job = graph->job;
	const struct drawing *drawing = &job->drawing;

	if (job->before)
		flame_graph_paint_changes(graph);
	else if (drawing->colors ? !strcmp(drawing->colors, "state")
				 : profile_has_states(job->profile))
		paint_states(graph);
	else
		paint_symbols(graph);
}

void flame_graph_init(struct flame_graph *graph, const struct render_job *job)
{
	lay_out_tree(graph, job);
	if (!job->drawing.no_script)
		symbol_order_start(&graph->order, &graph->tree);
	paint_tree(graph);
	flame_graph_place(graph, 0, graph->width - 2 * FLAME_MARGIN);
}

struct error *flame_graph_init_unplaced(struct flame_graph *graph, const struct render_job *job)
{
	lay_out_tree(graph, job);

	struct error *err =
		job->reversed ? call_tree_reverse(&graph->tree, merges_by_name(job)) : NULL;
	if (!err)
		paint_tree(graph);
	return err;
}

void flame_graph_deinit(struct flame_graph *graph)
{
	symbol_order_deinit(&graph->order);
	call_tree_deinit(&graph->tree);
	vec_deinit(&graph->colors);
	vec_deinit(&graph->symbol_colors);
	free(graph->states);
	vec_deinit(&graph->legend);
	vec_deinit(&graph->boxes);
}
