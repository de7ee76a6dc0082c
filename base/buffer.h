/* Bytes being put together. All zeros is an empty buffer. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/span.h"

struct buffer {
	char *data;
	size_t size, capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);

/* Room for `extra` bytes past the end. The caller writes there and raises `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
	if (!buffer->data || buffer->capacity - buffer->size <= extra)
		buffer_grow(buffer, extra);
	return buffer->data + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, struct span bytes)
{
	if (!bytes.size)
		return;
	memcpy(buffer_reserve(buffer, bytes.size), bytes.data, bytes.size);
	buffer->size += bytes.size;
}

static inline void buffer_add_char(struct buffer *buffer, char c)
{
	*buffer_reserve(buffer, 1) = c;
	buffer->size++;
}

static inline struct span buffer_span(const struct buffer *buffer)
{
	return (struct span){buffer->data ? buffer->data : "", buffer->size};
}

static inline void buffer_swap(struct buffer *a, struct buffer *b)
{
	struct buffer was_a = *a;

	*a = *b;
	*b = was_a;
}

void buffer_add_u64(struct buffer *buffer, uint64_t value);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Appends what is left to read from `fd`. More than `limit` bytes is an error (EFBIG). */
struct error *buffer_read_fd(struct buffer *buffer, int fd, size_t limit);

/* The same for a small file that we trust, such as one in /proc. The error names the path. */
struct error *buffer_read_file(struct buffer *buffer, const char *path, size_t limit);

/* The content as a C string, valid until the next change. */
const char *buffer_text(struct buffer *buffer);

/* The content as a C string that the caller frees. The buffer is left empty. */
char *buffer_take_text(struct buffer *buffer);

void buffer_deinit(struct buffer *buffer);
