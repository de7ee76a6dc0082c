/* Fits text into a width without knowing the reader's font: the estimate is for a wide one. */
#pragma once

#include "base/buffer.h"

struct font {
	double size;
	bool maybe_monospace;
	bool is_terminal;
};

/* Widths are then in columns. */
#define TERMINAL_FONT ((struct font){.size = 1, .is_terminal = true})

double label_width(struct font font, struct span text);

/* Appends `text`, or as much of it as fits with an ellipsis, or nothing. It needs escaping. */
void label_add_cut(struct buffer *out, struct font font, struct span text, double width);

/*
 * The same for a function's name, which first gives up what says least: folders, a Rust trait,
 * arguments, then its outer scopes, or its package and class. flame/label.js does the same in the
 * browser.
 */
void label_add_name(struct buffer *out, struct font font, struct span name, double width);
