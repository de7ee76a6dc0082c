/* Functions by self or total, as in `top`. */
#include "agent/explore/panes/figures.h"
#include "agent/explore/panes/list.h"
#include "agent/explore/terminal/terminal.h"
#include "render/caption.h"

enum { WIDE_COLUMNS = 110, COUNT_COLUMNS = 13, BAR_COLUMNS = 10, MODULE_COLUMNS = 24 };

struct functions {
	struct pane pane;
	struct list list;
	struct ranking *ranking;
	const struct call_symbol **symbols;

	/* The cursor keeps to it from scene to scene. Until it is moved, it keeps to the top. */
	struct choice followed;
};

static const struct function *function_at(const struct functions *view, size_t row)
{
	return ranking_at(view->ranking, row);
}

static const struct call_symbol *symbol_at(const struct functions *view, size_t row)
{
	return view->symbols[function_at(view, row) - view->ranking->table->functions.items];
}

static void load(struct pane *pane, bool is_entered)
{
	struct functions *view = (struct functions *)pane;
	struct session *session = pane->session;

	view->ranking = scene_ranking(session->scene, session->order);
	free(view->symbols);
	view->symbols = symbols_of_functions(view->ranking->table);
	view->list.count = view->ranking->rows.count;
	if (is_entered && session->chosen.is_made)
		choice_set(&view->followed, buffer_span(&session->chosen.name),
			   session->chosen.kind);

	ranking_find(view->ranking, choice_find(&view->followed, view->ranking->table),
		     &view->list.cursor);
	if (is_entered && view->list.cursor >= view->list.first + (size_t)pane->height - 1)
		view->list.first = view->list.cursor - (size_t)pane->height / 2;
	list_place(&view->list, pane->top + 1, pane->height - 1);
}

static const uint64_t *sorted_values(const struct functions *view, size_t row)
{
	const struct function *function = function_at(view, row);

	return view->pane.session->order == TOP_BY_TOTAL ? function->total : function->self;
}

static void draw_heading(const struct pane *pane, const struct render_job *job, bool is_wide)
{
	struct pen pen = pen_at_row(pane->top, ROLE_HEADING);
	bool by_self = pane->session->order == TOP_BY_SELF;

	pen_printf(&pen, "%s", by_self ? "  ↓ self    total " : "    self  ↓ total ");
	if (job->before)
		pen_printf(&pen, "%8s %8s ", "before", "after");
	else if (is_wide)
		pen_printf(&pen, "%*s  %*s", COUNT_COLUMNS - 2,
			   caption_as_duration(job, 0, &(uint64_t){0}) ? "time" : "count",
			   BAR_COLUMNS, "");
	pen_text(&pen, SPAN(" function"));

	struct pen module = pen_take_right(&pen, is_wide ? MODULE_COLUMNS : 0);
	pen_fill(&pen, " ");
	pen_text(&module, SPAN(" module or file"));
	pen_fill(&module, " ");
}

static void draw_row(const struct functions *view, const struct render_job *job, size_t row,
		     bool is_wide)
{
	const struct function *function = function_at(view, row);
	const uint64_t *values = sorted_values(view, row);
	struct dispersion dispersion = spread_of_function(&job->spread, function->name);
	const struct call_symbol *symbol = symbol_at(view, row);
	struct pen pen = list_pen(&view->list, row);

	draw_figure(&pen, job, function->self, dispersion.self);
	draw_figure(&pen, job, function->total, dispersion.total);
	if (job->before) {
		pen_printf(&pen, "%7.2f%% %7.2f%% ",
			   percent_of(values[BEFORE], comparison_whole(&job->comparison, BEFORE)),
			   percent_of(values[AFTER], comparison_whole(&job->comparison, AFTER)));
	} else if (is_wide) {
		pen_printf(&pen, "%*s  ", COUNT_COLUMNS - 2,
			   format_amount(job, values[AFTER]).text);
		draw_bar(pen_take(&pen, BAR_COLUMNS),
			 percent_of(values[AFTER], sorted_values(view, 0)[AFTER]) / 100);
	}
	pen_take(&pen, 1);

	struct pen module = pen_take_right(&pen, is_wide ? MODULE_COLUMNS : 0);
	draw_function(&pen, view->pane.session, function->name, function->kind);
	pen_take(&module, 1);
	draw_tinted(&module, ROLE_FAINT,
		    span_basename(symbol->module.size ? symbol->module : symbol->file));
}

