#include "render/flame/packing.h"

#include "render/escape.h"

enum { DIGIT_BITS = 5, MORE_DIGITS = 1 << DIGIT_BITS, LONGEST_NUMBER = 64 / DIGIT_BITS + 1 };

/* A control character, so no escaped name holds it, but one that XML and JSON both allow. */
#define NAME_SEPARATOR '\x7f'

void pack_number(struct buffer *out, uint64_t number)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char *next = buffer_reserve(out, LONGEST_NUMBER);

	for (; number >= MORE_DIGITS; number >>= DIGIT_BITS)
		*next++ = digits[MORE_DIGITS + number % MORE_DIGITS];
	*next++ = digits[number];
	out->size = (size_t)(next - out->data);
}

/* Only ASCII, where each byte is one of JavaScript's characters. */
static size_t shared_start(struct span a, struct span b)
{
	size_t common = span_common_prefix_size(a, b);
	size_t size = 0;

	while (size < common && (unsigned char)a.data[size] < 0x80)
		size++;
	return size;
}

void pack_name(struct buffer *out, struct span name, const struct span *previous)
{
	size_t shared = previous ? shared_start(name, *previous) : 0;

	if (previous)
		buffer_add_char(out, NAME_SEPARATOR);
	pack_number(out, shared);
	escape_add(out, span_skip(name, shared), FOR_JSON_IN_XML);
}
