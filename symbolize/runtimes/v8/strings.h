/* JavaScript strings: flat, concatenated, sliced, thin or external, with one or two bytes a unit.
 */
#pragma once

#include "symbolize/runtimes/v8/heap.h"

/* In UTF-16 units. A longer name is cut there, and ends in "...". */
enum { V8_LONGEST_NAME = 1024 };

bool v8_is_string(const struct v8_heap *heap, uint64_t object);

uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string);

/* Appends it as UTF-8. After a failure `out` may have a part of it. */
bool v8_string_append(const struct v8_heap *heap, uint64_t string, struct buffer *out);

/* Appends the position at which each line after the first starts. */
bool v8_string_find_lines(const struct v8_heap *heap, uint64_t string, u32_vec *ret);
