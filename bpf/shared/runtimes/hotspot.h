/*
 * One step through HotSpot's generated code: the interpreter, compiled methods and stubs.
 *
 * A frame that has called a Java method is regular: rbp leads out of an interpreted one, and a
 * compiled one has its recorded size. That is nearly every frame, and caches make it cheap. A frame
 * that was interrupted, or has called anything else, may be in any state and is examined afresh.
 */
#pragma once

#include "bpf/shared/runtimes/hotspot_lookahead.h"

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
		__u32 offset, compile_id, frame_size;
	} sites[1 << HOTSPOT_SITE_BITS];

	struct hotspot_known_method {
		__u64 address;
		__u32 serial, collections;
		struct hotspot_method method;
	} methods[1 << HOTSPOT_METHOD_BITS];
};

/* What a function that looks for the caller did. The first two are false and true. */
enum { LEFT_NOTHING, LEFT_JAVA, LEFT_STUB, LEFT_TO_NEXT_WAY };

/* Bytes below rbp (frame_x86.hpp and stubGenerator_x86_64.cpp). */
enum { SAVED_SENDER_SP = 8, SAVED_LAST_SP = 16, SAVED_METHOD = 24, CALL_STUB_SAVED_BX = 56 };

enum {
	LARGEST_FRAME = MAX_FRAME_WORDS * 8,
	SMALLEST_COMPILED_FRAME = 32,
	LARGEST_STUB_FRAME = 8192,
	LARGEST_ARGUMENTS = 256 * 8 + 16,
};

/* The starts of instructions with which the interpreter returns, as little-endian numbers. */
#define POP_RETURN_ADDRESS 0xe38b485d41ULL /* pop %r13; mov %rbx, %rsp */
#define SET_THREAD_FLAG                                                                            \
	0x87c641U		 /* movb $N, M(%r15), of 8 bytes, which precedes that in JDK 25    \
				  */
#define LOAD_LAST_SP 0xf0658b48U /* mov -16(%rbp), %rsp */
#define LOAD_LAST_SP_INDEX 0xf04d8b48U	/* mov -16(%rbp), %rcx */
#define APPLY_LAST_SP_INDEX 0xcd648d48U /* lea (%rbp, %rcx, 8), %rsp */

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

/* Whether a word can be a return address. The interpreter pushes its own, with no call. */
HOTSPOT_FUNCTION hotspot_follows_call(const struct hotspot_layout *jvm,
				      struct unwind_memory *memory, __u64 pc)
{
	if (!jvm)
		return false;
	if (hotspot_is_interpreter(jvm, pc))
		return true;

	/* A direct call, or one through a register, or through memory with each size of operand. */
	__u64 code = hotspot_read(memory, pc - 8, 8);
	return (__u8)(code >> 24) == 0xe8 || (code >> 48 & 0xf0ff) == 0xd0ff ||
	       (code >> 48 & 0xf8ff) == 0x10ff || (code >> 40 & 0xf8ff) == 0x50ff ||
	       (code >> 16 & 0x78ff) == 0x10ff;
}

/* The caller of a frame that ends at `cfa`, with the return address and rbp as its last words. */
UNWIND_INLINE bool caller_of_frame(struct hotspot_caller *ret, struct unwind_memory *memory,
				   __u64 cfa)
{
	ret->sp = cfa;
	return unwind_read_word(memory, cfa - 16, &ret->bp) &&
	       unwind_read_word(memory, cfa - 8, &ret->pc);
}

