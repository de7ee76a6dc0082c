/* The flame graph: the SVG's boxes and colours, with a cell for a pixel. */
#include <math.h>
#include <sys/param.h>

#include "agent/explore/panes/figures.h"
#include "agent/explore/terminal/terminal.h"
#include "base/hash.h"
#include "render/caption.h"

enum { CONTEXT_ROWS = 2, WHEEL_ROWS = 3, LEGIBLE_COLUMNS = 8 };

struct flame {
	struct pane pane;
	struct flame_graph *graph;
	uint32_t zoom, cursor; /* nodes */
	int placed_columns;    /* 0 if the boxes are not of this zoom */
	uint32_t first_row;
	bool is_upright;

	/* The hashes of the names down to those two, by which they are found in the next scene. */
	u64_vec zoom_path, cursor_path;

	/* The outermost nodes that the search finds, widest first. */
	u32_vec matches;
	uint64_t matched[SIDE_COUNT];
};

static const struct call_node *node_at(const struct flame *flame, uint32_t id)
{
	return &flame->graph->tree.nodes.items[id];
}

static const struct call_symbol *symbol_at(const struct flame *flame, uint32_t id)
{
	return id ? call_tree_symbol(&flame->graph->tree, id) : NULL;
}

static double weight_at(const struct flame *flame, uint32_t id)
{
	return flame_graph_weight(flame->graph, node_at(flame, id)->total);
}

static bool holds(const struct flame *flame, uint32_t outer, uint32_t inner)
{
	return outer <= inner && inner < node_at(flame, outer)->end;
}

static void note_path(const struct flame *flame, uint32_t id, u64_vec *path)
{
	path->count = 0;
	vec_reserve(path, node_at(flame, id)->depth);
	path->count = node_at(flame, id)->depth;
	for (size_t i = path->count; i--; id = node_at(flame, id)->parent)
		path->items[i] = hash_bytes(symbol_at(flame, id)->name);
}

/* Passes over names that are gone, as those of hidden frames are. */
static uint32_t follow_path(const struct flame *flame, const u64_vec *path)
{
	SCOPED(idmap_deinit) struct idmap children = {0};
	uint32_t id = 0;

	vec_foreach (name, path) {
		if (!children.count && !children.has_zero)
			for (uint32_t child = id + 1; child < node_at(flame, id)->end;
			     child = node_at(flame, child)->end)
				*idmap_slot(&children, hash_bytes(symbol_at(flame, child)->name)) =
					child;

		const uint64_t *child = idmap_find(&children, *name);
		if (child) {
			id = (uint32_t)*child;
			idmap_deinit(&children);
		}
	}
	return id;
}

static void place(struct flame *flame)
{
	if (flame->placed_columns != terminal_columns())
		flame_graph_place(flame->graph, flame->zoom, terminal_columns());
	flame->placed_columns = terminal_columns();
}

/* The node's box, or if it has none, that of its nearest caller. */
static const struct flame_box *box_of(struct flame *flame, uint32_t id)
{
	const struct flame_box *found = NULL;

	place(flame);
	vec_foreach (box, &flame->graph->boxes)
		if (holds(flame, box->node, id))
			found = box;
	return found;
}

static bool box_shows(const struct flame_box *box, uint32_t id)
{
	return id - box->node < box->repeats;
}

static void zoom_to(struct flame *flame, uint32_t id)
{
	flame->zoom = id;
	flame->placed_columns = 0;
	note_path(flame, id, &flame->zoom_path);
}

/* If it has no box, this zooms as little as gives it one that can be read. */
static void go_to(struct flame *flame, uint32_t id)
{
	if (!box_shows(box_of(flame, id), id)) {
		double widest = weight_at(flame, id) * terminal_columns() / LEGIBLE_COLUMNS;
		uint32_t zoom = id;

		while (zoom && weight_at(flame, node_at(flame, zoom)->parent) <= widest)
			zoom = node_at(flame, zoom)->parent;
		zoom_to(flame, zoom);
	}
	flame->cursor = id;
	note_path(flame, id, &flame->cursor_path);
}

static int compare_matches(const void *left, const void *right, void *flame)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(weight_at(flame, b), weight_at(flame, a)) ?: COMPARE(a, b);
}

