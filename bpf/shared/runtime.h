/*
 * What both sides know of runtimes whose frames lie on the native stack, such as HotSpot and V8.
 *
 * Each has one step function, in bpf/shared/runtimes/, that both sides compile. It is called for
 * every frame in a range of kind RANGE_RUNTIME:
 *
 *   enum walk_end NAME_step(const struct runtime_layout *layout, struct NAME_state *state,
 *                           struct unwind_registers *registers, struct unwind_memory *memory,
 *                           struct runtime_frame *ret);
 *
 * It turns `registers` into the caller's, as unwind_step() does, and says in `ret` what the frame
 * is. `state` is its scratch space and cache. That starts as zeros, and in the kernel it belongs to
 * a CPU, so it sees many processes.
 */
#pragma once

#include "bpf/shared/types.h"

enum runtime_kind { RUNTIME_NONE, RUNTIME_HOTSPOT, RUNTIME_V8, RUNTIME_COUNT };

/* Where one process's runtime keeps things. */
struct runtime_layout {
	__u32 kind;
	__u32 serial;	  /* no two processes have the same, so it can key a cache */
	__u64 fields[39]; /* a struct of the runtime's own */
};

/*
 * In a list of frames, each starts with its address, and a runtime's frame goes on with tagged
 * words: a tag from 1 to 127 in the top byte, and 56 bits that the runtime chooses. Together with
 * the address they must identify the code for good, whatever is later freed or moved. They are part
 * of the stack's id, so a leaf's words should not vary more than its name and line do.
 */
enum { MAX_TAGGED_WORDS = 3, TAG_SHIFT = 56 };

#define TAGGED_WORD(tag, payload) ((__u64)(tag) << TAG_SHIFT | WORD_PAYLOAD((__u64)(payload)))
#define WORD_TAG(word) ((word) >> TAG_SHIFT)
#define WORD_PAYLOAD(word) ((word) & ((1ULL << TAG_SHIFT) - 1))
#define WORD_IS_TAGGED(word) (WORD_TAG(word) - 1 < 127)

/* With no words, it is named by its address, as native code is. */
struct runtime_frame {
	__u64 address; /* preset to the lookup address; a step leaves it alone */
	__u64 count;   /* preset to 0 */
	__u64 words[MAX_TAGGED_WORDS];
	__u64 shift; /* for the step: how far from its range this code was mapped again, if it was
		      */
};
