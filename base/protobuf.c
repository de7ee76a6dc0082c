#include "base/protobuf.h"

#include <sys/param.h>

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };
enum { WIRE_TYPE_BITS = 3, LARGEST_FIELD = (1 << 29) - 1, LONGEST_VARINT = 10 };

/* Member by member: copying in a whole cursor that was just built stalls the CPU. */
static void read_bytes(struct cursor *in, struct protobuf_field *ret)
{
	struct span bytes = cursor_bytes(in, cursor_uleb(in));

	ret->is_bytes = true;
	ret->bytes.data = bytes.data;
	ret->bytes.size = bytes.size;
	ret->bytes.origin = in->origin + in->at - bytes.size;
}

bool protobuf_next(struct cursor *in, struct protobuf_field *ret)
{
	if (!cursor_left(in))
		return false;

	size_t start = in->at;
	uint64_t tag = cursor_uleb(in);
	uint64_t number = tag >> WIRE_TYPE_BITS;

	*ret = (struct protobuf_field){.number = (uint32_t)number};
	switch (tag & ((1 << WIRE_TYPE_BITS) - 1)) {
	case WIRE_VARINT:
		ret->value = cursor_uleb(in);
		break;
	case WIRE_FIXED64:
		ret->value = cursor_u64(in);
		break;
	case WIRE_FIXED32:
		ret->value = cursor_u32(in);
		break;
	case WIRE_BYTES:
		read_bytes(in, ret);
		break;
	default:
		cursor_fail(in);
	}
	if (!number || number > LARGEST_FIELD)
		cursor_fail(in);
	if (in->failed)
		in->failed_at = start;
	return !in->failed;
}

bool protobuf_take_numbers(const struct protobuf_field *field, size_t most, u64_vec *ret)
{
	struct cursor in = field->bytes;

	if (!field->is_bytes)
		vec_push(ret, field->value);
	vec_reserve(ret, MIN(cursor_left(&in), most + 1));

	/* In locals, which a store to the items cannot be taken to change. */
	uint64_t *items = ret->items;
	size_t count = ret->count;
	while (cursor_left(&in) && count <= most)
		items[count++] = cursor_uleb(&in);
	ret->count = count;
	return !in.failed && count <= most;
}

void protobuf_add_varint(struct buffer *out, uint64_t value)
{
	char *at = buffer_reserve(out, LONGEST_VARINT);

	for (; value >= 0x80; value >>= 7)
		*at++ = (char)(value | 0x80);
	*at++ = (char)value;
	out->size = (size_t)(at - out->data);
}

void protobuf_add_number(struct buffer *out, uint32_t field, uint64_t value)
{
	if (!value)
		return;
	protobuf_add_varint(out, field << WIRE_TYPE_BITS | WIRE_VARINT);
	protobuf_add_varint(out, value);
}

void protobuf_add_bytes(struct buffer *out, uint32_t field, struct span bytes)
{
	protobuf_add_varint(out, field << WIRE_TYPE_BITS | WIRE_BYTES);
	protobuf_add_varint(out, bytes.size);
	buffer_add(out, bytes);
}
