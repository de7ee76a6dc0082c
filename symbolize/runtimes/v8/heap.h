/* Objects in a V8 heap. Any pointer may be stale, so each object's type is checked before use. */
#pragma once

#include "bpf/shared/runtimes/v8_frame.h"
#include "symbolize/runtimes/v8/facts.h"
#include "symbolize/target/stack_copy.h"

enum { V8_NO_TYPE = 0x10000, V8_ARRAY_LENGTH = 8, V8_ARRAY_ITEMS = 16 };

struct v8_heap {
	const struct v8_facts *facts;
	struct target_memory *memory;
};

/* Each is 0 if it cannot be read. */
uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset);
int32_t v8_integer_field(const struct v8_heap *heap, uint64_t object, uint64_t offset);
uint64_t v8_array_item(const struct v8_heap *heap, uint64_t array, uint64_t index);

/* V8_NO_TYPE for what is no object. */
uint32_t v8_type(const struct v8_heap *heap, uint64_t object);

/* `type` may be 0, for one that this version lacks. */
static inline bool v8_has_type(const struct v8_heap *heap, uint64_t object, uint32_t type)
{
	return type && v8_type(heap, object) == type;
}

/* Replaces the content of `ret` with that of a ByteArray. */
bool v8_read_byte_array(const struct v8_heap *heap, uint64_t array, struct buffer *ret);
