/*
 * A function's callers and callees, as two trees that unfold. They are what --root-at gives with
 * and without --reverse, but read from the scene's own tree only as far as they are unfolded:
 * reversed stacks share little, and all of them can be a hundred times the profile's size.
 */
#include <math.h>
#include <sys/param.h>

#include "agent/explore/panes/figures.h"
#include "agent/explore/panes/list.h"
#include "agent/explore/terminal/terminal.h"
#include "base/hash.h"

enum { MOST_UNFOLDED_AT_ONCE = 64, FEWEST_CHILDREN = 4, INDENT_COLUMNS = 2, NAME_COLUMNS = 36 };

enum direction { CALLERS, CALLEES };

/* A node that a row stands for, and the node whose total it brings. */
struct place {
	uint32_t node, weighed;
};

struct row {
	enum direction direction;
	uint32_t function;
	uint32_t depth;	 /* 0 for the subject, at the head of its tree */
	uint32_t indent; /* it stays the same along a chain of only children */
	uint64_t path;	 /* a hash of the names that lead here */
	size_t first_place, place_count;
	uint64_t total[SIDE_COUNT], self[SIDE_COUNT];
	size_t rest_count; /* above 0 if it is no function, but stands for so many of the coldest */
	bool has_children, is_open, is_only_child;
};

typedef VEC(struct row) row_vec;

struct calls {
	struct pane pane;
	struct list list;
	struct choice subject;
	const struct function_table *table;
	const struct call_symbol **symbols;
	row_vec rows;
	VEC(struct place) places;
	struct idmap open_paths; /* 1 for those that are unfolded */
	uint64_t cursor_path;
};

static const struct call_node *node_at(const struct calls *view, uint32_t id)
{
	return &view->table->tree.nodes.items[id];
}

static uint32_t function_of(const struct calls *view, uint32_t node)
{
	return view->table->of_symbol.items[node_at(view, node)->symbol];
}

static const struct function *function_at(const struct calls *view, const struct row *row)
{
	return &view->table->functions.items[row->function];
}

static void add_up(const struct calls *view, struct row *row)
{
	for (size_t i = 0; i < row->place_count; i++) {
		struct place place = view->places.items[row->first_place + i];
		const struct call_node *node = node_at(view, place.node);

		for (size_t side = 0; side < SIDE_COUNT; side++) {
			row->total[side] += node_at(view, place.weighed)->total[side];
			row->self[side] += node->self[side];
		}
		row->has_children |=
			row->direction == CALLERS ? node->parent : node->end > place.node + 1;
	}

	const uint64_t *is_open = idmap_find(&view->open_paths, row->path);
	row->is_open = row->has_children && (is_open ? *is_open : !row->depth);
}

static int compare_places(const void *left, const void *right, void *view)
{
	return COMPARE(function_of(view, ((const struct place *)left)->node),
		       function_of(view, ((const struct place *)right)->node));
}

static double rank_of(const struct calls *view, const struct row *row)
{
	const struct render_job *job = scene_job(view->pane.session->scene);

	return job->before ? fabs(comparison_change(&job->comparison, row->total))
			   : (double)row->total[AFTER];
}

static int compare_last_first(const void *left, const void *right, void *view)
{
	return COMPARE(rank_of(view, left), rank_of(view, right))
		       ?: span_compare(function_at(view, right)->name,
				       function_at(view, left)->name);
}

static void add_next_places(struct calls *view, const struct row *row)
{
	for (size_t i = 0; i < row->place_count; i++) {
		struct place place = view->places.items[row->first_place + i];
		const struct call_node *node = node_at(view, place.node);

		if (row->direction == CALLERS && node->parent)
			vec_push(&view->places, (struct place){node->parent, place.weighed});
		for (uint32_t child = place.node + 1;
		     row->direction == CALLEES && child < node->end;
		     child = node_at(view, child)->end)
			vec_push(&view->places, (struct place){child, child});
	}
}

/* Appends them with the hottest last. The row must have some. */
static void add_children(struct calls *view, const struct row *row, row_vec *ret)
{
	size_t at = view->places.count, first = ret->count;

	add_next_places(view, row);
	qsort_r(view->places.items + at, view->places.count - at, sizeof(struct place),
		compare_places, view);
	while (at < view->places.count) {
		struct row child = {row->direction, function_of(view, view->places.items[at].node),
				    row->depth + 1, .first_place = at};

		for (; at < view->places.count &&
		       function_of(view, view->places.items[at].node) == child.function;
		     at++)
			child.place_count++;

		enum frame_kind kind = function_at(view, &child)->kind;
		child.path = hash_u64(row->path + (kind == FRAME_GROUP) +
				      2 * (uint64_t)(kind == FRAME_KERNEL)) ^
			     hash_bytes(function_at(view, &child)->name);
		add_up(view, &child);
		vec_push(ret, child);
	}
	qsort_r(ret->items + first, ret->count - first, sizeof(struct row), compare_last_first,
		view);
}

