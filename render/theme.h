/* The colours around the data. */
#pragma once

#include <stdint.h>

enum theme { THEME_AUTO, THEME_LIGHT, THEME_DARK };

typedef uint32_t rgb_color; /* 0xRRGGBB */

/* Boxes are light in every theme. */
#define BOX_TEXT_COLOR "#1b1f26"

#define LIGHT_BACKGROUND "#fcfcfd"
#define LIGHT_STRONG "#1c2128"
#define LIGHT_MUTED "#5b6470"
#define DARK_BACKGROUND "#15181e"
#define DARK_STRONG "#e8ebf0"
#define DARK_MUTED "#9aa3b0"

struct theme_colors {
	const char *name, *background, *strong, *muted;
};

/* "auto" is written light, and a style sheet turns it dark where the reader prefers that. */
static inline const struct theme_colors *theme_colors(enum theme theme)
{
	static const struct theme_colors themes[] = {
		[THEME_AUTO] = {"auto", LIGHT_BACKGROUND, LIGHT_STRONG, LIGHT_MUTED},
		[THEME_LIGHT] = {"light", LIGHT_BACKGROUND, LIGHT_STRONG, LIGHT_MUTED},
		[THEME_DARK] = {"dark", DARK_BACKGROUND, DARK_STRONG, DARK_MUTED},
	};

	return &themes[theme];
}

/* `part` runs from 0 to 1. */
static inline rgb_color color_mix(rgb_color from, rgb_color to, double part)
{
	rgb_color color = 0;

	for (unsigned shift = 0; shift < 24; shift += 8) {
		double start = from >> shift & 0xff;

		color |= (rgb_color)(start + ((to >> shift & 0xff) - start) * part + 0.5) << shift;
	}
	return color;
}
