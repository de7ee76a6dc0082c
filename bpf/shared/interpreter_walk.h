/*
 * A walk through an interpreter's frames. The kernel side walks the running thread, and userspace
 * one that is blocked. Each language has three functions in bpf/shared/runtimes/, which both
 * compile:
 *
 *   NAME_start     finds the thread's innermost frame, in as many calls as that takes;
 *   NAME_step      says what the current frame is, and moves to its caller;
 *   NAME_describe  copies the names of a function that is new, from `objects` alone.
 *
 * A language that names its threads leaves `thread_object` behind. NAME_describe is then given that
 * as the second object, with no first, and copies the name.
 *
 * All that they read is hostile, and may be half written.
 */
#pragma once

#include "bpf/shared/interpreter.h"
#include "bpf/shared/mix.h"
#include "bpf/shared/unwind_step.h"

#ifdef __bpf__
#include <bpf/bpf_helpers.h>

/* Global, so that it is verified once. The verifier takes its pointers to be possibly NULL. */
#define WALK_FUNCTION __noinline
#else
#define WALK_FUNCTION static inline
#endif

/* Keeps the compiler from undoing a mask or a bounds check that the verifier needs to see. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

enum { OBJECT_SIZE = 256, MOST_START_CALLS = 4096 };

/* Some steps show no frame. */
#define MOST_INTERPRETER_STEPS(max_depth) (2 * (max_depth) + 8)

enum interpreter_step {
	STEP_END,   /* there are no more frames */
	STEP_FRAME, /* of NAME_start: it has found the first */
	STEP_AGAIN, /* nothing to show yet */
	STEP_CUT,   /* the rest cannot be read */
};

struct interpreter_walk {
	struct interpreter_layout layout;
	struct target_memory *memory; /* userspace's */
	__u32 pid, tid;
	__u64 thread_pointer;
	__u64 hint;	 /* what NAME_start left here for this thread, or for another */
	__u64 pinned[2]; /* ARCH_PINNED_REGISTERS, or zeros */
	__u64 thread_object;
	__u64 own[12]; /* the language's state, which starts as zeros */

	/* The frame. These stay as the last step left them, which spares a recursion reads. */
	__u64 code_hash; /* tells the function from all others for good; 0 for a mere mark */
	__u64 objects[2];
	__u32 position;
	__u32 is_entry;

	__u64 object[2 * OBJECT_SIZE / 8]; /* twice, so that any masked offset is in bounds */
	__u64 text[MAX_CODE_FILE / 8];

	/* A message, ready to be sent. */
	__u64 header[2];
	struct interpreted_code code;
	__u8 bytes[2 * MAX_CODE_NAME + MAX_CODE_FILE + MAX_CODE_LINES];
};

/* Each side defines these two. On failure `ret` is zeros. */
UNWIND_INLINE bool read_memory(struct interpreter_walk *walk, __u64 address, __u64 size, void *ret);

/* Of a string that ends in a NUL; 0 if it cannot be read. */
UNWIND_INLINE __u64 read_text_size(struct interpreter_walk *walk, __u64 address);

UNWIND_INLINE __u64 read_word(struct interpreter_walk *walk, __u64 address)
{
	read_memory(walk, address, 8, walk->text);
	return walk->text[0];
}

/* Copies an object up to and including the word at `last`. */
UNWIND_INLINE bool read_object(struct interpreter_walk *walk, __u64 address, __u64 last)
{
	OPAQUE(last);
	return read_memory(walk, address, (last & (OBJECT_SIZE - 1)) + 8, walk->object);
}

UNWIND_INLINE __u64 object_field(const struct interpreter_walk *walk, __u64 offset)
{
	typedef __u64 __attribute__((may_alias))
#ifndef __bpf__ /* where it would be loaded byte by byte */
	__attribute__((aligned(1)))
#endif
	word;

	OPAQUE(offset);
	return *(const word *)((const __u8 *)walk->object + (offset & (OBJECT_SIZE - 1)));
}

