/* See V8's src/codegen/source-position-table.cc and src/baseline/bytecode-offset-iterator.cc. */
#include "symbolize/runtimes/v8/positions.h"

#include "base/cursor.h"

enum { OFFSET_BITS = 30, INLINING_BITS = 16, FLAG_BITS = 2, PREFIX_OPCODES = 4 };

/* From the lowest bit: whether it is in V8's own source, then each member plus one. */
struct v8_position v8_position_unpack(uint64_t bits)
{
	return (struct v8_position){
		bits & 1 ? V8_NO_POSITION : (int32_t)(bits >> 1 & ((1U << OFFSET_BITS) - 1)) - 1,
		(int32_t)(bits >> (1 + OFFSET_BITS) & ((1U << INLINING_BITS) - 1)) - 1};
}

struct v8_position v8_position_at(const struct v8_facts *facts, struct span table,
				  int64_t code_offset)
{
	struct cursor in = cursor_over(table);
	int64_t entry_offset = V8_FUNCTION_ENTRY;
	uint64_t bits = 0;

	while (cursor_left(&in)) {
		/* Without flags, a sign bit marks what is not a statement. */
		entry_offset +=
			(uint32_t)cursor_uleb(&in) >> (facts->positions_have_flags ? FLAG_BITS : 1);
		if (entry_offset > code_offset)
			break;

		uint64_t zigzag = cursor_uleb(&in);
		bits += zigzag >> 1 ^ -(zigzag & 1);
	}
	return in.failed ? V8_UNKNOWN_POSITION : v8_position_unpack(bits);
}

/* 0 for what is no bytecode. The prefixes take turns to double and quadruple the operands. */
static size_t next_bytecode_size(const struct v8_facts *facts, struct span rest)
{
	struct cursor in = cursor_over(rest);
	uint8_t opcode = cursor_u8(&in);
	size_t size = opcode < PREFIX_OPCODES
			      ? 1U + facts->bytecode_sizes[1 + opcode % 2][cursor_u8(&in)]
			      : facts->bytecode_sizes[0][opcode];

	return in.failed || size > rest.size ? 0 : size;
}

/* The table has the size of the prologue, and then that of each bytecode's instructions. */
bool v8_baseline_bytecode_at(const struct v8_facts *facts, struct span table, struct span bytecode,
			     uint64_t code_offset, int64_t *ret)
{
	struct cursor in = cursor_over(table);
	uint64_t code_end = cursor_uleb(&in);

	*ret = V8_FUNCTION_ENTRY;
	for (size_t at = 0; code_end <= code_offset && !in.failed;) {
		size_t size = next_bytecode_size(facts, span_skip(bytecode, at));

		if (!size)
			return false;
		*ret = (int64_t)at;
		at += size;
		code_end += cursor_uleb(&in);
	}
	return !in.failed;
}
