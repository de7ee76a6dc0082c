/* A script or a source, addressed as V8 and source maps do: by line and UTF-16 column. */
#pragma once

#include "base/span.h"
#include "base/vec.h"

/* Both count from 0. Positions sort as the text does. */
static inline uint64_t text_position(uint32_t line, uint32_t column)
{
	return (uint64_t)line << 32 | column;
}

static inline uint32_t position_line(uint64_t position)
{
	return (uint32_t)(position >> 32);
}

struct text_mark {
	uint64_t position;
	size_t offset;
};

/* All zeros is an empty one. */
struct source_text {
	struct span bytes;
	VEC(struct text_mark) marks; /* evenly spaced, since one line may be the whole text */
};

/* Copies `bytes`. */
void source_text_init(struct source_text *text, struct span bytes);
void source_text_deinit(struct source_text *text);

/* The memory that a text of so many bytes takes. */
size_t source_text_cost(size_t size);

/* False if no character starts there. */
bool source_text_offset(const struct source_text *text, uint64_t position, size_t *ret);

uint64_t source_text_position(const struct source_text *text, size_t offset);
