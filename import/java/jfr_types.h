/*
 * The types of a JFR chunk. The format fixes no event's layout: each chunk has a metadata event
 * that lists the fields of every type, and those differ from one JDK to the next.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/idmap.h"
#include "base/interner.h"

/* The fields that we use, by their names in whichever type. */
enum jfr_name {
	JFR_UNUSED,
	JFR_START_TIME,
	JFR_DURATION,
	JFR_THREAD,
	JFR_STACK_TRACE,
	JFR_CLASS,
	JFR_WEIGHT,
	JFR_TLAB_SIZE,
	JFR_ALLOCATION_SIZE,
	JFR_SAMPLING_PERIOD,
	JFR_LOST_SAMPLES,
	JFR_AMOUNT,
	JFR_TRUNCATED,
	JFR_FRAMES,
	JFR_METHOD,
	JFR_LINE_NUMBER,
	JFR_TYPE,
	JFR_NAME,
	JFR_DESCRIPTOR,
	JFR_JAVA_NAME,
	JFR_OS_NAME,
	JFR_OS_THREAD_ID,
	JFR_NAME_COUNT,
};

enum jfr_layout { JFR_STRUCT, JFR_BYTE, JFR_INTEGER, JFR_FLOAT, JFR_DOUBLE, JFR_STRING };

struct jfr_field {
	enum jfr_name name;
	uint64_t type_id;
	const struct jfr_type *type;
	bool is_array;
	bool is_constant; /* what is stored is a key in the pool of its type */
};

struct jfr_type {
	struct span name;
	enum jfr_layout layout;
	uint32_t number; /* its index */
	uint32_t first_field, field_count;
};

/* All zeros is an empty one. */
struct jfr_types {
	VEC(struct jfr_type) all;
	VEC(struct jfr_field) fields;
	struct idmap numbers; /* by id */
	struct interner strings;
};

/* `in` is the metadata event, past its size and type. `types` must be empty. */
struct error *jfr_types_read(struct jfr_types *types, struct cursor in);
void jfr_types_deinit(struct jfr_types *types);

/* NULL if there is none. */
const struct jfr_type *jfr_type_by_id(const struct jfr_types *types, uint64_t id);

/* LEB128, but that the ninth byte is the last and has eight bits. */
static inline uint64_t jfr_integer(struct cursor *in)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 56; shift += 7) {
		uint8_t byte = cursor_u8(in);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return value | (uint64_t)cursor_u8(in) << 56;
}

/*
 * Takes a string, and appends it as UTF-8 unless `out` is NULL. True if it is only a key in the
 * pool of strings, which is then in *ret_key.
 */
bool jfr_string(struct cursor *in, struct buffer *out, uint64_t *ret_key);
