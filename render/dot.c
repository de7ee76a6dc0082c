#include "render/dot.h"

#include <ctype.h>
#include <math.h>

#include "base/quantity.h"
#include "profile/frame_name.h"
#include "profile/tree/functions.h"
#include "render/caption.h"
#include "render/escape.h"
#include "render/label.h"
#include "render/theme.h"

#define DEFAULT_NODE_DROP 1.0
#define DEFAULT_EDGE_DROP 0.2

/* Widths of text, in units of the font's size. */
enum { WIDEST_NAME = 26, WIDEST_TOOLTIP = 600, WIDEST_LEGEND = 90 };

enum { LONGEST_FONT_NAME = 200 };
enum { COLD_COLOR = 0xf4f1ec, HOT_COLOR = 0xf4764f };

struct call_graph {
	const struct render_job *job;
	struct function_table table;
	VEC(const struct function *) functions; /* those kept, heaviest first */
	call_vec calls;				/* likewise; they refer to places in `functions` */
	double node_drop, edge_drop;
	size_t light_functions, excess_functions;
	size_t light_calls, excess_calls;
};

static void call_graph_deinit(struct call_graph *graph)
{
	function_table_deinit(&graph->table);
	vec_deinit(&graph->functions);
	vec_deinit(&graph->calls);
}

static double share(const struct call_graph *graph, uint64_t value)
{
	return percent_of(value, graph->job->profile->total);
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = *(const struct function *const *)left;
	const struct function *b = *(const struct function *const *)right;
	int order = COMPARE(b->total[AFTER], a->total[AFTER]);

	if (!order)
		order = span_compare(a->name, b->name);
	return order ? order : COMPARE(a->kind, b->kind);
}

/* When there are too many, a long chain of mere callers must not crowd out where time is spent. */
static int compare_importance(const void *left, const void *right)
{
	const struct function *a = *(const struct function *const *)left;
	const struct function *b = *(const struct function *const *)right;
	int order = COMPARE(!a->self[AFTER], !b->self[AFTER]);

	return order ? order : compare_functions(left, right);
}

static int compare_calls(const void *left, const void *right)
{
	const struct call *a = left;
	const struct call *b = right;

	if (a->value != b->value)
		return COMPARE(b->value, a->value);
	return COMPARE(idmap_pair(a->caller, a->callee), idmap_pair(b->caller, b->callee));
}

static void choose_functions(struct call_graph *graph, size_t limit)
{
	vec_foreach (function, &graph->table.functions)
		if (share(graph, function->total[AFTER]) >= graph->node_drop)
			vec_push(&graph->functions, function);
	graph->light_functions = graph->table.functions.count - graph->functions.count;
	if (limit && graph->functions.count > limit) {
		vec_sort(&graph->functions, compare_importance);
		graph->excess_functions = graph->functions.count - limit;
		graph->functions.count = limit;
	}
	vec_sort(&graph->functions, compare_functions);
}

static void choose_calls(struct call_graph *graph, size_t limit)
{
	AUTO(free) bool *kept = xcalloc(graph->table.functions.count + 1, sizeof(*kept));
	AUTO(free) uint32_t *places = xcalloc(graph->table.functions.count + 1, sizeof(*places));
	call_vec *calls = &graph->calls;

	for (uint32_t place = 0; place < graph->functions.count; place++) {
		ptrdiff_t number = graph->functions.items[place] - graph->table.functions.items;

		kept[number] = true;
		places[number] = place;
	}
	function_table_calls(&graph->table, kept, calls);
	vec_foreach (call, calls) {
		call->caller = places[call->caller];
		call->callee = places[call->callee];
	}
	vec_sort(calls, compare_calls);
	for (; calls->count && share(graph, vec_last(calls).value) < graph->edge_drop;
	     calls->count--)
		graph->light_calls++;
	if (limit && calls->count > limit) {
		graph->excess_calls = calls->count - limit;
		calls->count = limit;
	}
}

static void add_cut(struct buffer *out, struct span text, double width)
{
	SCOPED(buffer_deinit) struct buffer cut = {0};

	label_add_cut(&cut, (struct font){1}, text, width);
	escape_add(out, buffer_span(&cut), FOR_DOT);
}

static void add_legend_line(struct buffer *out, struct span text)
{
	add_cut(out, text, WIDEST_LEGEND);
	if (text.size)
		buffer_add(out, SPAN("\\l"));
}

static void add_legend(struct buffer *out, const struct call_graph *graph)
{
	const struct drawing *drawing = &graph->job->drawing;
	SCOPED(buffer_deinit) struct buffer caption = {0};

	caption_add(graph->job, &caption);
	add_legend_line(out, span_of(drawing->title));
	add_legend_line(out, span_of(drawing->subtitle));
	add_legend_line(out, buffer_span(&caption));
	buffer_printf(out, "Dropped %s function%s below %g%% and %s call%s below %g%%\\l",
		      format_count(graph->light_functions).text, plural(graph->light_functions),
		      graph->node_drop, format_count(graph->light_calls).text,
		      plural(graph->light_calls), graph->edge_drop);
	if (graph->excess_functions || graph->excess_calls)
		buffer_printf(out,
			      "Dropped %s more functions and %s more calls to fit the layout\\l",
			      format_count(graph->excess_functions).text,
			      format_count(graph->excess_calls).text);
	buffer_add(out, SPAN("Redder is more self time. A dashed call passes through dropped "
			     "functions\\l \\l"));
}