static void draw(struct pane *pane, struct pen *status)
{
	struct functions *view = (struct functions *)pane;
	const struct render_job *job = scene_job(pane->session->scene);
	bool is_wide = terminal_columns() >= WIDE_COLUMNS;

	if (!view->list.count) {
		pane_draw_note(pane,
			       job->before ? "Nothing changed." : "The samples have no frames.",
			       NULL);
		return;
	}
	list_place(&view->list, pane->top + 1, pane->height - 1);
	draw_heading(pane, job, is_wide);
	for (size_t row = view->list.first; row < list_end(&view->list); row++)
		draw_row(view, job, row, is_wide);

	const struct function *function = function_at(view, view->list.cursor);
	list_draw_position(&view->list, status);
	draw_status(status, job, function->total, function->self,
		    spread_of_function(&job->spread, function->name).total,
		    symbol_at(view, view->list.cursor));
}

static bool is_found(const struct function *function, const void *session)
{
	return session_finds(session, function->name);
}

/* As list_act() would, but without sorting each row on the way. */
static enum action find(struct functions *view, enum action action)
{
	struct list *list = &view->list;
	size_t step = action == FIND_PREVIOUS ? list->count - 1 : action == FIND_NEXT;

	if (!list->count ||
	    !ranking_search(view->ranking, (list->cursor + step) % list->count,
			    action == FIND_PREVIOUS, is_found, view->pane.session, &list->cursor))
		pane_say_no_row_matches(&view->pane);
	return NO_ACTION;
}

static void sort_by(struct functions *view, enum top_order order)
{
	view->pane.session->order = order;
	view->followed.is_made = false;
	view->list.cursor = 0;
	load(&view->pane, false);
}

static enum action act(struct pane *pane, enum action action, struct input input)
{
	struct functions *view = (struct functions *)pane;

	if (action == SORT) {
		sort_by(view, pane->session->order == TOP_BY_SELF ? TOP_BY_TOTAL : TOP_BY_SELF);
		return NO_ACTION;
	}
	if (action == POINT && input.y == pane->top && input.x < 2 * FIGURE_COLUMNS) {
		sort_by(view, input.x < FIGURE_COLUMNS ? TOP_BY_SELF : TOP_BY_TOTAL);
		return NO_ACTION;
	}

	bool is_search = action == SEARCH || action == FIND_NEXT || action == FIND_PREVIOUS;
	enum action left =
		is_search ? find(view, action) : list_act(&view->list, pane, NULL, action, input);
	if (!left && view->list.count) {
		const struct function *function = function_at(view, view->list.cursor);

		choice_set(&view->followed, function->name, function->kind);
		view->followed.is_made = action != MOVE_TO_START;
	}
	return left == GO_IN || left == OPEN || left == MOVE_RIGHT ? SHOW_CALLS : left;
}

static void choose(struct pane *pane)
{
	struct functions *view = (struct functions *)pane;

	pane->session->chosen.is_made = false;
	if (view->list.count)
		choice_set(&pane->session->chosen, function_at(view, view->list.cursor)->name,
			   function_at(view, view->list.cursor)->kind);
}

static void deinit(struct pane *pane)
{
	struct functions *view = (struct functions *)pane;

	free(view->symbols);
	buffer_deinit(&view->followed.name);
}

const struct pane_type function_pane = {
	.title = "Functions",
	.size = sizeof(struct functions),
	.hints = (const struct hint[]){{"Enter", "calls", GO_IN},
				       {"s", "sort", SORT},
				       {"g", "top", MOVE_TO_START},
				       {0}},
	.load = load,
	.draw = draw,
	.act = act,
	.choose = choose,
	.deinit = deinit,
};
