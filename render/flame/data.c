#include "render/flame/data.h"

#include <sys/param.h>

#include "base/json_writer.h"
#include "profile/code_kind.h"
#include "render/caption.h"
#include "render/escape.h"
#include "render/flame/packing.h"

static void escape_for_xml(struct buffer *out, struct span text)
{
	escape_add(out, text, FOR_JSON_IN_XML);
}

struct json_writer flame_data_writer(struct buffer *out)
{
	return (struct json_writer){out, escape_for_xml, .is_in_xml = true};
}

static void add_packed(struct json_writer *json, uint64_t number)
{
	json_limit_text_node(json);
	pack_number(json->out, number);
}

static void add_number(struct json_writer *json, const char *key, double value)
{
	json_put_formatted(json, key, "%.15g", value);
}

static void add_color(struct json_writer *json, const char *key, rgb_color color)
{
	json_put_formatted(json, key, "\"#%06x\"", color);
}

/* The root's, then each symbol's. */
static void add_dispersions(struct json_writer *json, const struct flame_graph *graph)
{
	const struct spread *spread = &graph->job->spread;

	json_open(json, "dispersions", '[');
	add_number(json, NULL, spread_of_node(spread, &graph->tree, 0));
	for (size_t i = 0; i < graph->order.count; i++) {
		struct span name = graph->tree.symbols.items[graph->order.sorted[i].symbol].name;

		add_number(json, NULL, spread_of_function(spread, name).total);
	}
	json_close(json, ']');
}

static void add_settings(struct json_writer *json, const struct flame_graph *graph)
{
	const struct render_job *job = graph->job;
	const struct min_width *least = &job->drawing.min_width;

	json_put_span(json, "subtitle", span_of(job->drawing.subtitle));
	json_put_span(json, "unit", span_of(caption_unit(job)));
	add_number(json, "width", job->drawing.width);
	add_number(json, "rowHeight", graph->row_height);
	add_number(json, "minWidth", least->is_percent ? 0 : graph->min_width);
	add_number(json, "minShare", least->is_percent ? least->value / 100 : 0);
	add_number(json, "longestRun", LONGEST_UNFOLDED_RUN);
	json_put_bool(json, "inverted", job->drawing.inverted);
	json_put_bool(json, "reversed", job->reversed);
	if (!job->before)
		return;
	json_open(json, "diff", '{');
	json_put_bool(json, "ofShares", comparison_is_of_shares(&job->comparison));
	json_put_formatted(json, "scale", "%.17g", comparison_factor(&job->comparison));
	json_put_u64(json, "afterWhole", comparison_whole(&job->comparison, AFTER));
	json_put_u64(json, "beforeWhole", comparison_whole(&job->comparison, BEFORE));
	add_number(json, "afterStep", comparison_step(&job->comparison, AFTER));
	add_number(json, "beforeStep", comparison_step(&job->comparison, BEFORE));
	if (job->spread.functions.count)
		add_dispersions(json, graph);
	add_number(json, "noiseLimit", NOISE_LIMIT);
	add_number(json, "noiseShades", DIFF_NOISE_SHADES);
	json_close(json, '}');
}

