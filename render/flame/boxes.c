#include "render/flame/boxes.h"

#include <math.h>

#include "base/quantity.h"
#include "render/caption.h"
#include "render/escape.h"
#include "render/label.h"

enum {
	/* Elements are what makes a picture slow to open. Past these, the thinnest share paths. */
	ELEMENT_BUDGET = 3000,
	ALWAYS_AN_ELEMENT = 20, /* pixels */
	LABEL_PADDING = 4,
	LONGEST_TOOLTIP = 2000, /* bytes of a name */
};

#define THINNEST_SLIVER 0.5
#define BOX_GAP 0.6

struct painter {
	struct buffer *out;
	const struct flame_graph *graph;
	unsigned top;
	struct buffer text;
};

/* To two decimals. printf() would take most of the time of a graph. */
static void add_pixels(struct buffer *out, const char *lead, double pixels)
{
	uint64_t hundredths = (uint64_t)(pixels * 100 + 0.5);

	buffer_add(out, span_of(lead));
	buffer_add_u64(out, hundredths / 100);
	if (hundredths % 100) {
		buffer_add_char(out, '.');
		buffer_add_char(out, (char)('0' + hundredths / 10 % 10));
	}
	if (hundredths % 10)
		buffer_add_char(out, (char)('0' + hundredths % 10));
}

static unsigned row_top(const struct painter *painter, uint32_t row)
{
	const struct flame_graph *graph = painter->graph;

	return painter->top + (graph->job->drawing.inverted ? row : graph->row_count - 1 - row) *
				      graph->row_height;
}

static struct span name_of(const struct flame_graph *graph, const struct flame_box *box)
{
	return box->node ? call_tree_symbol(&graph->tree, box->node)->name : SPAN("all");
}

static void add_figures(struct buffer *out, const struct flame_graph *graph, uint32_t id)
{
	const struct render_job *job = graph->job;
	const uint64_t *values = graph->tree.nodes.items[id].total;
	const struct comparison *comparison = &job->comparison;

	buffer_add(out, SPAN(" ("));
	if (job->before)
		buffer_printf(out, "before %s, %.2f%%; after ", format_count(values[BEFORE]).text,
			      percent_of(values[BEFORE], comparison_whole(comparison, BEFORE)));
	buffer_printf(out, "%s %s, %.2f%%", format_count(values[AFTER]).text, caption_unit(job),
		      percent_of(values[AFTER], comparison_whole(comparison, AFTER)));
	if (job->before) {
		double points = comparison_points(comparison, values);

		buffer_printf(out, "; %+.2f points", points);
		if (!values[AFTER] || !values[BEFORE])
			buffer_add(out, values[AFTER] ? SPAN(", new") : SPAN(", vanished"));
		if (points != 0 &&
		    !comparison_is_beyond_noise(comparison, values,
						spread_of_node(&job->spread, &graph->tree, id)))
			buffer_add(out, SPAN(", within noise"));
	}
	buffer_add_char(out, ')');
}

static void add_tooltip(struct painter *painter, const struct flame_box *box, struct span repeats)
{
	const struct flame_graph *graph = painter->graph;
	struct buffer *text = &painter->text;
	struct span name = name_of(graph, box);

	text->size = 0;
	if (name.size > LONGEST_TOOLTIP)
		label_add_cut(text, (struct font){1}, name, LONGEST_TOOLTIP / 2.0);
	else
		buffer_add(text, name);
	buffer_add(text, repeats);
	add_figures(text, graph, box->node);
	buffer_add(painter->out, SPAN("<title>"));
	escape_add(painter->out, buffer_span(text), FOR_XML);
	buffer_add(painter->out, SPAN("</title>"));
}

