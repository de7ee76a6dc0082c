/* How text looks, in 256 colours, in 16 or 8, and in none. */
#pragma once

#include <stdbool.h>

#include "render/theme.h"

/* All zeros is the terminal's own look. */
struct style {
	short pair;
	unsigned attributes;
};

enum role {
	ROLE_PLAIN,
	ROLE_FAINT,
	ROLE_STRONG,
	ROLE_BAR,
	ROLE_ACTIVE_TAB,
	ROLE_HEADING,
	ROLE_SELECTED,
	ROLE_SELECTED_CHANGE, /* in a diff's flame graph, where blue has a meaning */
	ROLE_MATCH,
	ROLE_KEY,
	ROLE_WARNING,
	ROLE_HOT, /* or grew */
	ROLE_WARM,
	ROLE_SHRANK,
	ROLE_COUNT,
};

/* Finds out what the terminal and NO_COLOR allow. */
void styles_start(void);

/* 0, 8, 16 or 256. */
int style_color_count(void);

struct style style_of(enum role role);

/* Dark text on the nearest colour that there is. */
struct style style_on(rgb_color color);
