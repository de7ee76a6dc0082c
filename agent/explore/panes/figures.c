#include "agent/explore/panes/figures.h"

#include <math.h>

#include "agent/explore/panes/list.h"
#include "render/caption.h"

/* As in perf. */
#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5

enum { FEWEST_NAME_COLUMNS = 24 };

static bool is_on_cursor(const struct pen *pen)
{
	struct style selected = style_of(ROLE_SELECTED);

	return pen->style.pair == selected.pair && pen->style.attributes == selected.attributes;
}

struct formatted format_amount(const struct render_job *job, uint64_t value)
{
	return caption_as_duration(job, value, &(uint64_t){0}) ? top_format_value(job, value)
							       : format_count(value);
}

void draw_tinted(struct pen *pen, enum role role, struct span text)
{
	if (is_on_cursor(pen))
		pen_text(pen, text);
	else
		pen_text_as(pen, role, text);
}

void draw_share(struct pen *pen, uint64_t value, uint64_t whole)
{
	double share = percent_of(value, whole);
	AUTO(free) char *text = xasprintf("%7.2f%% ", share);

	draw_tinted(pen,
		    share >= HOT_PERCENT    ? ROLE_HOT
		    : share >= WARM_PERCENT ? ROLE_WARM
		    : value		    ? ROLE_PLAIN
					    : ROLE_FAINT,
		    span_of(text));
}

static bool is_noise(const struct comparison *comparison, const uint64_t *values, double dispersion)
{
	return comparison_points(comparison, values) != 0 &&
	       !comparison_is_beyond_noise(comparison, values, dispersion);
}

void draw_figure(struct pen *pen, const struct render_job *job, const uint64_t values[SIDE_COUNT],
		 double dispersion)
{
	if (!job->before) {
		draw_share(pen, values[AFTER], comparison_whole(&job->comparison, AFTER));
		return;
	}

	double points = comparison_points(&job->comparison, values);
	bool is_faint = is_noise(&job->comparison, values, dispersion);
	AUTO(free) char *text = xasprintf("%+8.2f%c", points, is_faint ? '~' : ' ');
	draw_tinted(pen,
		    is_faint || points == 0		  ? ROLE_FAINT
		    : (points > 0) != job->drawing.negate ? ROLE_HOT
							  : ROLE_SHRANK,
		    span_of(text));
}

void draw_bar(struct pen pen, double part)
{
	struct pen bar = pen_take(&pen, (int)lround(fmin(part, 1) * pen_room(&pen)));

	if (!is_on_cursor(&bar))
		bar.style = style_of(ROLE_FAINT);
	pen_fill(&bar, "━");
}

void draw_function(struct pen *pen, const struct session *session, struct span name,
		   enum frame_kind kind)
{
	struct span mark = kind == FRAME_KERNEL ? SPAN(" [k]") : SPAN("");
	struct paint paint =
		palette_paint(palette_named("kind"), &(struct call_symbol){name, .kind = kind});

	if (style_color_count()) {
		struct pen swatch = pen_take(pen, 1);

		swatch.style = style_on(paint.swatch);
		pen_fill(&swatch, " ");
		pen_take(pen, 1);
	}

	struct pen label = *pen;
	pen_take_right(&label, (int)mark.size);
	if (session_finds(session, name))
		label.style = style_of(ROLE_MATCH);
	pen_name(&label, name);
	pen->x = label.x;
	draw_tinted(pen, ROLE_FAINT, mark);
}

static void draw_origin(struct pen *status, const struct call_symbol *symbol)
{
	struct span parts[] = {
		palette_paint(palette_named("kind"), symbol).meaning,
		span_basename(symbol->module),
		span_contains(symbol->name, span_basename(symbol->file))
			? SPAN("")
			: span_basename(symbol->file),
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i].size && !span_equal(parts[i], SPAN("native")) &&
		    text_columns(parts[i]) + 3 <= pen_room(status))
			pen_printf(status, " · %.*s", SPAN_ARG(parts[i]));
}

void draw_status(struct pen *status, const struct render_job *job, const uint64_t total[SIDE_COUNT],
		 const uint64_t *self, double dispersion, const struct call_symbol *symbol)
{
	const struct comparison *comparison = &job->comparison;
	uint64_t whole = comparison_whole(comparison, AFTER);

	if (job->before)
		pen_printf(status, " %+.2f%s (%.1f%% → %.1f%%)",
			   comparison_points(comparison, total),
			   is_noise(comparison, total, dispersion) ? "~" : "",
			   percent_of(total[BEFORE], comparison_whole(comparison, BEFORE)),
			   percent_of(total[AFTER], whole));
	else
		pen_printf(status, " %.1f%% (%s)", percent_of(total[AFTER], whole),
			   format_amount(job, total[AFTER]).text);
	if (self && !job->before && pen_room(status) > 2 * FEWEST_NAME_COLUMNS)
		pen_printf(status, ", self %.1f%%", percent_of(self[AFTER], whole));
	pen_text(status, SPAN("  "));
	pen_name(status, symbol ? symbol->name : SPAN("all"));
	if (symbol)
		draw_origin(status, symbol);
}

const struct call_symbol **symbols_of_functions(const struct function_table *table)
{
	const struct call_symbol **symbols =
		xcalloc(table->functions.count + 1, sizeof(struct call_symbol *));

	for (size_t i = 0; i < table->of_symbol.count; i++)
		symbols[table->of_symbol.items[i]] = &table->tree.symbols.items[i];
	return symbols;
}

void take_chosen(struct session *session, bool takes_roots, struct choice *subject)
{
	const struct choice *chosen = &session->chosen;

	subject->is_made = false;
	if (chosen->is_made && (takes_roots || chosen->kind != FRAME_GROUP)) {
		choice_set(subject, buffer_span(&chosen->name), chosen->kind);
		return;
	}

	struct ranking *ranking = scene_ranking(session->scene, session->order);
	if (ranking->rows.count)
		choice_set(subject, ranking_at(ranking, 0)->name, ranking_at(ranking, 0)->kind);
}

void pane_draw_absence(const struct pane *pane, const struct choice *subject)
{
	if (!subject->is_made) {
		pane_draw_note(pane, "No function is chosen.", "Choose one in view 1 or 2.");
		return;
	}

	AUTO(free) char *note = xasprintf("No samples of %s", subject->name.data);
	pane_draw_note(pane, note,
		       "Choose another function in view 1 or 2, or undo a filter with u.");
}
