#include "render/escape.h"

#include "base/utf8.h"

static const char *const escapes[][128] = {
	[FOR_XML] = {['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;"},
	[FOR_JSON_IN_XML] = {['<'] = "\\u003c",
			     ['>'] = "\\u003e",
			     ['&'] = "\\u0026",
			     ['"'] = "\\\"",
			     ['\\'] = "\\\\"},
	/* graphviz would pass "&#0;" on as a character reference, however it is escaped. */
	[FOR_DOT] = {['&'] = "&amp;", [';'] = ":", ['"'] = "\\\"", ['\\'] = "\\\\"},
};

static bool is_showable(int32_t c)
{
	bool is_control = c < ' ' || (c >= 0x7f && c < 0xa0);
	bool sets_direction = (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);

	return !is_control && !sets_direction && c != 0xfffe && c != 0xffff;
}

void escape_add(struct buffer *out, struct span text, enum escape_target target)
{
	const char *const *table = escapes[target];

	while (text.size) {
		const unsigned char *bytes = (const unsigned char *)text.data;
		size_t plain = 0;

		while (plain < text.size && bytes[plain] >= ' ' && bytes[plain] < 0x7f &&
		       !table[bytes[plain]])
			plain++;
		buffer_add(out, span_slice(text, 0, plain));
		text = span_skip(text, plain);
		if (!text.size)
			return;

		int32_t c = utf8_next(&text);
		if (c == '\t' || c == '\n' || c == '\r')
			buffer_add_char(out, ' ');
		else if (!is_showable(c))
			utf8_add_char(out, UTF8_REPLACEMENT);
		else if (c < 0x7f)
			buffer_add(out, span_of(table[c]));
		else
			utf8_add_char(out, c);
	}
}
