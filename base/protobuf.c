#include "base/protobuf.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };
enum { WIRE_TYPE_BITS = 3, LARGEST_FIELD = (1 << 29) - 1, LONGEST_VARINT = 10 };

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
		ret->is_bytes = true;
		ret->bytes = cursor_part(in, cursor_uleb(in));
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

bool protobuf_take_numbers(struct protobuf_field *field, size_t most, u64_vec *ret)
{
	if (!field->is_bytes)
		vec_push(ret, field->value);
	while (cursor_left(&field->bytes) && ret->count <= most)
		vec_push(ret, cursor_uleb(&field->bytes));
	return !field->bytes.failed && ret->count <= most;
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
