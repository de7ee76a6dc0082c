/*
 * Reads little-endian binary data that may be cut or hostile. Past the end it yields zeros and
 * remembers where, so a parser can mirror its format and check once.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/span.h"

struct cursor {
	const char *data;
	size_t size;
	size_t at;
	uint64_t origin; /* where data[0] lies in its file, for messages */
	bool failed;
	size_t failed_at;
};

static inline struct cursor cursor_over(struct span bytes)
{
	return (struct cursor){.data = bytes.data, .size = bytes.size};
}

static inline size_t cursor_left(const struct cursor *in)
{
	return in->size - in->at;
}

/* Marks the data as bad here, and leaves nothing to read. */
static inline void cursor_fail(struct cursor *in)
{
	if (!in->failed)
		in->failed_at = in->at;
	in->failed = true;
	in->at = in->size;
}

/* The next `size` bytes, or none. */
static inline struct span cursor_bytes(struct cursor *in, uint64_t size)
{
	if (size > cursor_left(in))
		cursor_fail(in);
	if (in->failed || !size)
		return SPAN("");
	in->at += size;
	return (struct span){in->data + in->at - size, size};
}

static inline void cursor_skip(struct cursor *in, uint64_t size)
{
	cursor_bytes(in, size);
}

static inline void cursor_seek(struct cursor *in, uint64_t offset)
{
	if (offset > in->size || in->failed)
		cursor_fail(in);
	else
		in->at = offset;
}

/* A cursor over the next `size` bytes, which `in` skips. */
static inline struct cursor cursor_part(struct cursor *in, uint64_t size)
{
	uint64_t origin = in->origin + in->at;
	struct cursor part = cursor_over(cursor_bytes(in, size));

	part.origin = origin;
	part.failed = in->failed;
	return part;
}

#define DEFINE_CURSOR_READER(name, type)                                                           \
	static inline type name(struct cursor *in)                                                 \
	{                                                                                          \
		type value = 0;                                                                    \
		struct span bytes = cursor_bytes(in, sizeof(value));                               \
		if (bytes.size)                                                                    \
			memcpy(&value, bytes.data, sizeof(value));                                 \
		return value;                                                                      \
	}

DEFINE_CURSOR_READER(cursor_u8, uint8_t)
DEFINE_CURSOR_READER(cursor_u16, uint16_t)
DEFINE_CURSOR_READER(cursor_u32, uint32_t)
DEFINE_CURSOR_READER(cursor_u64, uint64_t)

/* Unsigned LEB128, which is also protobuf's varint. */
static inline uint64_t cursor_uleb(struct cursor *in)
{
	uint64_t value = 0;

	/* Nearly all have one byte or two. */
	if (cursor_left(in) >= 2) {
		const uint8_t *bytes = (const uint8_t *)in->data + in->at;

		if (bytes[0] < 0x80) {
			in->at++;
			return bytes[0];
		}
		if (bytes[1] < 0x80) {
			in->at += 2;
			return (bytes[0] & 0x7fU) | (unsigned)bytes[1] << 7;
		}
	}
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(in);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	cursor_fail(in);
	return 0;
}

int64_t cursor_sleb(struct cursor *in);

/* A NUL-terminated string, without its NUL. */
struct span cursor_string(struct cursor *in);

/* "offset N: `what` is cut short", if any read so far failed. */
struct error *cursor_check(const struct cursor *in, const char *what);
