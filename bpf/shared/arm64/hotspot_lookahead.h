/*
 * HotSpot records one frame size for a blob. That is wrong in prologues and epilogues and wherever
 * the code has pushed something, and most stubs record none. So for the innermost frame we follow
 * the instructions that are about to run, taking no conditional branch, and note what they do to
 * sp, x29 and x30.
 */
#pragma once

#include "bpf/shared/arm64/instruction.h"
#include "bpf/shared/runtimes/hotspot_code.h"

enum { MAX_LOOKAHEAD = 64, HOTSPOT_BCP_REGISTER = REGISTER_X22 };

/* C1's stub that unwinds an exception has no frame, and keeps x30 so. */
#define PUSH_LINK_AND_EXCEPTION 0xa9bf03feU /* stp x30, x0, [sp, #-16]! */
#define POP_LINK_AND_EXCEPTION 0xa8c103feU  /* ldp x30, x0, [sp], #16 */

/* Where the look ahead stopped. */
enum lookahead_end {
	AHEAD_GOING,
	AHEAD_UNKNOWN,
	AHEAD_LEAVES,	      /* by a return or a tail call, so the registers are the caller's */
	AHEAD_SAVES_LINK,     /* so the frame is being built, and sp is the caller's */
	AHEAD_FRAME_COMPLETE, /* from within an nmethod's prologue */

	/* Only in adapters. mov x13, sp (x19 from JDK 20 on), and mov x20, sp. */
	AHEAD_KEEPS_SP,
	AHEAD_SETS_ARGUMENTS,
};

struct hotspot_lookahead {
	__u64 pc, sp, bp;
	__u64 link;	  /* 0 while a call has overwritten it */
	__u64 highest_sp; /* that of the bare frame, with nothing pushed */
	__u64 stop_pc;	  /* or 0 */
	__u64 record;	  /* from where x29 and x30 were loaded */
	__u32 code, last_code;
	__u32 nearby[6]; /* scratch */
	__u8 has_loaded_link;
	struct a64_instruction instruction;
};

UNWIND_INLINE bool hotspot_read_flow(struct unwind_memory *memory, __u64 pc,
				     struct hotspot_flow *ret)
{
	struct a64_instruction in;

	a64_decode((__u32)step_read(memory, pc, A64_SIZE), &in);
	*ret = (struct hotspot_flow){0};
	if (in.effect == A64_JUMP || in.effect == A64_BRANCH)
		ret->target = pc + (__u64)(__s64)in.operand;
	if (in.effect != A64_JUMP && in.effect < A64_INDIRECT_JUMP)
		ret->next = pc + A64_SIZE;
	return in.effect != A64_TRAP;
}

STEP_FUNCTION hotspot_decode_next(struct hotspot_lookahead *ahead, struct unwind_memory *memory)
{
	if (!ahead)
		return 0;
	ahead->last_code = ahead->code;
	ahead->code = (__u32)step_read(memory, ahead->pc, A64_SIZE);
	a64_decode(ahead->code, &ahead->instruction);
	return 0;
}

UNWIND_INLINE enum lookahead_end follow_access(struct hotspot_lookahead *ahead,
					       const struct hotspot_blob *blob,
					       struct unwind_memory *memory)
{
	const struct a64_instruction *in = &ahead->instruction;
	__u64 slot = ahead->sp + (__u64)(__s64)in->at;
	bool is_record = in->first == A64_FP && in->second == A64_LINK;

	ahead->sp += (__u64)(__s64)in->operand;
	if (ahead->code == POP_LINK_AND_EXCEPTION)
		return unwind_read_word(memory, slot, &ahead->link) ? AHEAD_GOING : AHEAD_UNKNOWN;
	if (!is_record && ahead->code != PUSH_LINK_AND_EXCEPTION)
		return AHEAD_GOING;
	if (in->effect == A64_LOAD) {
		ahead->has_loaded_link = true;
		ahead->record = slot;
		return unwind_read_word(memory, slot, &ahead->bp) &&
				       unwind_read_word(memory, slot + 8, &ahead->link)
			       ? AHEAD_GOING
			       : AHEAD_UNKNOWN;
	}

