#include "render/heat/page.h"

#include "base/clock.h"
#include "base/embed.h"
#include "profile/times.h"
#include "render/caption.h"
#include "render/escape.h"
#include "render/flame/assets.h"
#include "render/flame/data.h"
#include "render/flame/packing.h"
#include "render/heat/grid.h"

EMBED(samples_js, "render/heat/samples.js")
EMBED(plot_js, "render/heat/plot.js")
EMBED(heat_js, "render/heat/heat.js")
EMBED(heat_css, "render/heat/heat.css")

void heat_add_script(struct buffer *out)
{
	const struct span parts[] = {samples_js(), plot_js(), heat_js()};

	flame_add_script_with(out, parts, ARRAY_SIZE(parts));
}

void heat_add_style(struct buffer *out)
{
	flame_add_style(out);
	buffer_add(out, heat_css());
}

static void add_cells(struct json_writer *json, const struct heat_grid *grid)
{
	struct heat_entry last = {0};

	json_open(json, "sources", '"');
	vec_foreach (source, &grid->sources) {
		pack_number(json->out, source->node);
		pack_number(json->out, source->lane);
	}
	json_close(json, '"');

	/* samples.js says how to read these. Most are a single sample, which takes one number. */
	json_put_u64(json, "entryCount", grid->entries.count);
	json_open(json, "entries", '"');
	vec_foreach (entry, &grid->entries) {
		bool moves = entry->cell != last.cell,
		     is_heavy = entry->value > 1 || entry->more_cells;

		pack_number(json->out, (uint64_t)(entry->source - (moves ? 0 : last.source)) * 4 +
					       (is_heavy ? 2 : 0) + moves);
		if (moves)
			pack_number(json->out, entry->cell - last.cell);
		if (is_heavy) {
			pack_number(json->out, entry->value);
			pack_number(json->out, entry->more_cells);
		}
		last = *entry;
	}
	json_close(json, '"');
}

static void add_data(struct buffer *out, const struct flame_graph *graph)
{
	const struct profile *profile = graph->job->profile;
	struct json_writer json = flame_data_writer(out);
	SCOPED(heat_grid_deinit) struct heat_grid grid;
	SCOPED(flame_graph_deinit) struct flame_graph changes = {graph->job};

	heat_grid_init(&grid, profile, &graph->tree);
	json_open(&json, NULL, '{');
	json_put_u64(&json, "startMs", profile->start_ns / NS_PER_MS);
	json_put_u64(&json, "cellMs", grid.cell_ms);
	json_put_u64(&json, "rows", grid.rows);
	json_put_u64(&json, "cellCount", grid.cell_count);
	json_put_u64(&json, "untimed", profile_untimed(profile));
	json_open(&json, "lanes", '[');
	vec_foreach (name, &grid.lanes.entries)
		json_put_span(&json, NULL, *name);
	json_close(&json, ']');
	add_cells(&json, &grid);

	json_open(&json, "diff", '{');
	json_put_real(&json, "step", profile_value_per_sample(profile));
	json_put_real(&json, "noiseLimit", NOISE_LIMIT);
	json_put_u64(&json, "noiseShades", DIFF_NOISE_SHADES);
	flame_graph_paint_changes(&changes);
	flame_add_colors(&json, &changes);
	json_close(&json, '}');
	json_close(&json, '}');
}

static void add_head(struct buffer *out, struct span title, const char *theme)
{
	buffer_printf(
		out,
		"<!doctype html>\n<html lang=\"en\" class=\"fa-heat-page fa-%s\">\n<meta charset=\"utf-8\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<link rel=\"icon\" href=\"data:,\">\n<title>",
		theme);
	escape_add(out, title, FOR_XML);
	buffer_add(out, SPAN("</title>\n<style>"));
	heat_add_style(out);
	buffer_add(out, SPAN("</style>\n"));
}

struct error *heat_page_write(const struct render_job *job, FILE *out)
{
	struct error *err = profile_check_times(job->profile);

	if (err)
		return error_wrap(err, "cannot draw a heat map");

	struct render_job heat_job = *job;
	struct span title = span_of(job->drawing.title ?: "Heat map");
	const char *theme = theme_colors(job->drawing.theme)->name;
	SCOPED(flame_graph_deinit) struct flame_graph graph;
	SCOPED(buffer_deinit) struct buffer caption = {0};
	SCOPED(buffer_deinit) struct buffer page = {0};

	heat_job.lists_samples = true;
	heat_job.drawing.no_script = false;
	flame_graph_init(&graph, &heat_job);
	symbol_order_wait(&graph.order);
	caption_add(job, &caption);

	add_head(&page, title, theme);
	buffer_printf(&page,
		      "<div class=\"fa-heat flameagent fa-%s\">\n<div class=\"fa-data\" hidden>",
		      theme);
	flame_add_data(&page, &graph, title, buffer_span(&caption));
	buffer_add(&page, SPAN("</div>\n<div class=\"fa-times\" hidden>"));
	add_data(&page, &graph);
	buffer_printf(&page,
		      "</div>\n<svg class=\"flameagent fa-%s\" font-size=\"%g\" font-family=\"",
		      theme, graph.font_size);
	escape_add(&page, span_of(job->drawing.font_type ?: FLAME_DEFAULT_FONTS), FOR_XML);
	buffer_add(
		&page,
		SPAN("\"></svg>\n</div>\n<noscript>A heat map needs JavaScript.</noscript>\n<script>"));
	heat_add_script(&page);
	buffer_add(&page, SPAN("</script>\n</html>\n"));
	fwrite(page.data, 1, page.size, out);
	return NULL;
}
