#include "base/utf8.h"

static bool is_character(int32_t code_point)
{
	return code_point >= 0 && code_point <= 0x10ffff &&
	       (code_point < 0xd800 || code_point > 0xdfff);
}

static size_t encoded_size(int32_t code_point)
{
	return 1U + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
}

int32_t utf8_next(struct span *text)
{
	const uint8_t *bytes = (const uint8_t *)text->data;
	size_t left = text->size;

	*text = span_skip(*text, 1);
	if (bytes[0] < 0x80)
		return bytes[0];

	size_t size = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || size > left)
		return UTF8_INVALID;

	int32_t code_point = bytes[0] & (0x7f >> size);
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return UTF8_INVALID;
		code_point = code_point << 6 | (bytes[i] & 0x3f);
	}
	if (!is_character(code_point) || encoded_size(code_point) != size)
		return UTF8_INVALID;
	*text = span_skip(*text, size - 1);
	return code_point;
}

void utf8_add_char(struct buffer *out, int32_t code_point)
{
	static const uint8_t lead[] = {0, 0, 0xc0, 0xe0, 0xf0};

	if (!is_character(code_point))
		code_point = UTF8_REPLACEMENT;

	size_t size = encoded_size(code_point);
	char *bytes = buffer_reserve(out, size);
	for (size_t i = size - 1; i > 0; i--, code_point >>= 6)
		bytes[i] = (char)(0x80 | (code_point & 0x3f));
	bytes[0] = (char)(lead[size] | code_point);
	out->size += size;
}

void utf8_add_valid(struct buffer *out, struct span text)
{
	while (text.size)
		utf8_add_char(out, utf8_next(&text));
}

void utf8_add_printable(struct buffer *out, struct span text)
{
	while (text.size) {
		const char *start = text.data;
		int32_t c = utf8_next(&text);

		if (c >= ' ' && (c < 0x7f || c > 0x9f)) {
			utf8_add_char(out, c);
			continue;
		}
		for (; start < text.data; start++)
			buffer_printf(out, "\\x%02x", (uint8_t)*start);
	}
}
