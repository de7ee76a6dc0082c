#include "agent/explore/terminal/canvas.h"

#include <langinfo.h>
#include <sys/param.h>
#include <wchar.h>

#include "agent/explore/terminal/curses_library.h"
#include "agent/explore/terminal/terminal.h"
#include "base/utf8.h"
#include "base/vec.h"
#include "render/label.h"

typedef VEC(wchar_t) wide_text;

static bool has_utf8;

void canvas_start(void)
{
	has_utf8 = !strcmp(nl_langinfo(CODESET), "UTF-8");
	styles_start();
}

void canvas_clear(void)
{
	curses->werase(whole_window);
}

void canvas_set_caret(const struct pen *pen)
{
	curses->curs_set(pen != NULL);
	curses->wmove(whole_window, pen ? pen->y : terminal_rows() - 1, pen ? pen->x : 0);
}

/* A character with no width of its own could reorder or hide its neighbours. */
static wchar_t shown_as(int32_t code_point)
{
	static const wchar_t ours[] = L"…·▏│░─▸▾→←↑↓━×";
	static const wchar_t plain[] = L"~-||.-+-><^v=x";
	wchar_t c = (wchar_t)code_point;

	if (c < 0x80)
		return c;
	if (has_utf8)
		return wcwidth(c) > 0 ? c : UTF8_REPLACEMENT;

	const wchar_t *known = wcschr(ours, c);
	return known ? plain[known - ours] : L'?';
}

static int columns_of(wchar_t c)
{
	return c < 0x80 ? 1 : wcwidth(c);
}

/* Gives its width. */
static int widen(struct span text, wide_text *ret)
{
	SCOPED(buffer_deinit) struct buffer printable = {0};
	int columns = 0;

	utf8_add_printable(&printable, text);
	for (struct span rest = buffer_span(&printable); rest.size;) {
		vec_push(ret, shown_as(utf8_next(&rest)));
		columns += columns_of(vec_last(ret));
	}
	return columns;
}

int text_columns(struct span text)
{
	SCOPED(vec_deinit) wide_text wide = {0};

	return widen(text, &wide);
}

struct pen pen_at_row(int y, enum role role)
{
	return (struct pen){y, 0, terminal_columns(), style_of(role)};
}

struct pen pen_take(struct pen *pen, int columns)
{
	struct pen part = *pen;

	pen->x = part.end = pen->x + MIN(MAX(columns, 0), pen_room(pen));
	return part;
}

struct pen pen_take_right(struct pen *pen, int columns)
{
	struct pen part = *pen;

	pen->end = part.x = pen->end - MIN(MAX(columns, 0), pen_room(pen));
	return part;
}

static void put(struct pen *pen, wide_text *wide, int columns)
{
	/* ncurses reads one character past the count that it is given. */
	vec_push(wide, 0);
	if (*wide->items && curses->wmove(whole_window, pen->y, pen->x) == OK) {
		curses->wattr_set(whole_window, pen->style.attributes, pen->style.pair, NULL);
		curses->waddnwstr(whole_window, wide->items, (int)wide->count - 1);
	}
	pen->x += columns;
}

void pen_text(struct pen *pen, struct span text)
{
	SCOPED(vec_deinit) wide_text wide = {0};
	int columns = widen(text, &wide), room = pen_room(pen);

	if (!room)
		return;
	if (columns > room) {
		while (wide.count && columns >= room)
			columns -= columns_of(wide.items[--wide.count]);
		vec_push(&wide, shown_as(L'…'));
		columns++;
	}
	put(pen, &wide, columns);
}

void pen_printf(struct pen *pen, const char *format, ...)
{
	AUTO(free) char *text = FORMATTED(format);

	pen_text(pen, span_of(text));
}

void pen_text_as(struct pen *pen, enum role role, struct span text)
{
	struct style usual = pen->style;

	pen->style = style_of(role);
	pen_text(pen, text);
	pen->style = usual;
}

void pen_name(struct pen *pen, struct span name)
{
	SCOPED(buffer_deinit) struct buffer printable = {0};
	SCOPED(buffer_deinit) struct buffer label = {0};

	utf8_add_printable(&printable, name);
	label_add_name(&label, TERMINAL_FONT, buffer_span(&printable), pen_room(pen));
	pen_text(pen, buffer_span(&label));
}

void pen_fill(struct pen *pen, const char *character)
{
	SCOPED(vec_deinit) wide_text wide = {0};
	struct span text = span_of(character);
	wchar_t shown = shown_as(utf8_next(&text));

	for (int i = pen_room(pen); i > 0; i--)
		vec_push(&wide, shown);
	put(pen, &wide, (int)wide.count);
}