/* So that both trees start in sight. The children are those from `first` on, coldest first. */
static void fold_coldest(const struct calls *view, const struct row *head, row_vec *rows,
			 size_t first)
{
	size_t room = (size_t)MAX((view->pane.height - 1) / 2 - 1, FEWEST_CHILDREN);
	struct row rest = {head->direction, head->function, 1, .path = hash_u64(head->path),
			   .has_children = true};

	if (rows->count - first <= room || idmap_find(&view->open_paths, rest.path))
		return;
	rest.rest_count = rows->count - first - (room - 1);
	for (size_t i = first; i < first + rest.rest_count; i++)
		for (size_t side = 0; side < SIDE_COUNT; side++) {
			rest.total[side] += rows->items[i].total[side];
			rest.self[side] += rows->items[i].self[side];
		}
	memmove(rows->items + first + 1, rows->items + first + rest.rest_count,
		(room - 1) * sizeof(struct row));
	rows->items[first] = rest;
	rows->count = first + room;
}

static void list_rows(struct calls *view)
{
	const struct function *subject = choice_find(&view->subject, view->table);
	SCOPED(vec_deinit) row_vec pending = {0};

	view->rows.count = view->places.count = view->list.count = 0;
	if (!subject)
		return;

	uint32_t function = (uint32_t)(subject - view->table->functions.items);
	for (uint32_t id = 1; id < view->table->tree.nodes.count;) {
		bool is_subject = function_of(view, id) == function;

		if (is_subject)
			vec_push(&view->places, (struct place){id, id});
		id = is_subject ? node_at(view, id)->end : id + 1;
	}
	for (int direction = CALLEES; direction >= CALLERS; direction--) {
		vec_push(&pending, (struct row){(enum direction)direction, function,
						.path = hash_u64((uint64_t)direction),
						.place_count = view->places.count});
		add_up(view, &vec_last(&pending));
	}
	while (pending.count) {
		struct row row = pending.items[--pending.count];
		size_t first = pending.count;

		if (row.path == view->cursor_path)
			view->list.cursor = view->rows.count;
		vec_push(&view->rows, row);
		if (row.is_open)
			add_children(view, &row, &pending);
		if (!row.depth)
			fold_coldest(view, &row, &pending, first);
		for (size_t i = first; i < pending.count; i++) {
			pending.items[i].is_only_child = pending.count - first == 1;
			pending.items[i].indent =
				row.indent + !(row.is_only_child && pending.items[i].is_only_child);
		}
	}
	view->list.count = view->rows.count;
	list_place(&view->list, view->pane.top + 1, view->pane.height - 1);
}

static void load(struct pane *pane, bool is_entered)
{
	struct calls *view = (struct calls *)pane;
	const struct choice *chosen = &pane->session->chosen;

	view->table = scene_functions(pane->session->scene);
	free(view->symbols);
	view->symbols = symbols_of_functions(view->table);
	if (!view->subject.is_made ||
	    (is_entered &&
	     !(chosen->is_made &&
	       choice_is(&view->subject, buffer_span(&chosen->name), chosen->kind)))) {
		take_chosen(pane->session, true, &view->subject);
		idmap_deinit(&view->open_paths);
	}
	if (is_entered)
		view->list.cursor = view->cursor_path = 0;
	list_rows(view);
}

static void draw_row(const struct calls *view, const struct render_job *job, size_t index,
		     uint32_t shift)
{
	const struct row *row = &view->rows.items[index];
	const struct function *function = function_at(view, row);
	struct dispersion dispersion = spread_of_function(&job->spread, function->name);
	struct pen pen = list_pen(&view->list, index);

	draw_figure(&pen, job, row->total, dispersion.total);
	if (row->direction == CALLEES)
		draw_figure(&pen, job, row->self, dispersion.self);
	else
		pen_take(&pen, FIGURE_COLUMNS);
	pen_take(&pen, 1 + INDENT_COLUMNS * (int)(row->indent - MIN(row->indent, shift)));
	draw_tinted(&pen, ROLE_KEY, span_of(row->is_open ? "▾ " : row->has_children ? "▸ " : "  "));
	if (row->rest_count) {
		pen_printf(&pen, "%s more", format_count(row->rest_count).text);
		return;
	}
	if (!row->depth)
		draw_tinted(&pen, ROLE_STRONG,
			    span_of(row->direction == CALLERS ? "Callers of " : "Callees of "));
	draw_function(&pen, view->pane.session, function->name, function->kind);
	if (!row->depth && !row->has_children)
		draw_tinted(&pen, ROLE_FAINT, SPAN(": none"));
}