static void list_matches(struct flame *flame)
{
	const struct call_tree *tree = &flame->graph->tree;

	flame->matches.count = flame->matched[AFTER] = flame->matched[BEFORE] = 0;
	if (!flame->pane.session->search)
		return;

	AUTO(free) bool *is_found = xcalloc(tree->symbols.count + 1, sizeof(bool));
	for (size_t i = 0; i < tree->symbols.count; i++)
		is_found[i] = session_finds(flame->pane.session, tree->symbols.items[i].name);
	for (uint32_t id = 1; id < tree->nodes.count;) {
		const struct call_node *node = node_at(flame, id);

		if (!is_found[node->symbol]) {
			id++;
			continue;
		}
		vec_push(&flame->matches, id);
		flame->matched[AFTER] += node->total[AFTER];
		flame->matched[BEFORE] += node->total[BEFORE];
		id = node->end;
	}
	if (flame->matches.count)
		qsort_r(flame->matches.items, flame->matches.count, sizeof(uint32_t),
			compare_matches, flame);
}

static void find(struct flame *flame, enum action action)
{
	struct session *session = flame->pane.session;
	size_t at = 0;

	if (action == SEARCH)
		list_matches(flame);

	size_t count = flame->matches.count;
	if (!count) {
		session_say(session, "no frame matches %s", session->search_text);
		return;
	}
	for (size_t i = 0; i < count && action != SEARCH; i++)
		if (flame->matches.items[i] == flame->cursor)
			at = (i + (action == FIND_NEXT ? 1 : count - 1)) % count;
	go_to(flame, flame->matches.items[at]);
	session_say(session, "match %s of %s", format_count(at + 1).text, format_count(count).text);
}

static void go_to_chosen(struct flame *flame)
{
	const struct choice *chosen = &flame->pane.session->chosen;
	const struct call_tree *tree = &flame->graph->tree;
	const struct call_symbol *current = symbol_at(flame, flame->cursor);
	uint32_t widest = 0;

	if (!chosen->is_made || (current && choice_is(chosen, current->name, current->kind)))
		return;

	AUTO(free) bool *is_chosen = xcalloc(tree->symbols.count + 1, sizeof(bool));
	for (size_t i = 0; i < tree->symbols.count; i++)
		is_chosen[i] =
			choice_is(chosen, tree->symbols.items[i].name, tree->symbols.items[i].kind);
	for (uint32_t id = 1; id < tree->nodes.count; id++)
		if (is_chosen[node_at(flame, id)->symbol] &&
		    (!widest || weight_at(flame, id) > weight_at(flame, widest)))
			widest = id;
	if (widest)
		go_to(flame, widest);
}

static void load(struct pane *pane, bool is_entered)
{
	struct flame *flame = (struct flame *)pane;

	flame->graph = scene_flame(pane->session->scene);
	flame->zoom = follow_path(flame, &flame->zoom_path);
	flame->cursor = follow_path(flame, &flame->cursor_path);
	flame->placed_columns = 0;
	list_matches(flame);
	if (is_entered && weight_at(flame, 0) > 0)
		go_to_chosen(flame);
}

static int y_of_row(const struct flame *flame, uint32_t row)
{
	int offset = (int)(row - flame->first_row);

	return flame->pane.top + (flame->is_upright ? flame->pane.height - 1 - offset : offset);
}

static bool is_in_sight(const struct flame *flame, uint32_t row)
{
	return row - flame->first_row < (uint32_t)flame->pane.height;
}

static struct pen pen_of(const struct flame *flame, uint32_t row, double x, double width)
{
	return (struct pen){y_of_row(flame, row), (int)lround(x), (int)lround(x + width)};
}

static void scroll_to_row(struct flame *flame, uint32_t row)
{
	uint32_t height = (uint32_t)flame->pane.height, count = flame->graph->row_count;
	uint32_t context = MIN(CONTEXT_ROWS, (height - 1) / 2);

	flame->first_row = MIN(flame->first_row, row - MIN(row, context));
	if (row + context >= flame->first_row + height)
		flame->first_row = row + context + 1 - height;
	flame->first_row = MIN(flame->first_row, count - MIN(count, height));
}

/* Under its callees' boxes, so it is left where those are too thin to have one. */
static void draw_thin_callees(const struct flame *flame, const struct flame_box *box)
{
	const struct call_node *last = node_at(flame, box->node + box->repeats - 1);
	double own = flame_graph_weight(flame->graph, last->self) / weight_at(flame, box->node);
	struct pen pen = pen_of(flame, box->row + 1, box->x, box->width * (1 - own));

	pen.style = style_of(ROLE_FAINT);
	pen_fill(&pen, "░");
}

/* With no colours, a change beyond noise has its sign. */
static const char *sign_of(const struct flame *flame, const struct flame_box *box)
{
	int shade = (int)box->color - DIFF_SHADES;

	if (!flame->graph->job->before || style_color_count() || abs(shade) <= DIFF_NOISE_SHADES)
		return "";
	return shade > 0 ? "+" : "-";
}

