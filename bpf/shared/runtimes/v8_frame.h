/* What the step through V8's frames is told, and the tagged words that it makes. */
#pragma once

#include "bpf/shared/runtime.h"
#include "bpf/shared/unwind_step.h"

/*
 * A frame is one of these:
 *
 *   BUILTIN                          a builtin or bytecode handler
 *   FUNCTION, IDENTITY, BYTECODE     an interpreted function
 *   FUNCTION, IDENTITY, CODE         a compiled function
 *   FUNCTION, IDENTITY               a function at an unknown position
 *   REGEXP, CODE                     a regular expression
 *   CODE                             a compiled function that has given up its frame
 *   CLOSURE, ARRAY, MOMENT           a function in a copy of the stack, whose heap is yet to be
 * read
 */
enum v8_tag {
	V8_TAG_BUILTIN = 1, /* where this copy of the builtins starts */
	V8_TAG_FUNCTION,    /* where its SharedFunctionInfo was */
	V8_TAG_IDENTITY,    /* v8_function_identity(), and above that a number for the thread */
	V8_TAG_BYTECODE,    /* the running bytecode's offset from the pointer to its array */
	V8_TAG_CODE,	    /* v8_code_identity() */
	V8_TAG_REGEXP,	    /* where its data was */
	V8_TAG_CLOSURE,	    /* where its JSFunction was */
	V8_TAG_ARRAY,	    /* where its bytecode was, or 0 if it was compiled */
	V8_TAG_MOMENT,	    /* a V8_TAG_BYTECODE or 0, and above that when the copy was walked */
};

enum {
	V8_IDENTITY_BITS = 40,
	V8_CHUNK_SIZE = 256 * 1024, /* a copy of the builtins starts at a multiple */
	V8_BUILTIN_CHUNKS = 16,
	V8_BLOCK_WORDS = 8,
	V8_NEAR_CALL = 1024, /* from a small builtin's start to its end is no further */
};

/* Offsets in objects that are the same in every version. */
enum {
	V8_STRING_LENGTH = 12,
	V8_SCRIPT_SOURCE = 8,
	V8_SCRIPT_ID = 64,
	V8_SHARED_DATA = 8, /* its bytecode or baseline code; a small integer for a builtin */
};

struct v8_layout {
	__u64 builtins;
	__u32 builtins_size;
	__u32 handlers; /* they come last. This and the next three are offsets in the builtins. */
	__u32 interpreter, interpreter_framed, interpreter_end;
	__u32 function_shared; /* this and the next three are offsets in objects */
	__u32 shared_script;
	__u32 shared_length; /* 6 bytes that never change; 12 further on is the function's number */
	__u32 regexp_data;   /* 0 where compiled code is handed the data itself */
	__u32 regexp_marker; /* 0 where its frames have none */
	__u32 chunk_hashes[V8_BUILTIN_CHUNKS]; /* of each one's first block */
};
_Static_assert(sizeof(struct v8_layout) <= sizeof(((struct runtime_layout *)0)->fields),
	       "v8_layout is too large");

/* Whether interrupted code has surely no frame, and if so why. */
enum v8_edge { V8_EDGE_NONE, V8_EDGE_BEFORE_FRAME, V8_EDGE_OPENING, V8_EDGE_AFTER_FRAME };

/* What its return address follows, if it has no frame. */
enum v8_call { V8_CALL_NONE, V8_CALL_ANY, V8_CALL_TO_HERE };

/* What was last read. It holds only within a walk, since the collector runs between them. */
struct v8_function {
	__u64 closure, shared, data, identity;
	__u64 script, script_identity;
	__u64 block[V8_BLOCK_WORDS];
};

UNWIND_INLINE bool v8_is_object(__u64 word)
{
	return (word & 7) == 1;
}

/* A pointer to an object is its address plus one. */
UNWIND_INLINE __u64 v8_read_field(struct unwind_memory *memory, __u64 object, __u32 offset)
{
	__u64 word;

	unwind_read_bytes(memory, object - 1 + offset, sizeof(word), &word);
	return word;
}

UNWIND_INLINE __u64 v8_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

/* Of the aligned block of code around `address`. Other code in the same place has another. */
UNWIND_INLINE __u32 v8_code_identity(struct unwind_memory *memory, __u64 address,
				     __u64 block[V8_BLOCK_WORDS])
{
	__u64 hash = 1;

	unwind_read_bytes(memory, address & -(8ULL * V8_BLOCK_WORDS), 8 * V8_BLOCK_WORDS, block);
	for (int i = 0; i < V8_BLOCK_WORDS; i++)
		hash = v8_mix(hash, block[i]);
	return (__u32)hash;
}

/*
 * Reads function->shared and fills in the rest. The identity is made of what no collection changes:
 * the script's id and length, and the function's number in it and shape. A builtin has none.
 */
UNWIND_INLINE bool v8_function_identity(const struct v8_layout *layout,
					struct unwind_memory *memory, struct v8_function *function)
{
	__u64 *block = function->block;

	function->identity = 0;
	if (!v8_is_object(function->shared) ||
	    !unwind_read_bytes(memory, function->shared - 1, 8 * V8_BLOCK_WORDS, block))
		return false;
	function->data = block[V8_SHARED_DATA / 8];
	if (!v8_is_object(function->data))
		return true;

	__u64 script = block[layout->shared_script / 8 % V8_BLOCK_WORDS];
	__u64 shape = block[layout->shared_length / 8 % V8_BLOCK_WORDS] << 16;
	__u64 number = block[(layout->shared_length / 8 + 1) % V8_BLOCK_WORDS] >> 32;
	if (script != function->script) {
		function->script = script;
		unwind_read_bytes(memory, script - 1 + V8_SCRIPT_SOURCE, 8 * V8_BLOCK_WORDS, block);
		function->script_identity =
			block[(V8_SCRIPT_ID - V8_SCRIPT_SOURCE) / 8] |
			(__u32)v8_read_field(memory, block[0], V8_STRING_LENGTH);
	}
	function->identity = v8_mix(v8_mix(v8_mix(1, function->script_identity), number), shape) >>
				     (64 - V8_IDENTITY_BITS) |
			     1;
	return true;
}
