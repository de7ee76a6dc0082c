#include "render/flame/data.h"

#include <sys/param.h>

#include "render/caption.h"
#include "render/escape.h"
#include "render/flame/packing.h"

/* XML parsers limit the size of a text node (libxml2 to 10 MB), and a comment ends one. */
enum { TEXT_NODE_SIZE = 1 << 20 };

struct json {
	struct buffer *out;
	size_t node_start;
};

static void limit_text_node(struct json *json)
{
	if (json->out->size - json->node_start > TEXT_NODE_SIZE) {
		buffer_add(json->out, SPAN("<!---->"));
		json->node_start = json->out->size;
	}
}

/* Before each member or item. */
static void separate(struct json *json)
{
	char last = json->out->data[json->out->size - 1];

	if (last != '[' && last != '{' && last != ':')
		buffer_add_char(json->out, ',');
	limit_text_node(json);
}

static void add_text(struct json *json, struct span text)
{
	separate(json);
	buffer_add_char(json->out, '"');
	escape_add(json->out, text, FOR_JSON_IN_XML);
	buffer_add_char(json->out, '"');
}

static void add_count(struct json *json, uint64_t count)
{
	separate(json);
	buffer_add_u64(json->out, count);
}

static void add_packed(struct json *json, uint64_t number)
{
	limit_text_node(json);
	pack_number(json->out, number);
}

/* `opener` is a bracket, a brace, a quote or "". */
static struct json *member(struct json *json, const char *key, const char *opener)
{
	separate(json);
	buffer_printf(json->out, "\"%s\":%s", key, opener);
	return json;
}

static void add_flag(struct json *json, const char *key, bool value)
{
	member(json, key, value ? "true" : "false");
}

static void add_number(struct json *json, const char *key, double value)
{
	buffer_printf(member(json, key, "")->out, "%.15g", value);
}

static void add_color(struct json *json, rgb_color color)
{
	separate(json);
	buffer_printf(json->out, "\"#%06x\"", color);
}

static void add_settings(struct json *json, const struct flame_graph *graph)
{
	const struct render_job *job = graph->job;
	const struct min_width *least = &job->drawing.min_width;

	add_text(member(json, "subtitle", ""), span_of(job->drawing.subtitle));
	add_text(member(json, "unit", ""), span_of(caption_unit(job)));
	add_number(json, "width", job->drawing.width);
	add_number(json, "rowHeight", graph->row_height);
	add_number(json, "minWidth", least->is_percent ? 0 : graph->min_width);
	add_number(json, "minShare", least->is_percent ? least->value / 100 : 0);
	add_number(json, "longestRun", LONGEST_UNFOLDED_RUN);
	add_flag(json, "inverted", job->drawing.inverted);
	add_flag(json, "reversed", job->reversed);
	if (!job->before)
		return;
	member(json, "diff", "{");
	add_flag(json, "scaled", comparison_is_scaled(&job->comparison));
	add_number(json, "afterStep", job->comparison.sample_values[AFTER]);
	add_number(json, "beforeStep", job->comparison.sample_values[BEFORE]);
	add_number(json, "noiseLimit", NOISE_LIMIT);
	add_number(json, "noiseShades", DIFF_NOISE_SHADES);
	buffer_add_char(json->out, '}');
}

static void add_colors(struct json *json, const struct flame_graph *graph)
{
	member(json, "colors", "[");
	vec_foreach (color, &graph->colors)
		add_color(json, *color);
	buffer_add_char(json->out, ']');

	member(json, "legend", "[");
	vec_foreach (entry, &graph->legend) {
		separate(json);
		buffer_add_char(json->out, '{');
		add_text(member(json, "meaning", ""), entry->meaning);
		add_color(member(json, "color", ""), entry->swatch);
		add_count(member(json, "self", ""), entry->self);
		buffer_add_char(json->out, '}');
	}
	buffer_add_char(json->out, ']');
}

static void add_names(struct json *json, const struct call_tree *tree,
		      const struct symbol_order *order)
{
	member(json, "names", "[");
	for (size_t first = 0; first < order->count; first += NAMES_PER_BLOCK) {
		size_t count = MIN(order->count - first, NAMES_PER_BLOCK);
		struct span names[NAMES_PER_BLOCK];

		for (size_t i = 0; i < count; i++) {
			names[i] = tree->symbols.items[order->sorted[first + i].symbol].name;
			__builtin_prefetch(names[i].data);
		}
		separate(json);
		buffer_add_char(json->out, '"');
		for (size_t i = 0; i < count; i++) {
			limit_text_node(json);
			pack_name(json->out, names[i], i ? &names[i - 1] : NULL);
		}
		buffer_add_char(json->out, '"');
	}
	buffer_add_char(json->out, ']');
}

static void add_symbol_colors(struct json *json, const struct flame_graph *graph)
{
	member(json, "symbolColors", "\"");
	for (size_t i = 0; i < graph->symbol_colors.count; i++)
		add_packed(json, graph->symbol_colors.items[graph->order.sorted[i].symbol]);
	buffer_add_char(json->out, '"');
}

static void add_places(struct json *json, const struct call_tree *tree,
		       const struct symbol_order *order)
{
	SCOPED(interner_deinit) struct interner paths = {0};

	member(json, "places", "\"");
	for (size_t i = 0; i < tree->symbols.count; i++) {
		const struct call_symbol *symbol = &tree->symbols.items[i];

		if (!symbol->module.size && !symbol->file.size)
			continue;
		add_packed(json, order->ranks[i]);
		add_packed(json, interner_add(&paths, symbol->module));
		add_packed(json, interner_add(&paths, symbol->file));
		add_packed(json, symbol->line);
	}
	buffer_add_char(json->out, '"');

	member(json, "paths", "[");
	vec_foreach (path, &paths.entries)
		add_text(json, *path);
	buffer_add_char(json->out, ']');
}

static void add_nodes(struct json *json, const struct flame_graph *graph)
{
	const struct call_node *nodes = graph->tree.nodes.items;

	member(json, "nodes", "\"");
	for (size_t id = 1; id < graph->tree.nodes.count; id++) {
		add_packed(json, graph->order.ranks[nodes[id].symbol]);
		add_packed(json, nodes[id - 1].depth + 1 - nodes[id].depth);
		add_packed(json, nodes[id].self[AFTER]);
		if (graph->job->before)
			add_packed(json, nodes[id].self[BEFORE]);
	}
	buffer_add_char(json->out, '"');
}

void flame_add_data(struct buffer *out, const struct flame_graph *graph, struct span title,
		    struct span caption)
{
	struct json json = {out, out->size};

	buffer_add_char(out, '{');
	add_text(member(&json, "title", ""), title);
	add_text(member(&json, "caption", ""), caption);
	add_settings(&json, graph);
	add_colors(&json, graph);
	add_names(&json, &graph->tree, &graph->order);
	add_symbol_colors(&json, graph);
	add_places(&json, &graph->tree, &graph->order);
	add_nodes(&json, graph);
	buffer_add_char(out, '}');
}