/* The caller of code that has only a return address on the stack, at `sp`. */
UNWIND_INLINE bool caller_of_bare_code(struct hotspot_caller *ret, struct unwind_memory *memory,
				       __u64 sp, __u64 bp)
{
	ret->sp = sp + 8;
	ret->bp = bp;
	return unwind_read_word(memory, sp, &ret->pc);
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
HOTSPOT_FUNCTION hotspot_leave_interpreted(const struct runtime_layout *layout,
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
	__u64 live_bci = registers->general[REGISTER_R13] - method->bytecodes;
	if (bci > method->code_size)
		return false;
	tag_interpreted(ret, address, method,
			registers->exact && live_bci < method->code_size ? live_bci : bci);

	__u64 sender_sp;
	if (!unwind_read_word(memory, bp - SAVED_SENDER_SP, &sender_sp) ||
	    !caller_of_frame(&state->caller, memory, bp + 16))
		return false;
	state->caller.sp = sender_sp;
	return sender_sp - bp <= LARGEST_FRAME;
}

/* The entry that is building a frame at `pc`, or has built one; NULL before and without that. */
UNWIND_INLINE const struct hotspot_entry *find_entry(const struct hotspot_layout *jvm, __u64 pc)
{
	__u64 offset = pc - jvm->entries_start;

	for (int i = 0; i < HOTSPOT_MAX_ENTRIES; i++)
		if (offset >= jvm->entries[i].popped && offset < jvm->entries[i].end)
			return &jvm->entries[i];
	return 0;
}

/* While a method is entered, rbx is the Method and r13 the caller's rsp. */
HOTSPOT_FUNCTION hotspot_leave_entry(const struct runtime_layout *layout,
				     struct hotspot_state *state,
				     const struct unwind_registers *registers,
				     struct unwind_memory *memory, struct runtime_frame *ret)
{
	if (!layout || !state || !registers || !memory || !ret)
		return LEFT_NOTHING;

	const struct hotspot_layout *jvm = hotspot_layout_of(layout);
	const struct hotspot_entry *entry = find_entry(jvm, registers->pc);
	struct hotspot_caller *caller = &state->caller;
	__u64 sp = registers->general[REGISTER_SP], bp = registers->general[REGISTER_BP];

	/* An intrinsic such as Math.sin never builds a frame, but may align the stack for a call.
	 */
	if (!entry) {
		if (!caller_of_bare_code(caller, memory, sp, bp) ||
		    (!hotspot_is_code(jvm, caller->pc) &&
		     !caller_of_bare_code(caller, memory, sp + 8, bp)))
			return LEFT_NOTHING;
		if (!registers->exact)
			return hotspot_is_interpreter(jvm, caller->pc);
		caller->sp = registers->general[REGISTER_R13];
		return hotspot_follows_call(jvm, memory, caller->pc) != 0;
	}

	/* push %rax; push %rbp; mov %rsp, %rbp; push %r13 */
	__s64 past = (__s64)(registers->pc - jvm->entries_start - entry->push_bp);
	if (!registers->exact || (past > 4 && bp - sp >= jvm->saved_bcp))
		return LEFT_TO_NEXT_WAY;

	__u64 address = registers->general[REGISTER_BX];
	const struct hotspot_method *method = find_method(layout, state, memory, address);
	if (!method)
		return LEFT_NOTHING;
	tag_interpreted(ret, address, method, 0);

	*caller = (struct hotspot_caller){registers->general[REGISTER_AX], 0, bp};
	if (past >= 0 && !(past ? caller_of_frame(caller, memory, (past == 1 ? sp : bp) + 16)
				: caller_of_bare_code(caller, memory, sp, bp)))
		return LEFT_NOTHING;
	caller->sp = registers->general[REGISTER_R13];
	return past <= 4 || unwind_read_word(memory, bp - SAVED_SENDER_SP, &caller->sp);
}

/* The interpreter, where it has not called a Java method and so may have dropped its frame. */
HOTSPOT_FUNCTION hotspot_leave_exit(const struct hotspot_layout *jvm, struct hotspot_state *state,
				    const struct unwind_registers *registers,
				    struct unwind_memory *memory)
{
	if (!jvm || !state || !registers || !memory)
		return LEFT_NOTHING;

	__u64 sp = registers->general[REGISTER_SP], bp = registers->general[REGISTER_BP];

	/* On return the frame goes first. Then rbx is the caller's rsp, and r13 gets its pc. Last,
	 * the caller restores its own rsp. */
	if (registers->exact) {
		__u32 next = (__u32)hotspot_read(memory, registers->pc, 4);
		__u64 pop = registers->pc + ((next & 0xffffff) == SET_THREAD_FLAG ? 8 : 0);

		if (next == LOAD_LAST_SP || next == LOAD_LAST_SP_INDEX ||
		    next == APPLY_LAST_SP_INDEX)
			return LEFT_TO_NEXT_WAY;
		state->caller = (struct hotspot_caller){registers->general[REGISTER_R13],
							registers->general[REGISTER_BX], bp};
		if (hotspot_read(memory, pop, 5) == POP_RETURN_ADDRESS)
			return unwind_read_word(memory, sp, &state->caller.pc);
		if (hotspot_is_code(jvm, state->caller.pc) &&
		    state->caller.sp - sp <= LARGEST_FRAME)
			return true;
	}

	/*
	 * An exception or a native method drops the frame too, and rbp may then be that of a frame
	 * beyond compiled ones. Such a frame is amid a call, so it has saved its rsp: from JDK 22
	 * on as a count of words from rbp.
	 */
	__u64 last_sp;
	if (!unwind_read_word(memory, bp - SAVED_LAST_SP, &last_sp))
		return false;
	if ((__s64)last_sp < 0)
		last_sp = bp + last_sp * 8;
	return last_sp < sp + SMALLEST_COMPILED_FRAME ? LEFT_TO_NEXT_WAY : LEFT_NOTHING;
}

/* An nmethod in any state. */
HOTSPOT_FUNCTION hotspot_leave_compiled(const struct hotspot_layout *jvm,
					struct hotspot_state *state,
					const struct unwind_registers *registers,
					struct unwind_memory *memory, struct runtime_frame *ret)
{
	if (!jvm || !state || !registers || !memory || !ret)
		return false;

	const struct hotspot_blob *blob = &state->blob;
	const struct hotspot_lookahead *ahead = &state->ahead;
	struct hotspot_caller *caller = &state->caller;
	__u64 sp = registers->general[REGISTER_SP], bp = registers->general[REGISTER_BP];
	int end = state->ahead_end;

	/* Stubs behind the method's body lead to an interpreted callee or to a safepoint. */
	if (end == AHEAD_JUMP_OUT && !ahead->has_called && ahead->sp == sp) {
		hotspot_tag(ret, HOTSPOT_HIDDEN, 0);
		return caller_of_bare_code(caller, memory, sp, bp) &&
		       hotspot_follows_call(jvm, memory, caller->pc);
	}
	if (end == AHEAD_PUSH_BP || end == AHEAD_FRAME_COMPLETE ||
	    (end == AHEAD_RETURN && !ahead->has_popped_bp))
		hotspot_tag_compiled(ret, HOTSPOT_COMPILED_EDGE, blob->compile_id,
				     ret->address - blob->start);
	if (end == AHEAD_PUSH_BP)
		return caller_of_bare_code(caller, memory, sp, bp);
	if (end == AHEAD_FRAME_COMPLETE && ahead->has_stored_bp)
		return caller_of_bare_code(caller, memory, ahead->sp + blob->frame_size - 8, bp);
	if (end == AHEAD_FRAME_COMPLETE)
		return caller_of_frame(caller, memory, ahead->sp + blob->frame_size);
	if (end == AHEAD_RETURN || ahead->has_popped_bp)
		return caller_of_bare_code(caller, memory, ahead->sp, ahead->bp);
	return caller_of_frame(caller, memory, ahead->highest_sp + blob->frame_size);
}

HOTSPOT_FUNCTION hotspot_leave_adapter(const struct hotspot_layout *jvm,
				       struct hotspot_state *state,
				       const struct unwind_registers *registers,
				       struct unwind_memory *memory)
{
	if (!jvm || !state || !registers || !memory)
		return false;

	struct hotspot_caller *caller = &state->caller;
	__u64 sp = registers->general[REGISTER_SP], bp = registers->general[REGISTER_BP];
	__u64 r13 = registers->general[REGISTER_R13];
	int end = state->ahead_end;

	/* Around its call into the VM it aligns the stack, which takes one word. */
	if (end == AHEAD_RESTORE_SP)
		sp = registers->exact ? r13 : state->ahead.sp + 8;
	else if (!registers->exact)
		return false;
	if (end == AHEAD_STORE_AX)
		*caller = (struct hotspot_caller){registers->general[REGISTER_AX], sp, bp};
	else if (!caller_of_bare_code(caller, memory, sp, bp))
		return false;
	if ((end == AHEAD_STORE_AX || end == AHEAD_INDIRECT_JUMP || end == AHEAD_UNKNOWN) &&
	    r13 - sp <= LARGEST_ARGUMENTS)
		caller->sp = r13;
	return hotspot_follows_call(jvm, memory, caller->pc);
}

/* Whether rbp is a stub's own, and not left over from an interpreted frame further out. */
UNWIND_INLINE bool is_stub_frame(const struct hotspot_layout *jvm, struct unwind_memory *memory,
				 __u64 sp, __u64 bp, __u64 caller_pc)
{
	__u64 sender_sp = 0;

	if (bp - sp > LARGEST_STUB_FRAME)
		return false;
	if (bp - sp >= SAVED_METHOD && hotspot_is_code(jvm, caller_pc))
		unwind_read_word(memory, bp - SAVED_SENDER_SP, &sender_sp);
	return sender_sp - (bp + 16) > LARGEST_ARGUMENTS;
}

HOTSPOT_FUNCTION hotspot_leave_stub(const struct hotspot_layout *jvm, struct hotspot_state *state,
				    const struct unwind_registers *registers,
				    struct unwind_memory *memory)
{
	if (!jvm || !state || !registers || !memory)
		return false;

	const struct hotspot_lookahead *ahead = &state->ahead;
	struct hotspot_caller *caller = &state->caller;
	__u64 sp = registers->general[REGISTER_SP], bp = registers->general[REGISTER_BP];

	int end = state->ahead_end;
	bool is_bare = end == AHEAD_PUSH_BP;
	if (end != AHEAD_UNKNOWN &&
	    caller_of_bare_code(caller, memory, is_bare ? sp : ahead->sp,
				is_bare ? bp : ahead->bp) &&
	    hotspot_follows_call(jvm, memory, caller->pc))
		return true;
	if (!ahead->has_popped_bp)
		bp = ahead->bp;
	return caller_of_frame(caller, memory, bp + 16) &&
	       is_stub_frame(jvm, memory, sp, bp, caller->pc) &&
	       hotspot_follows_call(jvm, memory, caller->pc);
}

UNWIND_INLINE struct hotspot_site *site_of(struct hotspot_state *state, __u64 pc)
{
	return &state->sites[hotspot_mix(0, pc) >> (64 - HOTSPOT_SITE_BITS)];
}

UNWIND_INLINE bool has_called_java(const struct hotspot_state *state,
				   const struct unwind_registers *registers)
{
	return !registers->exact && registers->pc == state->java_caller_pc &&
	       registers->general[REGISTER_SP] == state->java_caller_sp;
}

/* A frame in `state->blob` that has its recorded size. */
HOTSPOT_FUNCTION hotspot_leave_sized(const struct runtime_layout *layout,
				     struct hotspot_state *state,
				     const struct unwind_registers *registers,
				     struct unwind_memory *memory, struct runtime_frame *ret)
{
	if (!layout || !state || !registers || !memory || !ret)
		return LEFT_NOTHING;

	const struct hotspot_layout *jvm = hotspot_layout_of(layout);
	const struct hotspot_blob *blob = &state->blob;
	__u64 pc = registers->pc, sp = registers->general[REGISTER_SP];
	bool has_java_callee = has_called_java(state, registers);

	if (ret->address >= blob->end || blob->kind == BLOB_CONTINUATION ||
	    (has_java_callee && !blob->frame_size))
		return LEFT_NOTHING;
	if (blob->kind == BLOB_ADAPTER)
		return LEFT_TO_NEXT_WAY;
	if (blob->kind != BLOB_NMETHOD) {
		hotspot_tag(ret, HOTSPOT_STUB, blob->name);

		/* Its caller may be deoptimized or stopped at a poll, so no call need precede. */
		bool is_sized = !registers->exact && blob->frame_size &&
				caller_of_frame(&state->caller, memory, sp + blob->frame_size) &&
				hotspot_is_code(jvm, state->caller.pc);
		if (blob->kind != BLOB_DEOPTIMIZER)
			return is_sized ? LEFT_STUB : LEFT_TO_NEXT_WAY;

		/* The interpreted frames that it lays out hold garbage until it has filled them. */
		return is_sized && !hotspot_is_interpreter(jvm, state->caller.pc) ? LEFT_STUB
										  : LEFT_NOTHING;
	}

	__u64 offset = ret->address - blob->start;
	hotspot_tag_compiled(ret, registers->exact ? HOTSPOT_COMPILED_LEAF : HOTSPOT_COMPILED,
			     blob->compile_id, offset);
	if (pc == blob->deopt_handler || pc == blob->deopt_mh_handler) {
		if (!unwind_read_word(memory, sp + blob->original_pc, &pc))
			return LEFT_NOTHING;
		ret->words[1] = TAGGED_WORD(HOTSPOT_ORIGINAL_PC, pc);
		ret->count = 2;
	} else if (has_java_callee) {
		*site_of(state, pc) = (struct hotspot_site){pc,
							    layout->serial,
							    state->run,
							    (__u32)offset,
							    blob->compile_id,
							    blob->frame_size};
	} else {
		return LEFT_TO_NEXT_WAY;
	}
	return blob->frame_size && caller_of_frame(&state->caller, memory, sp + blob->frame_size);
}

UNWIND_INLINE int leave_blob(const struct runtime_layout *layout, struct hotspot_state *state,
			     const struct unwind_registers *registers, struct unwind_memory *memory,
			     struct runtime_frame *ret)
{
	const struct hotspot_layout *jvm = hotspot_layout_of(layout);

	if (!hotspot_find_blob(jvm, memory, ret->address, &state->blob) ||
	    !hotspot_read_blob(jvm, memory, &state->blob))
		return LEFT_NOTHING;

	int left = hotspot_leave_sized(layout, state, registers, memory, ret);
	if (left != LEFT_TO_NEXT_WAY)
		return left;
	state->ahead_end = hotspot_look_ahead(&state->ahead, &state->blob, registers, memory);
	if (state->blob.kind == BLOB_NMETHOD)
		return hotspot_leave_compiled(jvm, state, registers, memory, ret);
	if (state->blob.kind == BLOB_ADAPTER)
		return hotspot_leave_adapter(jvm, state, registers, memory);
	return hotspot_leave_stub(jvm, state, registers, memory) ? LEFT_STUB : LEFT_NOTHING;
}

UNWIND_INLINE int leave_interpreter(const struct runtime_layout *layout,
				    struct hotspot_state *state,
				    const struct unwind_registers *registers,
				    struct unwind_memory *memory, struct runtime_frame *ret)
{
	const struct hotspot_layout *jvm = hotspot_layout_of(layout);
	int left = LEFT_TO_NEXT_WAY;

	if (!has_called_java(state, registers)) {
		if (registers->pc >= jvm->entries_start && registers->pc < jvm->entries_end)
			left = hotspot_leave_entry(layout, state, registers, memory, ret);
		if (left == LEFT_TO_NEXT_WAY)
			left = hotspot_leave_exit(jvm, state, registers, memory);
	}
	return left == LEFT_TO_NEXT_WAY
		       ? hotspot_leave_interpreted(layout, state, registers, memory, ret)
		       : left;
}

/* NULL unless the method that was cached for this return address is still there. */
UNWIND_INLINE const struct hotspot_site *find_site(const struct runtime_layout *layout,
						   struct hotspot_state *state,
						   struct unwind_memory *memory, __u64 pc)
{
	struct hotspot_site *site = site_of(state, pc);

	if (site->pc != pc || site->serial != layout->serial || !site->frame_size)
		return 0;
	if (site->checked_run != state->run &&
	    hotspot_read(memory, pc - 1 - site->offset + hotspot_layout_of(layout)->compile_id,
			 4) != site->compile_id)
		return 0;
	site->checked_run = state->run;
	return site;
}

UNWIND_INLINE enum walk_end hotspot_step(const struct runtime_layout *layout,
					 struct hotspot_state *state,
					 struct unwind_registers *registers,
					 struct unwind_memory *memory, struct runtime_frame *ret)
{
	const struct hotspot_layout *jvm = hotspot_layout_of(layout);
	struct hotspot_caller *caller = &state->caller;
	__u64 sp = registers->general[REGISTER_SP], bp = registers->general[REGISTER_BP];
	bool has_java_callee = has_called_java(state, registers);
	const struct hotspot_site *site;
	int left;

	if (!has_java_callee) {
		state->run++;
		state->collections = (__u32)hotspot_read(memory, jvm->collection_count, 4);
	}

	hotspot_tag(ret, HOTSPOT_HIDDEN, 0);
	if (registers->pc == jvm->call_stub_return) {
		unwind_read_word(memory, bp - CALL_STUB_SAVED_BX, &registers->general[REGISTER_BX]);
		left = bp - sp <= LARGEST_FRAME && caller_of_frame(caller, memory, bp + 16)
			       ? LEFT_STUB
			       : LEFT_NOTHING;
	} else if (hotspot_is_interpreter(jvm, registers->pc)) {
		left = leave_interpreter(layout, state, registers, memory, ret);
	} else if (has_java_callee && (site = find_site(layout, state, memory, registers->pc))) {
		hotspot_tag_compiled(ret, HOTSPOT_COMPILED, site->compile_id, site->offset);
		left = caller_of_frame(caller, memory, sp + site->frame_size);
	} else {
		left = leave_blob(layout, state, registers, memory, ret);
	}

	/* Only generated code calls a Java method. */
	state->java_caller_pc = 0;
	if (left == LEFT_NOTHING || (left == LEFT_JAVA && !hotspot_is_code(jvm, caller->pc)))
		return WALK_TRUNCATED;
	if (left == LEFT_JAVA) {
		state->java_caller_pc = caller->pc;
		state->java_caller_sp = caller->sp;
	}
	registers->pc = caller->pc;
	registers->general[REGISTER_SP] = caller->sp;
	registers->general[REGISTER_BP] = caller->bp;
	registers->exact = 0;
	return unwind_arrive(registers, sp);
}
