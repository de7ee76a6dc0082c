/* HotSpot's frames on x86-64 while they are built or taken down, and its code that has none. */
#pragma once

#include "bpf/shared/runtimes/hotspot_frame.h"

/* The starts of instructions with which the interpreter returns, as little-endian numbers. */
#define POP_RETURN_ADDRESS 0xe38b485d41ULL /* pop %r13; mov %rbx, %rsp */
#define SET_THREAD_FLAG                                                                            \
	0x87c641U		 /* movb $N, M(%r15), of 8 bytes, which precedes that in JDK 25    \
				  */
#define LOAD_LAST_SP 0xf0658b48U /* mov -16(%rbp), %rsp */
#define LOAD_LAST_SP_INDEX 0xf04d8b48U	/* mov -16(%rbp), %rcx */
#define APPLY_LAST_SP_INDEX 0xcd648d48U /* lea (%rbp, %rcx, 8), %rsp */

/* Whether a word can be a return address. The interpreter pushes its own, with no call. */
STEP_FUNCTION hotspot_follows_call(const struct hotspot_layout *jvm, struct unwind_memory *memory,
				   __u64 pc)
{
	if (!jvm)
		return false;
	if (hotspot_is_interpreter(jvm, pc))
		return true;

	/* A direct call, or one through a register, or through memory with each size of operand. */
	__u64 code = step_read(memory, pc - 8, 8);
	return (__u8)(code >> 24) == 0xe8 || (code >> 48 & 0xf0ff) == 0xd0ff ||
	       (code >> 48 & 0xf8ff) == 0x10ff || (code >> 40 & 0xf8ff) == 0x50ff ||
	       (code >> 16 & 0x78ff) == 0x10ff;
}

/* The caller of code that has only a return address on the stack, at `sp`. */
UNWIND_INLINE bool caller_of_bare_code(struct hotspot_caller *ret, struct unwind_memory *memory,
				       __u64 sp, __u64 bp)
{
	ret->sp = sp + 8;
	ret->bp = bp;
	return unwind_read_word(memory, sp, &ret->pc);
}

/* While a method is entered, rbx is the Method and r13 the caller's rsp. */
STEP_FUNCTION hotspot_leave_entry(const struct runtime_layout *layout, struct hotspot_state *state,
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
	__s64 past = (__s64)(registers->pc - jvm->entries_start - entry->opens);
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
STEP_FUNCTION hotspot_leave_exit(const struct hotspot_layout *jvm, struct hotspot_state *state,
				 const struct unwind_registers *registers,
				 struct unwind_memory *memory)
{
	if (!jvm || !state || !registers || !memory)
		return LEFT_NOTHING;

	__u64 sp = registers->general[REGISTER_SP], bp = registers->general[REGISTER_BP];

	/* On return the frame goes first. Then rbx is the caller's rsp, and r13 gets its pc. Last,
	 * the caller restores its own rsp. */
	if (registers->exact) {
		__u32 next = (__u32)step_read(memory, registers->pc, 4);
		__u64 pop = registers->pc + ((next & 0xffffff) == SET_THREAD_FLAG ? 8 : 0);

		if (next == LOAD_LAST_SP || next == LOAD_LAST_SP_INDEX ||
		    next == APPLY_LAST_SP_INDEX)
			return LEFT_TO_NEXT_WAY;
		state->caller = (struct hotspot_caller){registers->general[REGISTER_R13],
							registers->general[REGISTER_BX], bp};
		if (step_read(memory, pop, 5) == POP_RETURN_ADDRESS)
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
STEP_FUNCTION hotspot_leave_compiled(const struct hotspot_layout *jvm, struct hotspot_state *state,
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

STEP_FUNCTION hotspot_leave_adapter(const struct hotspot_layout *jvm, struct hotspot_state *state,
				    const struct unwind_registers *registers,
				    struct unwind_memory *memory)
{
	if (!jvm || !state || !registers || !memory)
		return false;

	struct hotspot_caller *caller = &state->caller;
	__u64 sp = registers->general[REGISTER_SP], bp = registers->general[REGISTER_BP];
	__u64 r13 = registers->general[REGISTER_R13];

	/* An entry barrier restores its registers, and may then jump out to give up the call. */
	if (state->ahead_end == AHEAD_JUMP_OUT)
		return caller_of_bare_code(caller, memory, state->ahead.sp, bp) &&
		       hotspot_follows_call(jvm, memory, caller->pc);

	int end = state->ahead.first_use_of_ax ?: state->ahead_end;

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

STEP_FUNCTION hotspot_leave_stub(const struct hotspot_layout *jvm, struct hotspot_state *state,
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

	/*
	 * C1's stubs pass an exception on with their frame in place, and save rax where the
	 * interpreter saves rsp. Both would mislead us below, but here rbp and the size agree.
	 */
	if ((end == AHEAD_JUMP_OUT || end == AHEAD_UNKNOWN) && !ahead->has_popped_bp &&
	    state->blob.frame_size && ahead->bp + 16 == ahead->sp + state->blob.frame_size)
		return caller_of_frame(caller, memory, ahead->bp + 16) &&
		       hotspot_follows_call(jvm, memory, caller->pc);

	/* To unwind an exception, it pops the return address into rdx and jumps to the handler. */
	bool is_unwinding = end == AHEAD_INDIRECT_JUMP && ahead->popped_dx_at + 8 == ahead->sp;
	__u64 return_at = is_bare ? sp : is_unwinding ? ahead->popped_dx_at : ahead->sp;
	if (end != AHEAD_UNKNOWN &&
	    caller_of_bare_code(caller, memory, return_at, is_bare ? bp : ahead->bp) &&
	    hotspot_follows_call(jvm, memory, caller->pc))
		return true;

	/* Before its frame is built and once that is gone, rbp is a caller's. */
	bool jumps_to_handler = end == AHEAD_INDIRECT_JUMP && ahead->instruction.modrm >= 0xc0;
	if ((state->blob.frame_size || jumps_to_handler) && end != AHEAD_UNKNOWN &&
	    !ahead->has_popped_bp)
		return false;
	if (!ahead->has_popped_bp)
		bp = ahead->bp;
	return caller_of_frame(caller, memory, bp + 16) &&
	       is_stub_frame(jvm, memory, sp, bp, caller->pc) &&
	       hotspot_follows_call(jvm, memory, caller->pc);
}
