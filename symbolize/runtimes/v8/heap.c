#include "symbolize/runtimes/v8/heap.h"

enum { MAP_INSTANCE_TYPE = 12, LARGEST_TABLE = 8 * 1024 * 1024 };

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return v8_is_object(object) ? target_memory_number(heap->memory, object - 1 + offset, 8)
				    : 0;
}

/* A small integer lies in the upper half of its word. */
int32_t v8_integer_field(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return (int32_t)(v8_field(heap, object, offset) >> 32);
}

uint64_t v8_array_item(const struct v8_heap *heap, uint64_t array, uint64_t index)
{
	int32_t length = v8_integer_field(heap, array, V8_ARRAY_LENGTH);

	return length > 0 && index < (uint64_t)length
		       ? v8_field(heap, array, V8_ARRAY_ITEMS + 8 * index)
		       : 0;
}

uint32_t v8_type(const struct v8_heap *heap, uint64_t object)
{
	uint64_t map = v8_field(heap, object, 0);
	uint16_t type;

	/* The collector has copied it, and left the new address here. The fields are intact. */
	if (map && map % 8 == 0)
		map = v8_field(heap, map + 1, 0);
	if (!v8_is_object(map) ||
	    !target_memory_read(heap->memory, map - 1 + MAP_INSTANCE_TYPE, sizeof(type), &type))
		return V8_NO_TYPE;
	return type;
}

bool v8_read_byte_array(const struct v8_heap *heap, uint64_t array, struct buffer *ret)
{
	uint32_t length = (uint32_t)v8_integer_field(heap, array, V8_ARRAY_LENGTH);

	ret->size = 0;
	return (v8_has_type(heap, array, heap->facts->type.byte_array) ||
		v8_has_type(heap, array, heap->facts->type.trusted_byte_array)) &&
	       length <= LARGEST_TABLE &&
	       target_memory_append(heap->memory, array - 1 + V8_ARRAY_ITEMS, length, ret);
}
