/* The state of the step through HotSpot, and the frames that are alike on both architectures. */
#pragma once

#include "bpf/shared/arch.h"

#if NATIVE_ARM64
#include "bpf/shared/arm64/hotspot_lookahead.h"
#else
#include "bpf/shared/x86_64/hotspot_lookahead.h"
#endif

enum { HOTSPOT_SITE_BITS = 9, HOTSPOT_METHOD_BITS = 8 };

struct hotspot_state {
	/* The caller that the last step out of a Java method found. */
	__u64 java_caller_pc, java_caller_sp;

	__u32 run;	   /* counts runs of Java frames; within one, no code of theirs is freed */
	__u32 collections; /* when this run began */

	/* Scratch: the caller, before the step commits to it. */
	struct hotspot_caller {
		__u64 pc, sp, bp;
	} caller;
	struct hotspot_blob blob;
	struct hotspot_lookahead ahead;
	int ahead_end;

	/* Return addresses in compiled methods. */
	struct hotspot_site {
		__u64 pc;
		__u32 serial, checked_run;
		__u32 offset, compile_id, frame_size, block_length;
	} sites[1 << HOTSPOT_SITE_BITS];

	struct hotspot_known_method {
		__u64 address;
		__u32 serial, collections;
		struct hotspot_method method;
	} methods[1 << HOTSPOT_METHOD_BITS];
};

/* What a function that looks for the caller did. The first two are false and true. */
enum { LEFT_NOTHING, LEFT_JAVA, LEFT_STUB, LEFT_TO_NEXT_WAY };

/* Bytes below bp (frame_x86.hpp, frame_aarch64.hpp; the last is x86-64's). */
enum { SAVED_SENDER_SP = 8, SAVED_LAST_SP = 16, SAVED_METHOD = 24, CALL_STUB_SAVED_BX = 56 };

enum {
	LARGEST_FRAME = MAX_FRAME_WORDS * 8,
	SMALLEST_COMPILED_FRAME = 32,
	LARGEST_STUB_FRAME = 8192,
	LARGEST_CALL_STUB_FRAME = 512, /* with 30 arguments */
	LARGEST_ARGUMENTS = 256 * 8 + 16,

	/* On arm64 an interpreted frame lies over its caller's unused operand stack. */
	FRAME_OVERLAP = NATIVE_ARM64 ? LARGEST_STUB_FRAME : 0,
};

UNWIND_INLINE const struct hotspot_layout *hotspot_layout_of(const struct runtime_layout *layout)
{
	return (const struct hotspot_layout *)layout->fields;
}

UNWIND_INLINE void hotspot_tag(struct runtime_frame *frame, enum hotspot_tag tag, __u64 payload)
{
	frame->words[0] = TAGGED_WORD(tag, payload);
	frame->count = 1;
}

UNWIND_INLINE void hotspot_tag_compiled(struct runtime_frame *frame, enum hotspot_tag tag,
					__u64 compile_id, __u64 offset)
{
	hotspot_tag(frame, tag, compile_id << HOTSPOT_OFFSET_BITS | offset);
}

/* The caller of a frame that ends at `cfa`, with the return address and bp as its last words. */
UNWIND_INLINE bool caller_of_frame(struct hotspot_caller *ret, struct unwind_memory *memory,
				   __u64 cfa)
{
	ret->sp = cfa;
	return unwind_read_word(memory, cfa - 16, &ret->bp) &&
	       unwind_read_word(memory, cfa - 8, &ret->pc);
}

/* A cached method holds until the next collection, since one that is running survives this one. */
UNWIND_INLINE const struct hotspot_method *find_method(const struct runtime_layout *layout,
						       struct hotspot_state *state,
						       struct unwind_memory *memory, __u64 address)
{
	struct hotspot_known_method *known =
		&state->methods[hotspot_mix(0, address) >> (64 - HOTSPOT_METHOD_BITS)];

	if (known->address == address && known->serial == layout->serial &&
	    known->collections == state->collections)
		return &known->method;
	known->serial = 0;
	if (!hotspot_identify_method(hotspot_layout_of(layout), memory, address, &known->method))
		return 0;
	known->address = address;
	known->serial = layout->serial;
	known->collections = state->collections;
	return &known->method;
}

