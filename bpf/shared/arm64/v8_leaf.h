/*
 * Whether interrupted code has a frame of its own. V8 keeps no tables that say so, and many
 * builtins never build one, so the instructions that are about to run and x30 must tell.
 */
#pragma once

#include "bpf/shared/arm64/instruction.h"
#include "bpf/shared/runtimes/v8_frame.h"

enum {
	V8_CLOSURE_REGISTER = REGISTER_X1,
	V8_OFFSET_REGISTER = REGISTER_X19,
	V8_BYTECODE_REGISTER = REGISTER_X20,
	V8_FRAME_REGEXP_ARGUMENT = 96, /* above bp, past x19 to x28 */
};

enum { V8_MOST_LOOKAHEAD = 64 };
#define V8_DROP_FRAME 0xa9407bbdU /* ldp x29, x30, [x29], before a tail call */

struct v8_leaf {
	__u32 edge, call;

	/* Of the look ahead, which takes no conditional branch. */
	__u64 pc;
	__u32 last_code, has_frame;
	struct a64_instruction instruction;
};

/* Nonzero once it has set `edge` or `has_frame`, or can tell neither. */
STEP_FUNCTION v8_follow(struct v8_leaf *leaf, struct unwind_memory *memory)
{
	if (!leaf)
		return true;

	const struct a64_instruction *in = &leaf->instruction;
	__u32 code = (__u32)step_read(memory, leaf->pc, A64_SIZE);

	a64_decode(code, &leaf->instruction);
	leaf->pc += in->effect == A64_JUMP ? (__u64)(__s64)in->operand : A64_SIZE;
	if (in->effect == A64_SET_FP || (in->effect == A64_STORE && a64_moves(in, A64_LINK)))
		leaf->edge = V8_EDGE_BEFORE_FRAME;
	else if (in->effect == A64_RETURN ||
		 (in->effect == A64_INDIRECT_JUMP && !a64_picks_case(leaf->last_code)))
		leaf->edge = V8_EDGE_AFTER_FRAME;
	else if (a64_is_call(code) || in->effect == A64_SP_FROM_FP || a64_moves(in, A64_LINK) ||
		 code == V8_DROP_FRAME)
		leaf->has_frame = true;
	leaf->last_code = code;
	return leaf->edge || leaf->has_frame || in->effect >= A64_INDIRECT_JUMP;
}

/* `is_opening`: it is known not to have built its frame yet. */
UNWIND_INLINE void v8_examine_leaf(struct v8_leaf *leaf, const struct unwind_registers *registers,
				   struct unwind_memory *memory, bool is_opening)
{
	__u64 link = registers->general[REGISTER_LINK] & registers->address_mask;
	__u64 saved_link = 0;

	leaf->pc = registers->pc;
	leaf->has_frame = false;
	leaf->last_code = (__u32)step_read(memory, leaf->pc - A64_SIZE, A64_SIZE);
	if (is_opening)
		leaf->edge = V8_EDGE_BEFORE_FRAME;
	for (int i = 0; i < V8_MOST_LOOKAHEAD && !is_opening; i++)
		if (v8_follow(leaf, memory))
			break;

	__u32 call = (__u32)step_read(memory, link - A64_SIZE, A64_SIZE);
	__u64 target = link - A64_SIZE + (__u64)(a64_signed_bits(call, 0, 26) * (__s64)A64_SIZE);
	if (!a64_is_call(call)) {
		leaf->edge = V8_EDGE_NONE;
		return;
	}

	/* x30 stays as it is when a frame is built, but the frame then has it too. */
	unwind_read_word(memory, registers->general[REGISTER_BP] + 8, &saved_link);
	bool is_to_here = call >> 26 == 0x25 && registers->pc - target < V8_NEAR_CALL &&
			  !leaf->has_frame && (saved_link & registers->address_mask) != link;
	leaf->call = is_to_here ? V8_CALL_TO_HERE : V8_CALL_ANY;
}

UNWIND_INLINE void v8_leave_bare_code(const struct v8_leaf *leaf,
				      struct unwind_registers *registers)
{
	registers->pc = registers->general[REGISTER_LINK];
}
