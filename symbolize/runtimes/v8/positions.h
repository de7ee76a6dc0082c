/* The tables that lead from an offset in code or bytecode to a position in a script. */
#pragma once

#include "symbolize/runtimes/v8/facts.h"

enum { V8_NO_POSITION = -1, V8_NOT_INLINED = -1, V8_FUNCTION_ENTRY = -1 };

struct v8_position {
	int32_t offset;	  /* in UTF-16 units from the start of the script, or V8_NO_POSITION */
	int32_t inlining; /* an index in the code's table of inlined calls, or V8_NOT_INLINED */
};

#define V8_UNKNOWN_POSITION ((struct v8_position){V8_NO_POSITION, V8_NOT_INLINED})

struct v8_position v8_position_unpack(uint64_t bits);

/* That of the last entry at or before `code_offset`. */
struct v8_position v8_position_at(const struct v8_facts *facts, struct span table,
				  int64_t code_offset);

/* The offset of the bytecode that baseline code was compiled from, or V8_FUNCTION_ENTRY. */
bool v8_baseline_bytecode_at(const struct v8_facts *facts, struct span table, struct span bytecode,
			     uint64_t code_offset, int64_t *ret);
