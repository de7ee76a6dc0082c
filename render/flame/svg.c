#include "render/flame/svg.h"

#include "render/caption.h"
#include "render/escape.h"
#include "render/flame/assets.h"
#include "render/flame/boxes.h"
#include "render/flame/data.h"
#include "render/label.h"

enum {
	TITLE_SIZE = 16,
	NOTE_SIZE = 12,
	LINE_HEIGHT = 19,
	MAX_NOTE_LINES = 8,
	SWATCH_SIZE = 10,
	SWATCH_GAP = 5,
	LEGEND_GAP = 14,
};

/* It is written from the top down. Colours are attributes, for programs that know no CSS. */
struct page {
	const struct flame_graph *graph;
	const struct theme_colors *theme;
	struct buffer body;
	unsigned y;
};

static void page_deinit(struct page *page)
{
	buffer_deinit(&page->body);
}

static struct font font_of(const struct page *page, double size)
{
	return (struct font){size, page->graph->job->drawing.font_type != NULL};
}

static double room_of(const struct page *page)
{
	return page->graph->width - 2 * FLAME_MARGIN;
}

static void add_note_at(struct page *page, double x, struct span text)
{
	SCOPED(buffer_deinit) struct buffer cut = {0};

	label_add_cut(&cut, font_of(page, NOTE_SIZE), text, room_of(page) - x);
	buffer_printf(&page->body,
		      "<text class=\"fa-note\" x=\"%.0f\" y=\"%u\" font-size=\"%d\" fill=\"%s\">",
		      FLAME_MARGIN + x, page->y, NOTE_SIZE, page->theme->muted);
	escape_add(&page->body, buffer_span(&cut), FOR_XML);
	buffer_add(&page->body, SPAN("</text>\n"));
}

/* Wraps between words. */
static void add_note(struct page *page, struct span text)
{
	struct font font = font_of(page, NOTE_SIZE);

	for (unsigned lines = 1; text.size; lines++) {
		struct span line = span_cut(&text, ' ');
		double width = label_width(font, line);

		while (text.size) {
			struct span rest = text;
			struct span word = span_cut(&rest, ' ');

			width += label_width(font, SPAN(" ")) + label_width(font, word);
			if (width > room_of(page) && lines < MAX_NOTE_LINES)
				break;
			line.size += 1 + word.size;
			text = rest;
		}
		page->y += LINE_HEIGHT;
		add_note_at(page, 0, line);
	}
}

static void add_title(struct page *page, struct span title)
{
	SCOPED(buffer_deinit) struct buffer cut = {0};
	const double boldness = 1.12;

	page->y += FLAME_MARGIN + TITLE_SIZE;
	label_add_cut(&cut, font_of(page, TITLE_SIZE * boldness), title, room_of(page));
	buffer_printf(&page->body,
		      "<text class=\"fa-heading\" x=\"%d\" y=\"%u\" font-size=\"%d\" "
		      "font-weight=\"600\" fill=\"%s\">",
		      FLAME_MARGIN, page->y, TITLE_SIZE, page->theme->strong);
	escape_add(&page->body, buffer_span(&cut), FOR_XML);
	buffer_add(&page->body, SPAN("</text>\n"));
}

static void add_legend(struct page *page)
{
	const struct flame_graph *graph = page->graph;
	double x = room_of(page);

	vec_foreach (entry, &graph->legend) {
		SCOPED(buffer_deinit) struct buffer text = {0};

		buffer_add(&text, entry->meaning);
		if (entry->self)
			buffer_printf(&text, " %.1f%%",
				      percent_of(entry->self, graph->job->profile->total));

		double width = SWATCH_SIZE + SWATCH_GAP +
			       label_width(font_of(page, NOTE_SIZE), buffer_span(&text));
		if (x + width > room_of(page)) {
			x = 0;
			page->y += LINE_HEIGHT;
		}
		buffer_printf(&page->body,
			      "<circle cx=\"%.0f\" cy=\"%u\" r=\"%d\" fill=\"#%06x\" "
			      "stroke=\"#888\" stroke-opacity=\".35\"/>",
			      FLAME_MARGIN + x + SWATCH_SIZE / 2.0, page->y - NOTE_SIZE / 3,
			      SWATCH_SIZE / 2, entry->swatch);
		add_note_at(page, x + SWATCH_SIZE + SWATCH_GAP, buffer_span(&text));
		x += width + LEGEND_GAP;
	}
}

