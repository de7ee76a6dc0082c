#include "agent/explore/panes/list.h"

#include <sys/param.h>

#include "base/quantity.h"

enum { WHEEL_ROWS = 3 };

void list_place(struct list *list, int top, int height)
{
	size_t rows = (size_t)MAX(height, 1);

	list->top = top;
	list->height = (int)rows;
	list->cursor = MIN(list->cursor, list->count - (list->count > 0));
	list->first = MIN(list->first, MIN(list->cursor, list->count - MIN(list->count, rows)));
	if (list->cursor >= list->first + rows)
		list->first = list->cursor + 1 - rows;
}

size_t list_end(const struct list *list)
{
	return MIN(list->count, list->first + (size_t)list->height);
}

struct pen list_pen(const struct list *list, size_t row)
{
	struct pen pen = pen_at_row(list->top + (int)(row - list->first),
				    row == list->cursor ? ROLE_SELECTED : ROLE_PLAIN);
	struct pen background = pen;

	if (row == list->cursor)
		pen_fill(&background, " ");
	return pen;
}

static size_t moved(const struct list *list, size_t row, int by)
{
	if (by < 0)
		return row - MIN(row, (size_t)-by);
	return MIN(row + (size_t)by, list->count - (list->count > 0));
}

static void scroll_by(struct list *list, int rows)
{
	list->first = moved(list, list->first, rows);
	list->cursor = moved(list, list->cursor, rows);
}

void pane_say_no_row_matches(const struct pane *pane)
{
	session_say(pane->session, "no row matches %s", pane->session->search_text);
}

/* A new search starts at the cursor's own row. */
static void find(struct list *list, struct pane *pane, row_text *text, enum action action)
{
	size_t step = action == FIND_PREVIOUS ? list->count - 1 : 1;

	for (size_t i = 0; i < list->count; i++) {
		size_t row = (list->cursor + (i + (action != SEARCH)) * step) % list->count;

		if (session_finds(pane->session, text(pane, row))) {
			list->cursor = row;
			return;
		}
	}
	pane_say_no_row_matches(pane);
}

static enum action point(struct list *list, int y)
{
	size_t row = list->first + (size_t)(y - list->top);

	if (y < list->top || row >= list_end(list))
		return NO_ACTION;
	if (row == list->cursor)
		return GO_IN;
	list->cursor = row;
	return NO_ACTION;
}

enum action list_act(struct list *list, struct pane *pane, row_text *text, enum action action,
		     struct input input)
{
	switch (action) {
	case MOVE_UP:
	case MOVE_DOWN:
		list->cursor = moved(list, list->cursor, action == MOVE_UP ? -1 : 1);
		break;
	case MOVE_PAGE_UP:
	case MOVE_PAGE_DOWN:
		scroll_by(list, action == MOVE_PAGE_UP ? -list->height : list->height);
		break;
	case SCROLL_UP:
	case SCROLL_DOWN:
		scroll_by(list, action == SCROLL_UP ? -WHEEL_ROWS : WHEEL_ROWS);
		break;
	case MOVE_TO_START:
	case MOVE_TO_END:
		list->cursor = action == MOVE_TO_START ? 0 : moved(list, list->count, 0);
		break;
	case SEARCH:
	case FIND_NEXT:
	case FIND_PREVIOUS:
		find(list, pane, text, action);
		break;
	case POINT:
		return point(list, input.y);
	default:
		return action;
	}
	return NO_ACTION;
}

void list_draw_position(const struct list *list, struct pen *status)
{
	AUTO(free)
	char *text = xasprintf(" %s/%s ", format_count(list->cursor + 1).text,
			       format_count(list->count).text);
	struct pen pen = pen_take_right(status, (int)strlen(text));

	pen_text(&pen, span_of(text));
}

void pane_draw_note(const struct pane *pane, const char *note, const char *remedy)
{
	const struct span lines[] = {span_of(note), span_of(remedy)};

	for (int i = 0; i < (int)ARRAY_SIZE(lines); i++) {
		struct pen pen = pen_at_row(pane->top + (pane->height - 2) / 2 + i,
					    i ? ROLE_FAINT : ROLE_PLAIN);

		pen_take(&pen, (pen_room(&pen) - text_columns(lines[i])) / 2);
		pen_text(&pen, lines[i]);
	}
}