	/* Every frame has these two at its top. In a method's body they are only being spilled. */
	if (!ahead->link || (blob->kind == BLOB_NMETHOD && !ahead->stop_pc))
		return AHEAD_UNKNOWN;
	ahead->sp = slot + 16;
	return AHEAD_SAVES_LINK;
}

/* Returns an enum lookahead_end. */
STEP_FUNCTION hotspot_follow(struct hotspot_lookahead *ahead, const struct hotspot_blob *blob,
			     struct unwind_memory *memory)
{
	if (!ahead || !blob || !memory)
		return AHEAD_UNKNOWN;

	__u64 operand = (__u64)(__s64)ahead->instruction.operand;
	__u8 effect = ahead->instruction.effect;
	enum lookahead_end end = AHEAD_GOING;

	ahead->pc += effect == A64_JUMP ? operand : A64_SIZE;
	if (effect == A64_LOAD || effect == A64_STORE) {
		end = follow_access(ahead, blob, memory);
	} else if (effect == A64_ADD_SP) {
		ahead->sp += operand;
	} else if (effect == A64_SET_FP) {
		ahead->bp = ahead->sp + operand;
	} else if (effect == A64_SP_FROM_FP) {
		ahead->sp = ahead->bp + operand;
	} else if (effect == A64_CALL || effect == A64_INDIRECT_CALL) {
		ahead->link = 0;
	} else if (effect == A64_RETURN ||
		   (effect == A64_INDIRECT_JUMP && !a64_picks_case(ahead->last_code)) ||
		   (effect == A64_JUMP && (ahead->pc < blob->code || ahead->pc >= blob->end))) {
		return ahead->link ? AHEAD_LEAVES : AHEAD_UNKNOWN;
	} else if (effect >= A64_INDIRECT_JUMP ||
		   (effect == A64_SET_SP && blob->kind != BLOB_ADAPTER)) {
		return AHEAD_UNKNOWN;
	} else if (blob->kind == BLOB_ADAPTER && (ahead->code & ~31U) == A64_MOVE_FROM_SP) {
		return a64_target(ahead->code) == 20 ? AHEAD_SETS_ARGUMENTS : AHEAD_KEEPS_SP;
	}
	if (ahead->sp > ahead->highest_sp && !ahead->has_loaded_link && effect != A64_SP_FROM_FP)
		ahead->highest_sp = ahead->sp;
	return (int)end;
}

/* Returns an enum lookahead_end. */
STEP_FUNCTION hotspot_look_ahead(struct hotspot_lookahead *ahead, const struct hotspot_blob *blob,
				 const struct unwind_registers *registers,
				 struct unwind_memory *memory)
{
	if (!ahead || !blob || !registers)
		return AHEAD_UNKNOWN;

	bool is_prologue = blob->kind == BLOB_NMETHOD && registers->pc < blob->frame_complete;
	ahead->pc = registers->pc;
	ahead->sp = ahead->highest_sp = registers->general[REGISTER_SP];
	ahead->bp = registers->general[REGISTER_BP];
	ahead->link = registers->exact ? registers->general[REGISTER_LINK] : 0;
	ahead->stop_pc = is_prologue ? blob->frame_complete : 0;
	ahead->code = (__u32)step_read(memory, ahead->pc - A64_SIZE, A64_SIZE);
	ahead->has_loaded_link = false;

	/* The JVM may have put a jump over the first instruction. A method handle's code has no
	 * frame. */
	if (blob->kind == BLOB_NMETHOD && (!blob->frame_size || ahead->pc <= blob->verified_entry))
		return AHEAD_SAVES_LINK;
	for (int i = 0; i < MAX_LOOKAHEAD; i++) {
		if (ahead->stop_pc && ahead->pc >= ahead->stop_pc)
			return AHEAD_FRAME_COMPLETE;
		hotspot_decode_next(ahead, memory);

		int end = hotspot_follow(ahead, blob, memory);
		if (end != AHEAD_GOING)
			return end;
	}
	return AHEAD_UNKNOWN;
}
