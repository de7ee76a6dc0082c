/* The colours of boxes. A name has the same colour in every graph drawn with one palette. */
#pragma once

#include "profile/tree/call_tree.h"
#include "render/flame/states.h"
#include "render/theme.h"

#define ROOT_COLOR 0xd5d9e0U

struct paint {
	rgb_color color;
	struct span meaning; /* for the legend */
	rgb_color swatch;    /* stands for all colours with this meaning */
};

struct palette;

/* For --colors. They end with NULL. */
const char *const *palette_names(void);

/* `name` is one of those. */
const struct palette *palette_named(const char *name);

struct paint palette_paint(const struct palette *palette, const struct call_symbol *symbol);

/* Few colours, so that thin boxes can share a path. */
enum { SHADES = 12 };

/* The palette "state" goes by the box, and takes only the shade from its name. */
unsigned palette_shade(struct span name);
struct paint palette_paint_state(enum box_state state, unsigned shade);

/* The shades of a diff run from -DIFF_SHADES (shrank most) through 0 to DIFF_SHADES (grew most). */
enum { DIFF_SHADES = 10, DIFF_NOISE_SHADES = 2 };

rgb_color palette_diff_color(int shade, bool negate);
