/* What userspace tells the walk about one JVM, and what the walk says of its frames. */
#pragma once

#include "bpf/shared/runtime.h"
#include "bpf/shared/unwind_step.h"

enum hotspot_tag {
	HOTSPOT_HIDDEN = 1, /* glue between two methods */
	HOTSPOT_STUB,	    /* the address of its blob's name */

	/* An interpreted frame has both. */
	HOTSPOT_METHOD,	  /* the address of its Method */
	HOTSPOT_BYTECODE, /* the method's fingerprint, then HOTSPOT_BCI_BITS of bytecode index */

	/* The compile id, then HOTSPOT_OFFSET_BITS of the address's offset in its nmethod. */
	HOTSPOT_COMPILED,
	HOTSPOT_COMPILED_LEAF, /* the same in a frame that was interrupted */
	HOTSPOT_COMPILED_EDGE, /* the same in a prologue or an epilogue, where nothing is inlined */
	HOTSPOT_ORIGINAL_PC,   /* follows in a deoptimized frame: where it was to return to */
};

enum {
	HOTSPOT_BCI_BITS = 16,
	HOTSPOT_OFFSET_BITS = 24,
	HOTSPOT_MAX_HEAPS = 3,
	HOTSPOT_MAX_ENTRIES = 12,
	HOTSPOT_BLOB_HEADER_SIZE = 112, /* holds the fields of a CodeBlob, and no blob is smaller */
	HOTSPOT_NMETHOD_HEADER_SIZE = 384,
};

/* A field that says where something is in a blob. From release to release it has these forms. */
struct hotspot_place {
	__u16 offset;
	__u16 form;
};

enum hotspot_place_form { PLACE_ADDRESS, PLACE_FROM_BLOB, PLACE_FROM_CODE_U16 };

struct __attribute__((may_alias)) hotspot_layout {
	__u64 code_start, code_end; /* around all heaps */
	struct hotspot_heap {
		__u64 start, end, segment_map;
	} heaps[HOTSPOT_MAX_HEAPS];
	__u64 interpreter_start, interpreter_end;
	__u64 call_stub_return;
	__u64 collection_count; /* the address of a counter that moves before classes are unloaded
				 */

	/* The interpreter's code for entering methods, and offsets in it of what builds a frame. */
	__u64 entries_start, entries_end;
	struct hotspot_entry {
		/*
		 * On x86-64, the return address is in rax from `start` on, and `opens` pushes rbp.
		 * On arm64, `opens` sets x29, and the frame is whole at `end`.
		 */
		__u16 start, opens, end;
	} entries[HOTSPOT_MAX_ENTRIES];

	__u16 segment_shift, block_size, block_length, block_used;
	__u16 saved_bcp; /* this far below bp in an interpreted frame */
	__u16 sender_sp; /* on arm64, the register in which a method gets its caller's sp */

	/* Offsets of fields. */
	__u16 blob_name, blob_size, frame_size, frame_complete;
	__u16 nmethod_size, compile_id, original_pc;
	struct hotspot_place code, verified_entry, deopt_handler, deopt_mh_handler;
	__u16 const_method, const_method_size, constants, code_size, name_index;
	__u16 pool_size, pool_holder, class_name, symbol_hash;
};
_Static_assert(sizeof(struct hotspot_layout) <= sizeof(((struct runtime_layout *)0)->fields),
	       "hotspot_layout does not fit");

/* Where an instruction may lead; 0 where it does not. */
struct hotspot_flow {
	__u64 next, target;
};

UNWIND_INLINE bool hotspot_is_code(const struct hotspot_layout *jvm, __u64 address)
{
	return address >= jvm->code_start && address < jvm->code_end;
}

UNWIND_INLINE bool hotspot_is_interpreter(const struct hotspot_layout *jvm, __u64 address)
{
	return address >= jvm->interpreter_start && address < jvm->interpreter_end;
}

UNWIND_INLINE __u64 hotspot_mix(__u64 hash, __u64 word)
{
	return (hash ^ hash >> 29 ^ word) * 0x9e3779b97f4a7c15ULL;
}
