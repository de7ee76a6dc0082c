/* Compiled code: which function it is of, and which functions are running at an address in it. */
#pragma once

#include "symbolize/runtimes/v8/heap.h"
#include "symbolize/runtimes/v8/positions.h"

struct v8_code {
	uint64_t object;
	uint64_t offset;	/* of the address in its instructions */
	uint64_t bytecode;	/* for baseline code, what it was compiled from; otherwise 0 */
	uint64_t deopt, shared; /* for optimized code, its data and its function; otherwise 0 */
};

/* A function, and the position in it that is running. */
struct v8_activation {
	uint64_t shared;
	int32_t position;
};

typedef VEC(struct v8_activation) v8_activation_vec;

uint32_t v8_code_identity_at(const struct v8_heap *heap, uint64_t address);

/* False unless the instructions at `address` still have that V8_TAG_CODE. */
bool v8_code_find(const struct v8_heap *heap, uint64_t address, uint64_t identity,
		  struct v8_code *ret);

/* Each is V8_NO_POSITION if it is unknown. */
int32_t v8_bytecode_position(const struct v8_heap *heap, uint64_t bytecode, int64_t offset);
int32_t v8_baseline_position(const struct v8_heap *heap, const struct v8_code *code);

/* Appends the innermost function, and so on out to the code's own. */
bool v8_optimized_activations(const struct v8_heap *heap, const struct v8_code *code,
			      v8_activation_vec *ret);

/* Appends the pattern, if `code` was compiled from that regular expression's `data`. */
bool v8_regexp_source(const struct v8_heap *heap, const struct v8_code *code, uint64_t data,
		      struct buffer *out);
