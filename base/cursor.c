#include "base/cursor.h"

#include <inttypes.h>

int64_t cursor_sleb(struct cursor *in)
{
	size_t start = in->at;
	uint64_t value = cursor_uleb(in);
	size_t bits = (in->at - start) * 7;

	if (!in->failed && bits && bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}

struct span cursor_string(struct cursor *in)
{
	size_t length = cursor_left(in) ? strnlen(in->data + in->at, cursor_left(in)) : 0;
	struct span text = cursor_bytes(in, length + 1);

	if (text.size)
		text.size--;
	return text;
}

struct error *cursor_check(const struct cursor *in, const char *what)
{
	if (!in->failed)
		return NULL;
	return error_new("offset %" PRIu64 ": %s is cut short", in->origin + in->failed_at, what);
}