static void draw(struct pane *pane, struct pen *status)
{
	struct calls *view = (struct calls *)pane;
	const struct render_job *job = scene_job(pane->session->scene);
	struct pen heading = pen_at_row(pane->top, ROLE_HEADING);

	if (!view->rows.count) {
		pane_draw_absence(pane, &view->subject);
		return;
	}
	pen_printf(&heading, "%8s %8s  function", "total", "self");
	pen_fill(&heading, " ");
	list_place(&view->list, pane->top + 1, pane->height - 1);

	/* Far down a tree, all moves left, so that the cursor's name keeps its room. */
	const struct row *cursor = &view->rows.items[view->list.cursor];
	uint32_t most = (uint32_t)MAX(terminal_columns() - 2 * FIGURE_COLUMNS - NAME_COLUMNS, 0) /
			INDENT_COLUMNS;
	for (size_t row = view->list.first; row < list_end(&view->list); row++)
		draw_row(view, job, row, cursor->indent - MIN(cursor->indent, most));
	list_draw_position(&view->list, status);
	if (!cursor->rest_count)
		draw_status(status, job, cursor->total, NULL,
			    spread_of_function(&job->spread, function_at(view, cursor)->name).total,
			    view->symbols[cursor->function]);
}

static struct span name_of_row(struct pane *pane, size_t row)
{
	const struct calls *view = (struct calls *)pane;

	return view->rows.items[row].rest_count ? SPAN("")
						: function_at(view, &view->rows.items[row])->name;
}

static void set_open(struct calls *view, const struct row *row, bool is_open)
{
	*idmap_slot(&view->open_paths, row->path) = is_open;
	view->cursor_path = row->path;
	list_rows(view);
}

static void unfold_hottest(struct calls *view, struct row row)
{
	SCOPED(vec_deinit) row_vec children = {0};

	for (size_t i = 0; row.has_children && i < MOST_UNFOLDED_AT_ONCE; i++) {
		*idmap_slot(&view->open_paths, row.path) = true;
		children.count = 0;
		add_children(view, &row, &children);
		row = children.count ? vec_last(&children) : row;
	}
	view->cursor_path = row.path;
	list_rows(view);
}

static enum action act(struct pane *pane, enum action action, struct input input)
{
	struct calls *view = (struct calls *)pane;

	if (!view->rows.count)
		return action;
	action = list_act(&view->list, pane, name_of_row, action, input);

	const struct row *row = &view->rows.items[view->list.cursor];
	if (action == GO_IN) {
		set_open(view, row, !row->is_open);
	} else if (action == MOVE_RIGHT && row->is_open) {
		view->list.cursor++;
	} else if (action == MOVE_RIGHT || action == OPEN) {
		set_open(view, row, true);
	} else if ((action == MOVE_LEFT || action == CLOSE) && row->is_open) {
		set_open(view, row, false);
	} else if (action == MOVE_LEFT || action == CLOSE) {
		while (row->depth && view->rows.items[view->list.cursor].depth >= row->depth)
			view->list.cursor--;
	} else if (action == UNFOLD_HOTTEST && !row->rest_count) {
		unfold_hottest(view, *row);
	} else if (action) {
		return action;
	}
	view->cursor_path = view->rows.items[view->list.cursor].path;
	return NO_ACTION;
}

static void choose(struct pane *pane)
{
	struct calls *view = (struct calls *)pane;

	if (!view->rows.count)
		return;

	const struct function *function = function_at(view, &view->rows.items[view->list.cursor]);
	choice_set(&pane->session->chosen, function->name, function->kind);
	pane->session->chosen.is_made = !view->rows.items[view->list.cursor].rest_count;
}

static void deinit(struct pane *pane)
{
	struct calls *view = (struct calls *)pane;

	buffer_deinit(&view->subject.name);
	free(view->symbols);
	vec_deinit(&view->rows);
	vec_deinit(&view->places);
	idmap_deinit(&view->open_paths);
}

const struct pane_type call_pane = {
	.title = "Calls",
	.size = sizeof(struct calls),
	.hints = (const struct hint[]){{"Enter", "unfold", GO_IN},
				       {"e", "hot path", UNFOLD_HOTTEST},
				       {"c", "its calls", SHOW_CALLS},
				       {0}},
	.load = load,
	.draw = draw,
	.act = act,
	.choose = choose,
	.deinit = deinit,
};