static void add_label(struct painter *painter, const struct flame_box *box, struct span repeats)
{
	const struct flame_graph *graph = painter->graph;
	struct font font = {graph->font_size, graph->job->drawing.font_type != NULL};
	struct buffer *text = &painter->text;

	text->size = 0;
	if (graph->row_height >= font.size)
		label_add_name(text, font, name_of(graph, box),
			       box->width - 1.5 * LABEL_PADDING - label_width(font, repeats));
	if (!text->size)
		return;
	buffer_add(text, repeats);
	add_pixels(painter->out, "<text x=\"", FLAME_MARGIN + box->x + LABEL_PADDING);
	add_pixels(painter->out, "\" y=\"",
		   row_top(painter, box->row) +
			   round((graph->row_height - 1) / 2.0 + 0.33 * font.size));
	buffer_add(painter->out, SPAN("\">"));
	escape_add(painter->out, buffer_span(text), FOR_XML);
	buffer_add(painter->out, SPAN("</text>"));
}

static void add_element(struct painter *painter, const struct flame_box *box)
{
	struct buffer *out = painter->out;
	char repeats[sizeof(" ×4294967295")] = "";

	if (box->repeats > 1)
		snprintf(repeats, sizeof(repeats), " ×%u", box->repeats);
	buffer_add(out, SPAN("<g>"));
	add_tooltip(painter, box, span_of(repeats));
	add_pixels(out, "<rect x=\"", FLAME_MARGIN + box->x);
	add_pixels(out, "\" y=\"", row_top(painter, box->row));
	add_pixels(out, "\" width=\"", box->width - fmin(BOX_GAP, box->width / 5));
	add_pixels(out, "\" height=\"", painter->graph->row_height - 1);
	buffer_printf(out, "\" rx=\"2\" fill=\"#%06x\"/>",
		      painter->graph->colors.items[box->color]);
	add_label(painter, box, span_of(repeats));
	buffer_add(out, SPAN("</g>\n"));
}

static int compare_widest_first(const void *a, const void *b)
{
	return COMPARE(*(const double *)b, *(const double *)a);
}

/* Boxes no wider than this get no element of their own. */
static double sliver_limit(const struct flame_graph *graph)
{
	SCOPED(vec_deinit) VEC(double) widths = {0};

	if (graph->boxes.count <= ELEMENT_BUDGET || graph->job->drawing.min_width.given)
		return -1;
	vec_foreach (box, &graph->boxes)
		if (box->width > THINNEST_SLIVER)
			vec_push(&widths, box->width);
	if (widths.count <= ELEMENT_BUDGET)
		return THINNEST_SLIVER;
	vec_sort(&widths, compare_widest_first);
	return fmin(widths.items[ELEMENT_BUDGET], ALWAYS_AN_ELEMENT);
}

/* Each is a stroke as thick as a row, in the path of its colour. */
static void add_slivers(const struct painter *painter, double limit)
{
	const struct flame_graph *graph = painter->graph;
	AUTO(free) struct buffer *paths = xcalloc(graph->colors.count, sizeof(*paths));
	AUTO(free) double *painted_to = xcalloc(graph->row_count + 1, sizeof(*painted_to));
	unsigned height = graph->row_height - 1;

	vec_foreach (box, &graph->boxes) {
		if (box->width > limit || box->x + box->width <= painted_to[box->row])
			continue;

		double width = fmax(box->width - fmin(BOX_GAP, box->width / 5), THINNEST_SLIVER);
		add_pixels(&paths[box->color], "M", FLAME_MARGIN + box->x);
		add_pixels(&paths[box->color], " ", row_top(painter, box->row) + height / 2.0);
		add_pixels(&paths[box->color], "h", width);
		painted_to[box->row] = box->x + width;
	}
	for (size_t i = 0; i < graph->colors.count; i++) {
		if (paths[i].size)
			buffer_printf(painter->out,
				      "<path stroke=\"#%06x\" stroke-width=\"%u\" d=\"%s\"/>\n",
				      graph->colors.items[i], height, buffer_text(&paths[i]));
		buffer_deinit(&paths[i]);
	}
}

void flame_add_boxes(struct buffer *out, const struct flame_graph *graph, unsigned top)
{
	struct painter painter = {out, graph, top};
	double limit = sliver_limit(graph);

	vec_foreach (box, &graph->boxes)
		if (box->width > limit)
			add_element(&painter, box);
	add_slivers(&painter, limit);
	buffer_deinit(&painter.text);
}