void flame_add_colors(struct json_writer *json, const struct flame_graph *graph)
{
	json_open(json, "colors", '[');
	vec_foreach (color, &graph->colors)
		add_color(json, NULL, *color);
	json_close(json, ']');

	json_open(json, "legend", '[');
	vec_foreach (entry, &graph->legend) {
		json_open(json, NULL, '{');
		json_put_span(json, "meaning", entry->meaning);
		add_color(json, "color", entry->swatch);
		json_put_u64(json, "self", entry->self);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void add_names(struct json_writer *json, const struct call_tree *tree,
		      const struct symbol_order *order)
{
	json_open(json, "names", '[');
	for (size_t first = 0; first < order->count; first += NAMES_PER_BLOCK) {
		size_t count = MIN(order->count - first, NAMES_PER_BLOCK);
		struct span names[NAMES_PER_BLOCK];

		for (size_t i = 0; i < count; i++) {
			names[i] = tree->symbols.items[order->sorted[first + i].symbol].name;
			__builtin_prefetch(names[i].data);
		}
		json_open(json, NULL, '"');
		for (size_t i = 0; i < count; i++) {
			json_limit_text_node(json);
			pack_name(json->out, names[i], i ? &names[i - 1] : NULL);
		}
		json_close(json, '"');
	}
	json_close(json, ']');
}

static void add_symbol_colors(struct json_writer *json, const struct flame_graph *graph)
{
	json_open(json, "symbolColors", '"');
	for (size_t i = 0; i < graph->symbol_colors.count; i++)
		add_packed(json, graph->symbol_colors.items[graph->order.sorted[i].symbol]);
	json_close(json, '"');
}

/* The symbol that marks each state, or -1. */
static void add_state_marks(struct json_writer *json, const struct flame_graph *graph)
{
	double marks[BOX_STATE_COUNT] = {-1, -1, -1, -1};

	for (size_t i = 0; i < graph->tree.symbols.count; i++) {
		enum box_state state = state_of_symbol(&graph->tree.symbols.items[i]);

		if (state)
			marks[state] = graph->order.ranks[i];
	}
	json_open(json, "stateMarks", '[');
	for (size_t i = 0; i < BOX_STATE_COUNT; i++)
		add_number(json, NULL, marks[i]);
	json_close(json, ']');
}

/*
 * The symbols that --only managed keeps, or none if there is no managed code. A function that is
 * always inlined is of its caller's kind.
 */
static void add_managed(struct json_writer *json, const struct flame_graph *graph)
{
	const struct call_tree *tree = &graph->tree;
	const struct call_symbol *symbols = tree->symbols.items;
	AUTO(free) bool *is_managed = xcalloc(tree->symbols.count + 1, sizeof(bool));
	bool has_any = false;

	for (size_t i = 0; i < tree->symbols.count; i++) {
		is_managed[i] = symbols[i].kind == FRAME_JIT ||
				symbols[i].kind == FRAME_INTERPRETED ||
				(symbols[i].kind == FRAME_NATIVE && !symbols[i].module.size &&
				 name_is_of_script(symbols[i].name));
		has_any |= is_managed[i];
	}
	for (size_t step = 1; has_any && step < tree->nodes.count; step++) {
		bool reversed = graph->job->reversed;
		const struct call_node *node =
			&tree->nodes.items[reversed ? tree->nodes.count - step : step];
		uint32_t parent = tree->nodes.items[node->parent].symbol;
		uint32_t callee = reversed ? parent : node->symbol;

		if (node->parent && symbols[callee].kind == FRAME_INLINED)
			is_managed[callee] |= is_managed[reversed ? node->symbol : parent];
	}

	json_open(json, "managed", '"');
	for (size_t i = 0; has_any && i < tree->symbols.count; i++) {
		uint32_t symbol = graph->order.sorted[i].symbol;

		add_packed(json, is_managed[symbol] || symbols[symbol].kind == FRAME_GROUP ||
					 symbols[symbol].kind == FRAME_TRUNCATED ||
					 symbols[symbol].kind == FRAME_MARK);
	}
	json_close(json, '"');
}

static void add_places(struct json_writer *json, const struct call_tree *tree,
		       const struct symbol_order *order)
{
	SCOPED(interner_deinit) struct interner paths = {0};

	json_open(json, "places", '"');
	for (size_t i = 0; i < tree->symbols.count; i++) {
		const struct call_symbol *symbol = &tree->symbols.items[i];

		if (!symbol->module.size && !symbol->file.size)
			continue;
		add_packed(json, order->ranks[i]);
		add_packed(json, interner_add(&paths, symbol->module));
		add_packed(json, interner_add(&paths, symbol->file));
		add_packed(json, symbol->line);
	}
	json_close(json, '"');

	json_open(json, "paths", '[');
	vec_foreach (path, &paths.entries)
		json_put_span(json, NULL, *path);
	json_close(json, ']');
}

static void add_nodes(struct json_writer *json, const struct flame_graph *graph)
{
	const struct call_node *nodes = graph->tree.nodes.items;

	json_open(json, "nodes", '"');
	for (size_t id = 1; id < graph->tree.nodes.count; id++) {
		add_packed(json, graph->order.ranks[nodes[id].symbol]);
		add_packed(json, nodes[id - 1].depth + 1 - nodes[id].depth);
		add_packed(json, nodes[id].self[AFTER]);
		if (graph->job->before)
			add_packed(json, nodes[id].self[BEFORE]);
	}
	json_close(json, '"');
}

void flame_add_data(struct buffer *out, const struct flame_graph *graph, struct span title,
		    struct span caption)
{
	struct json_writer json = flame_data_writer(out);

	json_open(&json, NULL, '{');
	json_put_span(&json, "title", title);
	json_put_span(&json, "caption", caption);
	add_settings(&json, graph);
	flame_add_colors(&json, graph);
	add_names(&json, &graph->tree, &graph->order);
	add_symbol_colors(&json, graph);
	if (graph->states)
		add_state_marks(&json, graph);
	add_managed(&json, graph);
	add_places(&json, &graph->tree, &graph->order);
	add_nodes(&json, graph);
	json_close(&json, '}');
}