/* graphviz copies it into its SVG unescaped. */
static void add_font_name(struct buffer *out, const char *name)
{
	for (const char *at = name; *at && at - name < LONGEST_FONT_NAME; at++)
		if (isalnum((unsigned char)*at) || strchr(" ,-_.", *at))
			buffer_add_char(out, *at);
}

static void add_opening(struct buffer *out, const struct call_graph *graph)
{
	const struct drawing *drawing = &graph->job->drawing;
	const struct theme_colors *theme = theme_colors(drawing->theme);
	const char *const kinds[] = {"graph", "node", "edge"};

	buffer_add(out, SPAN("digraph \"Call graph\" {\n"));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		buffer_printf(out, "\t%s [fontname=\"", kinds[i]);
		add_font_name(out, drawing->font_type ? drawing->font_type : "sans-serif");
		buffer_add(out, SPAN("\"]\n"));
	}
	buffer_printf(out,
		      "\tgraph [bgcolor=\"%s\" fontcolor=\"%s\" fontsize=12 pad=0.2 ranksep=0.3 "
		      "nodesep=0.25 labelloc=t labeljust=l label=\"",
		      theme->background, theme->strong);
	add_legend(out, graph);
	buffer_printf(out,
		      "\"]\n\tnode [shape=box style=\"filled,rounded\" color=\"#b9b2a8\" "
		      "fontcolor=\"" BOX_TEXT_COLOR "\" margin=\"0.14,0.07\"]\n"
		      "\tedge [color=\"#8a94a2\" fontcolor=\"%s\" fontsize=10 arrowsize=0.7]\n",
		      theme->muted);
}

/* A place in the source gets a line of its own, which keeps the graph narrow. */
static void add_name(struct buffer *out, const struct function *function, bool annotate)
{
	SCOPED(buffer_deinit) struct buffer line = {0};
	struct span name = function->name;
	const char *space = memrchr(name.data, ' ', name.size);
	struct span place = space ? span_skip(name, (size_t)(space + 1 - name.data)) : SPAN("");
	bool has_place = (span_contains(place, SPAN(":")) || span_contains(place, SPAN("."))) &&
			 !span_contains(place, SPAN("::"));

	name.size -= has_place ? place.size + 1 : 0;
	label_add_name(&line, (struct font){1}, name, WIDEST_NAME);
	if (annotate && function->kind == FRAME_KERNEL)
		buffer_add(&line, frame_annotation(function->kind));
	escape_add(out, buffer_span(&line), FOR_DOT);
	if (!has_place)
		return;
	if (span_drop_prefix(&place, SPAN("(")))
		span_drop_suffix(&place, SPAN(")"));
	buffer_add(out, SPAN("\n"));
	add_cut(out, span_basename(place), WIDEST_NAME);
}

static void add_node(struct buffer *out, const struct call_graph *graph, size_t place,
		     uint64_t most_self)
{
	const struct function *function = graph->functions.items[place];
	double heat = sqrt((double)function->self[AFTER] / (double)most_self);

	buffer_printf(out, "\tn%zu [label=\"", place);
	add_name(out, function, graph->job->annotate);
	buffer_printf(out,
		      "\\n%.2f%% total, %.2f%% self\" fillcolor=\"#%06x\" fontsize=%.0f tooltip=\"",
		      share(graph, function->total[AFTER]), share(graph, function->self[AFTER]),
		      color_mix(COLD_COLOR, HOT_COLOR, heat), 10 + 6 * heat);
	add_cut(out, function->name, WIDEST_TOOLTIP);
	buffer_printf(out, " (%s total, %s self)\"]\n", format_count(function->total[AFTER]).text,
		      format_count(function->self[AFTER]).text);
}

static void add_edge(struct buffer *out, const struct call_graph *graph, const struct call *call)
{
	double percent = share(graph, call->value);

	buffer_printf(out,
		      "\tn%u -> n%u [label=\"  %.2f%%\" penwidth=%.2f weight=%.0f%s tooltip=\"%s ",
		      call->caller, call->callee, percent, 0.6 + 0.45 * sqrt(percent), 1 + percent,
		      call->is_direct ? "" : " style=dashed", format_count(call->value).text);
	add_cut(out, span_of(caption_unit(graph->job)), WIDEST_NAME);
	buffer_add(out, SPAN("\"]\n"));
}

void dot_add(struct buffer *out, const struct render_job *job, struct dot_limits limits)
{
	const struct drawing *drawing = &job->drawing;
	SCOPED(call_graph_deinit)
	struct call_graph graph = {
		.job = job,
		.node_drop =
			drawing->node_drop.given ? drawing->node_drop.value : DEFAULT_NODE_DROP,
		.edge_drop =
			drawing->edge_drop.given ? drawing->edge_drop.value : DEFAULT_EDGE_DROP,
	};
	uint64_t most_self = 1;

	function_table_init(&graph.table, job->profile, NULL, job->lines);
	choose_functions(&graph, limits.functions);
	choose_calls(&graph, limits.calls);
	vec_foreach (function, &graph.functions)
		if ((*function)->self[AFTER] > most_self)
			most_self = (*function)->self[AFTER];

	add_opening(out, &graph);
	for (size_t place = 0; place < graph.functions.count; place++)
		add_node(out, &graph, place, most_self);
	vec_foreach (call, &graph.calls)
		add_edge(out, &graph, call);
	buffer_add(out, SPAN("}\n"));
}

struct error *dot_write(const struct render_job *job, FILE *out)
{
	SCOPED(buffer_deinit) struct buffer text = {0};

	dot_add(&text, job, (struct dot_limits){0});
	fwrite(text.data, 1, text.size, out);
	return NULL;
}
