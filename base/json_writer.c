#include "base/json_writer.h"

#include "base/utf8.h"

static bool is_control(int32_t c)
{
	return (c >= 0 && c < 0x20) || (c >= 0x7f && c < 0xa0);
}

void json_add_string(struct buffer *out, struct span text)
{
	buffer_add_char(out, '"');
	while (text.size) {
		int32_t c = utf8_next(&text);

		if (c == '"' || c == '\\')
			buffer_add_char(out, '\\');
		if (is_control(c))
			buffer_printf(out, "\\u%04x", (unsigned)c);
		else
			utf8_add_char(out, c);
	}
	buffer_add_char(out, '"');
}
