#include "agent/explore/terminal/style.h"

#include <sys/param.h>

#include "agent/explore/terminal/curses_library.h"

enum { OWN = -1, BRIGHT = 8, CUBE = 16, GREYS = 232, MOST_COLORS = 256 };

struct look {
	short text, background;
	unsigned attributes;
};

static const struct {
	struct look rich, basic;
	unsigned colorless;
} looks[ROLE_COUNT] = {
	[ROLE_PLAIN] = {{OWN, OWN}, {OWN, OWN}},
	[ROLE_FAINT] = {{244, OWN}, {OWN, OWN, A_DIM}, A_DIM},
	[ROLE_STRONG] = {{OWN, OWN, A_BOLD}, {OWN, OWN, A_BOLD}, A_BOLD},
	[ROLE_BAR] = {{252, 238}, {COLOR_BLACK, COLOR_WHITE}, A_REVERSE},
	[ROLE_ACTIVE_TAB] = {{231, 26, A_BOLD}, {COLOR_WHITE, COLOR_BLUE, A_BOLD}, A_BOLD},
	[ROLE_HEADING] = {{16, 109}, {COLOR_BLACK, COLOR_GREEN}, A_UNDERLINE},
	[ROLE_SELECTED] = {{231, 26, A_BOLD}, {COLOR_WHITE, COLOR_BLUE, A_BOLD}, A_REVERSE},
	[ROLE_SELECTED_CHANGE] = {{231, 28, A_BOLD}, {COLOR_BLACK, COLOR_YELLOW}, A_REVERSE},
	[ROLE_MATCH] = {{231, 163, A_BOLD},
			{COLOR_WHITE, COLOR_MAGENTA, A_BOLD},
			A_BOLD | A_UNDERLINE},
	[ROLE_KEY] = {{32, OWN, A_BOLD}, {COLOR_CYAN, OWN, A_BOLD}, A_BOLD},
	[ROLE_WARNING] = {{16, 220}, {COLOR_BLACK, COLOR_YELLOW}, A_BOLD},
	[ROLE_HOT] = {{203, OWN}, {COLOR_RED, OWN}},
	[ROLE_WARM] = {{34, OWN}, {COLOR_GREEN, OWN}},
	[ROLE_SHRANK] = {{33, OWN}, {COLOR_CYAN, OWN}},
};

static int color_count;
static short pair_count;
static struct style role_styles[ROLE_COUNT];
static short pairs_by_background[MOST_COLORS];

static short add_pair(short text, short background)
{
	if (text == OWN && background == OWN)
		return 0;
	if (curses->init_pair(++pair_count, text, background) != OK)
		return 0;
	return pair_count;
}

void styles_start(void)
{
	const char *no_color = getenv("NO_COLOR");
	int count = no_color && *no_color ? 0 : curses->tigetnum("colors");

	/* Past 256, numbers are RGB values, but for the first eight. */
	color_count = count == MOST_COLORS		  ? count
		      : count < 8			  ? 0
		      : count < 16 || count > MOST_COLORS ? 8
							  : 16;
	if (color_count && (curses->start_color() != OK || curses->use_default_colors() != OK))
		color_count = 0;
	for (size_t role = 0; role < ROLE_COUNT; role++) {
		struct look look =
			color_count == MOST_COLORS ? looks[role].rich : looks[role].basic;

		role_styles[role] = color_count
					    ? (struct style){add_pair(look.text, look.background),
							     look.attributes}
					    : (struct style){0, looks[role].colorless};
	}
}

int style_color_count(void)
{
	return color_count;
}

struct style style_of(enum role role)
{
	return role_styles[role];
}

/* The steps of xterm's cube are 0, 95, 135, 175, 215 and 255. */
static int cube_step(int level, int brightest)
{
	/* A little more saturated, or native code's orange would round to the kernel's red. */
	level -= (brightest - level) / 8;
	return level < 48 ? 0 : level < 115 ? 1 : (level - 35) / 40;
}

static int nearest_color(int red, int green, int blue)
{
	int most = MAX(red, MAX(green, blue)), least = MIN(red, MIN(green, blue));

	if (color_count == MOST_COLORS && most - least < 17)
		return GREYS + MIN(MAX(green - 3, 0) / 10, 23);
	if (color_count == MOST_COLORS)
		return CUBE + 36 * cube_step(red, most) + 6 * cube_step(green, most) +
		       cube_step(blue, most);
	if (most - least < 40)
		return COLOR_WHITE;

	/* By hue. Black cannot be read on blue, so cyan stands in for it. */
	int cut = least + (most - least) / 3;
	int hue = (red > cut ? COLOR_RED : 0) | (green > cut ? COLOR_GREEN : 0) |
		  (blue > cut ? COLOR_BLUE : 0);
	if (green == most && red < most - 16 && hue == COLOR_YELLOW)
		hue = COLOR_GREEN;
	return (hue == COLOR_BLUE ? COLOR_CYAN : hue) +
	       (color_count > BRIGHT && least > 0x88 ? BRIGHT : 0);
}

struct style style_on(rgb_color color)
{
	if (!color_count)
		return (struct style){0};

	int background =
		nearest_color((uint8_t)(color >> 16), (uint8_t)(color >> 8), (uint8_t)color);
	short *pair = &pairs_by_background[background];
	if (!*pair)
		*pair = add_pair(color_count == MOST_COLORS ? CUBE : COLOR_BLACK,
				 (short)background);
	return (struct style){*pair};
}
