/* HotSpot's frames on arm64 while they are built or taken down, and its code that has none. */
#pragma once

#include "bpf/shared/runtimes/hotspot_frame.h"

#define POP_RECORD 0xa8c17bfdU /* ldp x29, x30, [sp], #16 */
#define MOVE_X9_TO_X20 0xaa0903f4U
#define LAST_SP_ACCESS 0xf81f03a0U /* stur or ldur of any register at [x29, #-16] */
#define LAST_SP_ACCESS_MASK 0xffbfffe0U

/* Whether a word can be a return address. The interpreter loads its own, with no call. */
STEP_FUNCTION hotspot_follows_call(const struct hotspot_layout *jvm, struct unwind_memory *memory,
				   __u64 pc)
{
	return jvm && (hotspot_is_interpreter(jvm, pc) ||
		       a64_is_call((__u32)step_read(memory, pc - A64_SIZE, A64_SIZE)));
}

/* The caller of code that has left x29 and x30 alone. */
UNWIND_INLINE bool caller_of_bare_code(struct hotspot_caller *ret,
				       const struct unwind_registers *registers, __u64 sp)
{
	*ret = (struct hotspot_caller){registers->general[REGISTER_LINK] & registers->address_mask,
				       sp, registers->general[REGISTER_BP]};
	return registers->exact;
}

UNWIND_INLINE void caller_ahead(struct hotspot_state *state,
				const struct unwind_registers *registers)
{
	const struct hotspot_lookahead *ahead = &state->ahead;

	state->caller = (struct hotspot_caller){ahead->link & registers->address_mask, ahead->sp,
						ahead->bp};
}

UNWIND_INLINE __u64 sender_sp(const struct hotspot_layout *jvm,
			      const struct unwind_registers *registers)
{
	return unwind_register(registers, (__u8)jvm->sender_sp);
}

/* While a method is entered, x12 is the Method. */
STEP_FUNCTION hotspot_leave_entry(const struct runtime_layout *layout, struct hotspot_state *state,
				  const struct unwind_registers *registers,
				  struct unwind_memory *memory, struct runtime_frame *ret)
{
	if (!layout || !state || !registers || !memory || !ret)
		return LEFT_NOTHING;

	const struct hotspot_layout *jvm = hotspot_layout_of(layout);
	const struct hotspot_entry *entry = find_entry(jvm, registers->pc);
	struct hotspot_caller *caller = &state->caller;

	if (!entry)
		return LEFT_TO_NEXT_WAY;

	/* An intrinsic such as Math.sin never builds a frame, and loses x30 when it calls. */
	if (!caller_of_bare_code(caller, registers, sender_sp(jvm, registers)) ||
	    caller->pc - jvm->entries_start < jvm->entries_end - jvm->entries_start)
		return LEFT_NOTHING;
	if (!entry->opens)
		return hotspot_follows_call(jvm, memory, caller->pc) != 0;

	__u64 address = registers->general[REGISTER_X12];
	const struct hotspot_method *method = find_method(layout, state, memory, address);
	if (!method)
		return LEFT_NOTHING;
	tag_interpreted(ret, address, method, 0);
	return registers->pc - jvm->entries_start <= entry->opens ||
	       unwind_read_word(memory, caller->bp, &caller->bp);
}

/* The interpreter, where it has not called a Java method and so may have dropped its frame. */
STEP_FUNCTION hotspot_leave_exit(const struct hotspot_layout *jvm, struct hotspot_state *state,
				 const struct unwind_registers *registers,
				 struct unwind_memory *memory)
{
	enum { BEFORE = 4, AFTER = 2 };
	bool is_at_call = false;
	__u64 last_sp;

	if (!jvm || !state || !registers || !memory)
		return LEFT_NOTHING;

	/* On return the frame goes first. The caller's sp is in x20, or from JDK 25 first in x9. */
	__u32 *code = state->ahead.nearby;
	unwind_read_bytes(memory, registers->pc - BEFORE * A64_SIZE, (BEFORE + AFTER) * A64_SIZE,
			  code);
	bool is_in_x9 = code[BEFORE] == MOVE_X9_TO_X20 || code[BEFORE + 1] == MOVE_X9_TO_X20;
	for (int i = BEFORE - 1; i >= 0 && !a64_is_transfer(code[i]); i--)
		if (code[i] == POP_RECORD)
			return caller_of_bare_code(
				&state->caller, registers,
				unwind_register(registers, is_in_x9 ? REGISTER_X9 : REGISTER_X20) &
					~15ULL);