static void add_still_picture(struct page *page, struct span title, struct span caption)
{
	const struct flame_graph *graph = page->graph;

	buffer_printf(
		&page->body,
		"<g class=\"fa-still\">\n"
		"<rect class=\"fa-background\" width=\"100%%\" height=\"100%%\" fill=\"%s\"/>\n",
		page->theme->background);
	add_title(page, title);
	add_note(page, span_of(graph->job->drawing.subtitle));
	add_note(page, caption);
	if (graph->is_cut)
		add_note(page, SPAN("The deepest rows do not fit in a still picture. Open it in a "
				    "browser, or use --fold-recursion or --root-at."));
	if (!graph->boxes.count)
		add_note(page, SPAN("No samples."));
	page->y += FLAME_MARGIN;
	buffer_add(&page->body, SPAN("<g class=\"fa-boxes\" fill=\"" BOX_TEXT_COLOR "\">\n"));
	flame_add_boxes(&page->body, graph, page->y);
	buffer_add(&page->body, SPAN("</g>\n"));
	page->y += graph->row_count * graph->row_height;
	add_legend(page);
	buffer_add(&page->body, SPAN("</g>\n"));
	page->y += FLAME_MARGIN;
}

static void add_opening(struct buffer *out, const struct page *page, struct span title)
{
	const struct flame_graph *graph = page->graph;
	const struct drawing *drawing = &graph->job->drawing;

	buffer_printf(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flameagent fa-%s%s\" "
		"width=\"%u\" height=\"%u\" viewBox=\"0 0 %u %u\" font-size=\"%g\" font-family=\"",
		page->theme->name, graph->job->before ? " fa-diff" : "", graph->width, page->y,
		graph->width, page->y, graph->font_size);
	escape_add(out, span_of(drawing->font_type ? drawing->font_type : FLAME_DEFAULT_FONTS),
		   FOR_XML);
	buffer_add(out, SPAN("\">\n<title>"));
	escape_add(out, title, FOR_XML);
	buffer_add(out, SPAN("</title>\n<style>"));
	if (drawing->no_script)
		flame_add_still_style(out);
	else
		flame_add_style(out);
	buffer_add(out, SPAN("</style>\n"));
}

static const char *default_title(const struct render_job *job)
{
	if (job->before)
		return "Differential flame graph";
	return job->drawing.inverted ? "Icicle graph" : "Flame graph";
}

struct error *flame_write(const struct render_job *job, FILE *out)
{
	struct span title = span_of(job->drawing.title ? job->drawing.title : default_title(job));
	SCOPED(flame_graph_deinit) struct flame_graph graph;
	SCOPED(page_deinit) struct page page = {&graph, theme_colors(job->drawing.theme)};
	SCOPED(buffer_deinit) struct buffer caption = {0};
	SCOPED(buffer_deinit) struct buffer head = {0};

	flame_graph_init(&graph, job);
	caption_add(job, &caption);
	add_still_picture(&page, title, buffer_span(&caption));
	add_opening(&head, &page, title);

	/* The data comes first, so that a browser does not paint the picture while it reads that.
	 */
	if (!job->drawing.no_script && graph.boxes.count) {
		symbol_order_wait(&graph.order);
		buffer_add(&head, SPAN("<metadata class=\"fa-data\">"));
		flame_add_data(&head, &graph, title, buffer_span(&caption));
		buffer_add(&head, SPAN("</metadata>\n"));
		buffer_add(&page.body, SPAN("<script><![CDATA["));
		flame_add_script(&page.body);
		buffer_add(&page.body, SPAN("]]></script>\n"));
	}
	buffer_add(&page.body, SPAN("</svg>\n"));
	fwrite(head.data, 1, head.size, out);
	fwrite(page.body.data, 1, page.body.size, out);
	return NULL;
}
