#include "render/label.h"

#include <wchar.h>

#include "base/utf8.h"
#include "render/short_name.h"

#define ELLIPSIS SPAN("…")
#define MONOSPACE_WIDTH 0.61

enum { FIRST_WIDE_CHARACTER = 0x1100, FEWEST_CHARACTERS = 2 };

/* In hundredths of the font's size, after DejaVu Sans and Verdana. */
static const uint8_t ascii_widths[128] = {
	[0 ... '+'] = 84,   [',' ... '/'] = 37,	 ['0' ... '9'] = 64, [':' ... ';'] = 36,
	['<' ... '>'] = 84, ['?' ... '@'] = 100, ['A' ... 'L'] = 73, ['M'] = 87,
	['N' ... 'V'] = 73, ['W'] = 99,		 ['X' ... 'Z'] = 69, ['[' ... ']'] = 42,
	['^'] = 84,	    ['_' ... '`'] = 55,	 ['a' ... 'e'] = 62, ['f'] = 36,
	['g' ... 'h'] = 64, ['i' ... 'j'] = 29,	 ['k'] = 59,	     ['l'] = 28,
	['m'] = 98,	    ['n' ... 'q'] = 63,	 ['r'] = 42,	     ['s'] = 53,
	['t'] = 40,	    ['u' ... 'v'] = 63,	 ['w'] = 82,	     ['x' ... 0x7f] = 62,
};

/* Where the locale does not know the character, the guess is on the wide side. */
static int columns_of(int32_t c)
{
	if (c < FIRST_WIDE_CHARACTER || c == L'…')
		return 1;
	return wcwidth((wchar_t)c) == 1 ? 1 : 2;
}

/* In units of the font's size. */
static double character_width(struct font font, int32_t c)
{
	if (font.is_terminal)
		return columns_of(c);
	if (c < 0 || c >= (int32_t)ARRAY_SIZE(ascii_widths))
		return c < 0 || c >= FIRST_WIDE_CHARACTER ? 1.05 : 0.75;

	double width = c == ' ' || c == '(' || c == ')' ? 0.38 : ascii_widths[c] / 100.0;
	return font.maybe_monospace && width < MONOSPACE_WIDTH ? MONOSPACE_WIDTH : width;
}

/* The longest start of `text` that fits. */
static struct span fitting_part(struct font font, struct span text, double width)
{
	for (struct span rest = text; rest.size;) {
		size_t size = text.size - rest.size;

		width -= character_width(font, utf8_next(&rest)) * font.size;
		if (width < 0)
			return span_slice(text, 0, size);
	}
	return text;
}

static bool fits(struct font font, struct span text, double width)
{
	return fitting_part(font, text, width).size == text.size;
}

double label_width(struct font font, struct span text)
{
	double width = 0;

	while (text.size)
		width += character_width(font, utf8_next(&text));
	return width * font.size;
}

void label_add_cut(struct buffer *out, struct font font, struct span text, double width)
{
	if (fits(font, text, width)) {
		buffer_add(out, text);
		return;
	}

	struct span part = fitting_part(font, text, width - label_width(font, ELLIPSIS));
	if (part.size >= FEWEST_CHARACTERS) {
		buffer_add(out, part);
		buffer_add(out, ELLIPSIS);
	}
}

void label_add_name(struct buffer *out, struct font font, struct span name, double width)
{
	SCOPED(buffer_deinit) struct buffer local = {0};
	SCOPED(buffer_deinit) struct buffer direct = {0};
	SCOPED(buffer_deinit) struct buffer plain = {0};

	if (width < font.size)
		return;
	if (!fits(font, name, width)) {
		short_name_without_folders(&local, name);
		name = buffer_span(&local);
	}
	if (!fits(font, name, width) && span_contains(name, SPAN("::"))) {
		short_name_without_trait(&direct, name);
		name = buffer_span(&direct);
		if (!fits(font, name, width)) {
			short_name_without_arguments(&plain, name);
			name = buffer_span(&plain);
		}

		size_t own_size = name.size - short_name_scopes_size(name);
		while (name.size > own_size && !fits(font, name, width))
			name = short_name_without_outer_scope(name);
	} else if (!fits(font, name, width) && short_name_package_size(name)) {
		name = span_skip(name, short_name_package_size(name));
		if (!fits(font, name, width))
			span_cut(&name, '.');
	}
	label_add_cut(out, font, name, width);
}