static void draw_box(const struct flame *flame, const struct flame_box *box, bool is_cursor)
{
	const struct call_symbol *symbol = symbol_at(flame, box->node);
	struct pen pen = pen_of(flame, box->row, box->x, box->width);
	rgb_color color = flame->graph->colors.items[box->color];
	bool is_caller = box->node + box->repeats <= flame->zoom;
	int colors = style_color_count();

	if (is_cursor)
		pen.style =
			style_of(flame->graph->job->before ? ROLE_SELECTED_CHANGE : ROLE_SELECTED);
	else if (symbol && session_finds(flame->pane.session, symbol->name))
		pen.style = style_of(ROLE_MATCH);
	else
		pen.style = is_caller ? style_of(ROLE_FAINT) : style_on(color);

	pen_text(&pen, span_of(colors > 16 ? "▏" : colors || pen_room(&pen) == 1 ? "│" : "["));
	if (!colors) {
		struct pen end = pen_take_right(&pen, 1);

		pen_text(&end, SPAN("]"));
	}
	pen_text(&pen, span_of(sign_of(flame, box)));

	AUTO(free)
	char *repeats =
		box->repeats > 1 ? xasprintf(" ×%s", format_count(box->repeats).text) : NULL;
	struct pen label = pen;
	pen_take_right(&label, text_columns(span_of(repeats)));
	pen_name(&label, symbol ? symbol->name : SPAN("all"));
	if (label.x > pen.x) {
		pen.x = label.x;
		pen_text(&pen, span_of(repeats));
	}
	pen_fill(&pen, " ");
}

static void draw_position(const struct flame *flame, uint32_t row, struct pen *status)
{
	const struct comparison *comparison = &flame->graph->job->comparison;
	SCOPED(buffer_deinit) struct buffer text = {0};

	if (flame->pane.session->search)
		buffer_printf(
			&text, "  %.1f%% match ·",
			percent_of(flame->matched[AFTER], comparison_whole(comparison, AFTER)));
	if (flame->zoom)
		buffer_add(&text, text.size ? SPAN(" zoomed ·") : SPAN("  zoomed ·"));
	buffer_printf(&text, " %u/%u%s ", row + 1, flame->graph->row_count,
		      flame->graph->is_cut ? "+" : "");

	struct pen pen = pen_take_right(status, text_columns(buffer_span(&text)));
	pen_text(&pen, buffer_span(&text));
}

static void draw(struct pane *pane, struct pen *status)
{
	struct flame *flame = (struct flame *)pane;
	const struct flame_box *cursor = box_of(flame, flame->cursor);
	const struct render_job *job = flame->graph->job;

	if (!cursor)
		return;
	scroll_to_row(flame, cursor->row);
	vec_foreach (box, &flame->graph->boxes)
		if (is_in_sight(flame, box->row + 1))
			draw_thin_callees(flame, box);
	vec_foreach (box, &flame->graph->boxes)
		if (is_in_sight(flame, box->row))
			draw_box(flame, box, box == cursor);

	const struct call_node *node = node_at(flame, cursor->node);
	draw_position(flame, cursor->row, status);
	draw_status(status, job, node->total, job->reversed ? NULL : node[cursor->repeats - 1].self,
		    spread_of_node(&job->spread, &flame->graph->tree, cursor->node),
		    symbol_at(flame, cursor->node));
}

/* The widest callee, or on the way down to the zoom, the one that leads there. 0 for none. */
static uint32_t next_down(const struct flame *flame, uint32_t id)
{
	uint32_t best = 0;

	for (uint32_t child = id + 1; child < node_at(flame, id)->end;
	     child = node_at(flame, child)->end) {
		if (holds(flame, child, flame->zoom))
			return child;
		if (!best || weight_at(flame, child) > weight_at(flame, best))
			best = child;
	}
	return best;
}

/* Only a single step goes on to a callee that is too thin to have a box. */
static void move_down(struct flame *flame, const struct flame_box *box, int rows)
{
	const struct flame_box *end = flame->graph->boxes.items + flame->graph->boxes.count;
	uint32_t callee = next_down(flame, box->node + box->repeats - 1);

	if (rows == 1 && callee) {
		go_to(flame, callee);
		return;
	}
	for (const struct flame_box *next = box; next < end && rows && callee; next++) {
		if (next->node == callee) {
			box = next;
			callee = next_down(flame, box->node + box->repeats - 1);
			rows--;
		}
	}
	go_to(flame, box->node);
}

