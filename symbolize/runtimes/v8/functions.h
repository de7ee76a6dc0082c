/* Functions and their scripts, read from a SharedFunctionInfo and then remembered. */
#pragma once

#include "base/idmap.h"
#include "base/interner.h"
#include "symbolize/runtimes/v8/heap.h"

#define V8_IDENTITY_MASK ((1ULL << V8_IDENTITY_BITS) - 1)

/* Both count from 1, and are 0 if unknown. A column counts UTF-16 units. */
struct v8_place {
	uint32_t line, column;
};

struct v8_script {
	struct span url;
	int32_t line_offset, column_offset; /* of its text in what the URL names */
	uint32_t length;
	bool has_lines;
	u32_vec line_starts;
};

struct v8_known_function {
	struct span name;
	uint32_t script; /* an index */
	int32_t start;	 /* its position in that */
};

struct v8_functions {
	const struct v8_heap *heap;
	const struct v8_layout *layout;

	struct interner strings;
	VEC(struct v8_script) scripts;
	VEC(struct v8_known_function) functions;
	struct idmap script_indexes, function_indexes;
	size_t line_count;
};

/* What the step would make of the function that is now at `shared`; 0 if there is none. */
uint64_t v8_identity_at(const struct v8_functions *functions, uint64_t shared);

/* The function that had that V8_TAG_IDENTITY while it was at `shared`. */
bool v8_functions_find(struct v8_functions *functions, uint64_t shared, uint64_t identity,
		       struct v8_known_function *ret);

struct v8_place v8_script_place(const struct v8_script *script, int32_t position);

/* The function's BytecodeArray, or 0. `data` is what it, or its baseline code, keeps that in. */
uint64_t v8_bytecode_in(const struct v8_heap *heap, uint64_t data);

static inline uint64_t v8_bytecode_of(const struct v8_heap *heap, uint64_t shared)
{
	return v8_bytecode_in(heap, v8_field(heap, shared, V8_SHARED_DATA));
}

size_t v8_functions_size(const struct v8_functions *functions);

/* It can be used again. */
void v8_functions_forget(struct v8_functions *functions);
