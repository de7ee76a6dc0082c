/* A borrowed run of bytes. It may hold NULs and need not end in one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct span {
	const char *data;
	size_t size;
};

#define SPAN(literal) ((struct span){"" literal, sizeof(literal) - 1})

/* For printf's "%.*s". */
#define SPAN_ARG(span) (int)(span).size, (span).data

/* NULL gives an empty span. */
static inline struct span span_of(const char *text)
{
	return text ? (struct span){text, strlen(text)} : SPAN("");
}

/* The bytes from `start` up to `end`, which must lie within the span. */
static inline struct span span_slice(struct span span, size_t start, size_t end)
{
	return (struct span){span.data + start, end - start};
}

static inline struct span span_skip(struct span span, size_t count)
{
	return span_slice(span, count, span.size);
}

static inline bool span_equal(struct span a, struct span b)
{
	return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

static inline bool span_starts_with(struct span span, struct span prefix)
{
	return span.size >= prefix.size && span_equal(span_slice(span, 0, prefix.size), prefix);
}

static inline bool span_ends_with(struct span span, struct span suffix)
{
	return span.size >= suffix.size &&
	       span_equal(span_skip(span, span.size - suffix.size), suffix);
}

static inline size_t span_common_prefix_size(struct span a, struct span b)
{
	enum { STRIDE = 16 };
	size_t most = a.size < b.size ? a.size : b.size;
	size_t size = 0;

	while (size + STRIDE <= most && !memcmp(a.data + size, b.data + size, STRIDE))
		size += STRIDE;
	while (size < most && a.data[size] == b.data[size])
		size++;
	return size;
}

/* Removes `prefix` if the span starts with it. */
static inline bool span_drop_prefix(struct span *span, struct span prefix)
{
	if (!span_starts_with(*span, prefix))
		return false;
	*span = span_skip(*span, prefix.size);
	return true;
}

/* Removes `suffix` if the span ends with it. */
static inline bool span_drop_suffix(struct span *span, struct span suffix)
{
	if (!span_ends_with(*span, suffix))
		return false;
	span->size -= suffix.size;
	return true;
}

static inline bool span_contains(struct span span, struct span part)
{
	return span.size && memmem(span.data, span.size, part.data, part.size);
}

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static inline struct span span_trim(struct span span)
{
	while (span.size && is_blank(span.data[0]))
		span = span_skip(span, 1);
	while (span.size && is_blank(span.data[span.size - 1]))
		span.size--;
	return span;
}

/* Takes what precedes the first `separator` off `rest`, or all of it when there is none. */
static inline struct span span_cut(struct span *rest, char separator)
{
	const char *at = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
	struct span field = {rest->data, at ? (size_t)(at - rest->data) : rest->size};

	if (rest->size)
		*rest = span_skip(*rest, field.size + (at != NULL));
	return field;
}

/* What follows the last slash. */
static inline struct span span_basename(struct span path)
{
	const char *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;

	return slash ? span_skip(path, (size_t)(slash + 1 - path.data)) : path;
}

/* Bytewise order, as memcmp gives. */
static inline int span_compare(struct span a, struct span b)
{
	size_t shared = a.size < b.size ? a.size : b.size;
	int order = shared ? memcmp(a.data, b.data, shared) : 0;

	return order ? order : (a.size > b.size) - (a.size < b.size);
}