static const struct flame_box *box_above(const struct flame_box *box, int rows)
{
	for (uint32_t row = box->row - MIN(box->row, (uint32_t)rows); box->row > row;)
		box--;
	return box;
}

/* `rows` are on the screen: above 0 is downwards. */
static void move_by_rows(struct flame *flame, const struct flame_box *box, int rows)
{
	if ((rows > 0) != flame->is_upright)
		move_down(flame, box, abs(rows));
	else
		go_to(flame, box_above(box, abs(rows))->node);
}

static void move_sideways(struct flame *flame, const struct flame_box *from, int step)
{
	const struct flame_box *boxes = flame->graph->boxes.items;

	for (ptrdiff_t i = from - boxes + step; i >= 0 && i < (ptrdiff_t)flame->graph->boxes.count;
	     i += step) {
		if (boxes[i].row == from->row) {
			go_to(flame, boxes[i].node);
			return;
		}
	}
}

static void zoom_in(struct flame *flame, const struct flame_box *box)
{
	flame->first_row = box->row - MIN(box->row, CONTEXT_ROWS);
	zoom_to(flame, box->node);
}

/* To the nearest caller that is wider, since the others would look the same. */
static void zoom_out(struct flame *flame)
{
	uint32_t id = flame->zoom;

	while (id && weight_at(flame, id) <= weight_at(flame, flame->zoom))
		id = node_at(flame, id)->parent;
	zoom_to(flame, weight_at(flame, id) < weight_at(flame, 0) ? id : 0);
	flame->first_row = 0;
}

static void point(struct flame *flame, const struct flame_box *cursor, struct input click)
{
	vec_foreach (box, &flame->graph->boxes) {
		struct pen pen = pen_of(flame, box->row, box->x, box->width);

		if (pen.y != click.y || click.x < pen.x || click.x >= pen.end)
			continue;
		if (box == cursor)
			zoom_in(flame, box);
		else
			go_to(flame, box->node);
		return;
	}
}

static enum action act(struct pane *pane, enum action action, struct input input)
{
	struct flame *flame = (struct flame *)pane;
	const struct flame_box *box = box_of(flame, flame->cursor);

	switch (box ? action : NO_ACTION) {
	case MOVE_UP:
	case MOVE_DOWN:
		move_by_rows(flame, box, action == MOVE_UP ? -1 : 1);
		break;
	case SCROLL_UP:
	case SCROLL_DOWN:
		move_by_rows(flame, box, action == SCROLL_UP ? -WHEEL_ROWS : WHEEL_ROWS);
		break;
	case MOVE_PAGE_UP:
	case MOVE_PAGE_DOWN:
		move_by_rows(flame, box, action == MOVE_PAGE_UP ? -pane->height : pane->height);
		break;
	case MOVE_LEFT:
	case MOVE_RIGHT:
		move_sideways(flame, box, action == MOVE_LEFT ? -1 : 1);
		break;
	case MOVE_TO_START:
		go_to(flame, 0);
		break;
	case MOVE_TO_END:
	case UNFOLD_HOTTEST:
		move_down(flame, box, INT32_MAX);
		break;
	case GO_IN:
	case OPEN:
		zoom_in(flame, box);
		break;
	case GO_BACK:
		if (!flame->zoom)
			return action;
		zoom_to(flame, 0);
		flame->first_row = 0;
		break;
	case CLOSE:
		zoom_out(flame);
		break;
	case FLIP:
		flame->is_upright = !flame->is_upright;
		break;
	case POINT:
		point(flame, box, input);
		break;
	case SEARCH:
	case FIND_NEXT:
	case FIND_PREVIOUS:
		find(flame, action);
		break;
	default:
		return action;
	}
	return NO_ACTION;
}

static void choose(struct pane *pane)
{
	struct flame *flame = (struct flame *)pane;
	const struct flame_box *box = box_of(flame, flame->cursor);
	const struct call_symbol *symbol = box ? symbol_at(flame, box->node) : NULL;

	if (symbol)
		choice_set(&pane->session->chosen, symbol->name, symbol->kind);
	else
		pane->session->chosen.is_made = false;
}

static void deinit(struct pane *pane)
{
	struct flame *flame = (struct flame *)pane;

	vec_deinit(&flame->zoom_path);
	vec_deinit(&flame->cursor_path);
	vec_deinit(&flame->matches);
}

const struct pane_type flame_pane = {
	.title = "Flame",
	.size = sizeof(struct flame),
	.hints = (const struct hint[]){{"Enter", "zoom", GO_IN}, {"Esc", "out", GO_BACK}, {0}},
	.load = load,
	.draw = draw,
	.act = act,
	.choose = choose,
	.deinit = deinit,
};
