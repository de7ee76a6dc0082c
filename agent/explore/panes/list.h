/* The cursor and the scrolling of a pane that is made of rows. */
#pragma once

#include "agent/explore/panes/pane.h"

struct list {
	size_t count, cursor;
	size_t first;	 /* the row that is drawn first */
	int top, height; /* on the screen */
};

/* Puts it on the screen, with the cursor in sight. */
void list_place(struct list *list, int top, int height);

/* The row after the last one in sight. */
size_t list_end(const struct list *list);

/* For a row in sight, which it has painted if the cursor is there. */
struct pen list_pen(const struct list *list, size_t row);

/* What a row is searched by. It has a NUL behind it. */
typedef struct span row_text(struct pane *pane, size_t row);

/* Moves, points and finds, as a pane's `act`. A click on the cursor's row gives GO_IN. Only a
 * search needs `text`. */
enum action list_act(struct list *list, struct pane *pane, row_text *text, enum action action,
		     struct input input);

/* Draws the like of "3/120" at the right of `status`. */
void list_draw_position(const struct list *list, struct pen *status);

/* Words in the middle of an empty pane. `remedy` may be NULL. */
void pane_draw_note(const struct pane *pane, const char *note, const char *remedy);

void pane_say_no_row_matches(const struct pane *pane);
