/*
 * Text on the screen. Whatever is drawn passes through here, and only what a terminal merely shows
 * comes out: controls and invalid bytes as \xNN, and without UTF-8, the rest as ASCII.
 */
#pragma once

#include "agent/explore/terminal/style.h"
#include "base/error.h"
#include "base/span.h"

/* Draws along a row, from `x` up to `end`. */
struct pen {
	int y, x, end;
	struct style style;
};

void canvas_start(void);
void canvas_clear(void);

/* Shows the terminal's cursor there, or with NULL, hides it. */
void canvas_set_caret(const struct pen *pen);

/* For a whole row. */
struct pen pen_at_row(int y, enum role role);

static inline int pen_room(const struct pen *pen)
{
	return pen->end > pen->x ? pen->end - pen->x : 0;
}

/* Takes so many columns off the left or the right of what `pen` has left. */
struct pen pen_take(struct pen *pen, int columns);
struct pen pen_take_right(struct pen *pen, int columns);

/* Text that does not fit ends in an ellipsis. */
void pen_text(struct pen *pen, struct span text);
void pen_printf(struct pen *pen, const char *format, ...) PRINTF_LIKE(2, 3);
void pen_text_as(struct pen *pen, enum role role, struct span text);

/* A function's name, shortened as in the SVG. */
void pen_name(struct pen *pen, struct span name);

/* Repeats one character up to the end. */
void pen_fill(struct pen *pen, const char *character);

int text_columns(struct span text);