	/*
	 * An exception drops the frame too, and x29 may then be that of a frame beyond compiled
	 * ones. Such a frame is amid a call, so it has saved its sp, as ours has only right around
	 * one.
	 */
	for (int i = 0; i < BEFORE + AFTER; i++)
		is_at_call |= (code[i] & LAST_SP_ACCESS_MASK) == LAST_SP_ACCESS;
	if (!unwind_read_word(memory, registers->general[REGISTER_BP] - SAVED_LAST_SP, &last_sp))
		return LEFT_NOTHING;
	return !last_sp || is_at_call ? LEFT_TO_NEXT_WAY : LEFT_NOTHING;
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
	int end = state->ahead_end;

	if (end == AHEAD_UNKNOWN && !ahead->has_loaded_link)
		return !ahead->stop_pc && caller_of_frame(&state->caller, memory,
							  ahead->highest_sp + blob->frame_size);
	if (end == AHEAD_UNKNOWN)
		return caller_of_frame(&state->caller, memory, ahead->record + 16);
	if (!ahead->has_loaded_link)
		hotspot_tag_compiled(ret, HOTSPOT_COMPILED_EDGE, blob->compile_id,
				     ret->address - blob->start);
	if (end == AHEAD_FRAME_COMPLETE)
		return caller_of_frame(&state->caller, memory, ahead->sp + blob->frame_size);

	/* Stubs behind the method's body lead to a callee, which returns into the method. */
	caller_ahead(state, registers);
	if (end == AHEAD_LEAVES && !ahead->has_loaded_link &&
	    ahead->instruction.effect != A64_RETURN && ahead->sp == registers->general[REGISTER_SP])
		hotspot_tag(ret, HOTSPOT_HIDDEN, 0);
	return true;
}

/* On the way to the interpreter, it moves sp down for the arguments, and then points x20 at them.
 */
STEP_FUNCTION hotspot_leave_adapter(const struct hotspot_layout *jvm, struct hotspot_state *state,
				    const struct unwind_registers *registers,
				    struct unwind_memory *memory)
{
	if (!jvm || !state || !registers || !memory)
		return false;

	__u64 sp = registers->general[REGISTER_SP], bp = registers->general[REGISTER_BP];
	bool has_moved =
		state->ahead_end == AHEAD_SETS_ARGUMENTS ||
		(state->ahead_end == AHEAD_LEAVES && registers->general[REGISTER_X20] == sp);

	/* Around its call into the VM it has a frame. An entry barrier pushes more above that. */
	if (state->ahead.has_loaded_link && state->ahead_end != AHEAD_UNKNOWN) {
		caller_ahead(state, registers);
		return hotspot_follows_call(jvm, memory, state->caller.pc);
	}
	if (!registers->exact || !state->ahead.link || state->ahead.has_loaded_link)
		return caller_of_frame(&state->caller, memory, bp + 16) &&
		       is_stub_frame(jvm, memory, sp, bp, state->caller.pc) &&
		       hotspot_follows_call(jvm, memory, state->caller.pc);
	if (has_moved && sender_sp(jvm, registers) - sp <= LARGEST_ARGUMENTS)
		sp = sender_sp(jvm, registers);
	else if (state->ahead_end != AHEAD_UNKNOWN && state->ahead.sp > sp)
		sp = state->ahead.sp; /* it has pushed something */
	return caller_of_bare_code(&state->caller, registers, sp) &&
	       hotspot_follows_call(jvm, memory, state->caller.pc);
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
	__u64 link = registers->general[REGISTER_LINK];

	/* When it jumps to an exception's handler, x30 may be left over from its own last call. */
	caller_ahead(state, registers);
	if (state->ahead_end == AHEAD_LEAVES && ahead->instruction.effect == A64_INDIRECT_JUMP &&
	    caller->pc - state->blob.start < state->blob.end - state->blob.start)
		return false;
	if (state->ahead_end != AHEAD_UNKNOWN && hotspot_follows_call(jvm, memory, caller->pc))
		return true;
	if (state->blob.frame_size &&
	    caller_of_frame(caller, memory, ahead->highest_sp + state->blob.frame_size) &&
	    hotspot_follows_call(jvm, memory, caller->pc))
		return true;

	/* A stub with a frame has x30 there still, or else has called something since. */
	bool may_own_frame = caller_of_frame(caller, memory, bp + 16) &&
			     is_stub_frame(jvm, memory, sp, bp, caller->pc);
	if (!registers->exact || (may_own_frame && link == caller->pc) ||
	    link - state->blob.start < state->blob.end - state->blob.start)
		return may_own_frame && hotspot_follows_call(jvm, memory, caller->pc);
	return caller_of_bare_code(caller, registers, ahead->highest_sp) &&
	       hotspot_follows_call(jvm, memory, caller->pc);
}
