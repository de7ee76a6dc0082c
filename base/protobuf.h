/* The protobuf wire format: as much as pprof and the push protocols use. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vec.h"

struct protobuf_field {
	uint32_t number;
	bool is_bytes;	     /* a string, a message or a packed list */
	uint64_t value;	     /* otherwise */
	struct cursor bytes; /* when is_bytes */
};

/* False at the end of the message, or when it is damaged: then `in` has failed. */
bool protobuf_next(struct cursor *in, struct protobuf_field *ret);

/*
 * Appends the numbers of a repeated field, packed or not. False if they are damaged, or would make
 * `ret` longer than `most`.
 */
bool protobuf_take_numbers(const struct protobuf_field *field, size_t most, u64_vec *ret);

/* A bare varint, as in a packed list. */
void protobuf_add_varint(struct buffer *out, uint64_t value);

/* A varint field. Zero, the default, is left out. */
void protobuf_add_number(struct buffer *out, uint32_t field, uint64_t value);

/* A string, a finished message or a packed list. */
void protobuf_add_bytes(struct buffer *out, uint32_t field, struct span bytes);
