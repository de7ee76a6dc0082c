/* The builtins and bytecode handlers that are compiled into V8, found without a symbol table. */
#pragma once

#include "symbolize/runtimes/v8/heap.h"

struct v8_builtin {
	uint32_t start, size; /* within them all */
	uint64_t name;	      /* its address */
};

typedef VEC(struct v8_builtin) v8_builtin_vec; /* in order of start */

/* Fills in what `layout` says of them. False if they are not found, as before V8 has started. */
bool v8_builtins_find(const struct v8_heap *heap, uint64_t load_bias, struct v8_layout *layout,
		      v8_builtin_vec *ret);

/* Appends the name that a symbol table would give. */
bool v8_builtins_name(const struct v8_heap *heap, const v8_builtin_vec *builtins, uint64_t offset,
		      struct buffer *out);