/*
 * Addresses get reused, so a function is known by its names. Where one cannot be read, its address
 * has to do: such memory is shared or swapped out, and not about to change.
 */
WALK_FUNCTION __u64 hash_text(struct interpreter_walk *walk, __u64 address, __u64 size)
{
	__u64 hash = size;

	if (!walk)
		return 0;
	size = size < sizeof(walk->text) ? size : sizeof(walk->text) - 1;
	OPAQUE(size);
	size &= sizeof(walk->text) - 1;
	walk->text[size / 8] = 0;
	if (!size || !read_memory(walk, address, size, walk->text))
		return mix(walk->pid, address);

	/* Linux 6.1's verifier loses the bound of a loop that counts down from a variable. */
	for (__u64 i = 0; i < sizeof(walk->text) / 8; i++) {
		OPAQUE(size);
		if (i * 8 >= size)
			break;
		hash = mix(hash, walk->text[i]);
	}
	return hash;
}

UNWIND_INLINE __u64 code_size(const struct interpreted_code *code)
{
	return (__u64)code->sizes[CODE_NAME] + code->sizes[CODE_OWNER] + code->sizes[CODE_FILE] +
	       code->sizes[CODE_LINES];
}

/* For NAME_describe, which adds the parts in their order. One that is too long is cut. */
WALK_FUNCTION int add_code_part(struct interpreter_walk *walk, __u32 part, __u64 address,
				__u64 size)
{
	__u64 limit = part == CODE_LINES  ? MAX_CODE_LINES
		      : part == CODE_FILE ? MAX_CODE_FILE
					  : MAX_CODE_NAME;

	if (!walk || !size)
		return 0;

	__u64 offset = code_size(&walk->code);
	size = size < limit - 4 ? size : limit - 4;
	OPAQUE(offset);
	OPAQUE(size);
	if (read_memory(walk, address, size & (MAX_CODE_LINES - 1),
			walk->bytes + (offset & (2 * MAX_CODE_NAME + MAX_CODE_FILE - 1))))
		walk->code.sizes[part & (CODE_PART_COUNT - 1)] = (__u16)size;
	else
		walk->code.is_partial = true;
	return 0;
}

UNWIND_INLINE void begin_interpreter_walk(struct interpreter_walk *walk)
{
	__builtin_memset(walk->own, 0, sizeof(walk->own));
	walk->code_hash = walk->objects[0] = walk->objects[1] = walk->thread_object = 0;
}

UNWIND_INLINE __u64 current_code_id(const struct interpreter_walk *walk)
{
	return walk->code_hash ? FRAME_WORD_CODE(walk->code_hash) | 1 : 0;
}

/* After the last step. A main thread keeps the name that Linux has for it. */
UNWIND_INLINE bool turn_to_thread_name(struct interpreter_walk *walk)
{
	walk->code_hash = mix(mix(walk->pid, walk->tid), walk->thread_object);
	walk->objects[0] = 0;
	walk->objects[1] = walk->thread_object;
	return walk->thread_object && walk->tid != walk->pid;
}

UNWIND_INLINE void begin_code(struct interpreter_walk *walk, __u32 tid)
{
	walk->code = (struct interpreted_code){
		.id = current_code_id(walk),
		.objects = {walk->objects[0], walk->objects[1]},
		.pid = walk->pid,
		.kind = (__u8)walk->layout.kind,
		.tid = tid,
		.version = walk->layout.version,
	};
}

UNWIND_INLINE __u64 current_frame_word(const struct interpreter_walk *walk)
{
	__u64 position = walk->position >> FRAME_WORD_POSITION_BITS ? 0 : walk->position;

	if (!walk->code_hash)
		return FRAME_WORD_ENTRY;
	return FRAME_WORD(current_code_id(walk), position) | (walk->is_entry != 0);
}