UNWIND_INLINE void tag_interpreted(struct runtime_frame *frame, __u64 address,
				   const struct hotspot_method *method, __u64 bci)
{
	hotspot_tag(frame, HOTSPOT_METHOD, address);
	frame->words[1] =
		TAGGED_WORD(HOTSPOT_BYTECODE, (__u64)method->fingerprint << HOTSPOT_BCI_BITS | bci);
	frame->count = 2;
}

/* A whole interpreted frame. */
STEP_FUNCTION hotspot_leave_interpreted(const struct runtime_layout *layout,
					struct hotspot_state *state,
					const struct unwind_registers *registers,
					struct unwind_memory *memory, struct runtime_frame *ret)
{
	if (!layout || !state || !registers || !memory || !ret)
		return false;

	__u64 bp = registers->general[REGISTER_BP];
	__u64 bcp, address;
	if (bp - registers->general[REGISTER_SP] > LARGEST_FRAME ||
	    !unwind_read_word(memory, bp - hotspot_layout_of(layout)->saved_bcp, &bcp) ||
	    !unwind_read_word(memory, bp - SAVED_METHOD, &address))
		return false;

	const struct hotspot_method *method = find_method(layout, state, memory, address);
	if (!method)
		return false;

	/* A native method has no pointer, and while JDK 8 collects, it is an index. */
	__u64 bci = bcp <= method->code_size ? bcp : bcp - method->bytecodes;
	__u64 live_bci = registers->general[HOTSPOT_BCP_REGISTER] - method->bytecodes;
	if (bci > method->code_size)
		return false;
	tag_interpreted(ret, address, method,
			registers->exact && live_bci < method->code_size ? live_bci : bci);

	__u64 sender_sp;
	if (!unwind_read_word(memory, bp - SAVED_SENDER_SP, &sender_sp) ||
	    !caller_of_frame(&state->caller, memory, bp + 16))
		return false;
	if (!NATIVE_ARM64 || sender_sp > bp)
		state->caller.sp = sender_sp;
	return sender_sp - bp + FRAME_OVERLAP <= LARGEST_FRAME + FRAME_OVERLAP;
}

/* The entry that is building a frame at `pc`, or has built one; NULL before and without that. */
UNWIND_INLINE const struct hotspot_entry *find_entry(const struct hotspot_layout *jvm, __u64 pc)
{
	__u64 offset = pc - jvm->entries_start;

	for (int i = 0; i < HOTSPOT_MAX_ENTRIES; i++)
		if (offset >= jvm->entries[i].start && offset < jvm->entries[i].end)
			return &jvm->entries[i];
	return 0;
}

/* Whether bp is the call stub's, amid its call of a Java method. Compiled code may leave bp so. */
UNWIND_INLINE bool has_entered_java(const struct hotspot_layout *jvm, struct unwind_memory *memory,
				    __u64 sp, __u64 bp)
{
	__u64 word;

	for (__u64 below = 8; below <= LARGEST_CALL_STUB_FRAME && below <= bp - sp; below += 8)
		if (!unwind_read_word(memory, bp - below, &word) || word == jvm->call_stub_return)
			return true;
	return false;
}

/* Whether bp is a stub's own, and not left over from a frame further out. */
UNWIND_INLINE bool is_stub_frame(const struct hotspot_layout *jvm, struct unwind_memory *memory,
				 __u64 sp, __u64 bp, __u64 caller_pc)
{
	__u64 sender_sp = 0;

	if (bp - sp > LARGEST_STUB_FRAME)
		return false;
	if (!hotspot_is_code(jvm, caller_pc))
		return !has_entered_java(jvm, memory, sp, bp);
	if (bp - sp >= SAVED_METHOD)
		unwind_read_word(memory, bp - SAVED_SENDER_SP, &sender_sp);
	return sender_sp - (bp + 16) + FRAME_OVERLAP > LARGEST_ARGUMENTS + FRAME_OVERLAP;
}
