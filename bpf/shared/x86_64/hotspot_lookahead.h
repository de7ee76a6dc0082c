/*
 * HotSpot records one frame size for a blob. That is wrong in prologues and epilogues and wherever
 * the code has pushed something, and most stubs record none. So for the innermost frame we follow
 * the instructions that are about to run, and note what they do to the stack. A conditional
 * branch is taken only to leave a loop: the stack is as deep on either side.
 */
#pragma once

#include "bpf/shared/runtimes/hotspot_code.h"
#include "bpf/shared/x86_64/hotspot_instruction.h"

/* An adapter may begin with a collector's barrier, which saves and restores every register. */
enum { MAX_LOOKAHEAD = 72, MAX_ADAPTER_LOOKAHEAD = 256, HOTSPOT_BCP_REGISTER = REGISTER_R13 };

/* The search for an epilogue reads pieces of code that overlap by an instruction. */
enum {
	PIECE_STEP = 248,
	MAX_PIECES = 24,
	LARGEST_ALIGNED_FRAME = 2048,
	MOST_BYTES_ABOVE_SAVED_SP = 128
};

/* Where the look ahead stopped. */
enum lookahead_end {
	AHEAD_GOING,
	AHEAD_UNKNOWN,
	AHEAD_RETURN,
	AHEAD_JUMP_OUT,
	AHEAD_INDIRECT_JUMP,
	AHEAD_PUSH_BP,	      /* so the frame is yet to be built */
	AHEAD_FRAME_COMPLETE, /* from within an nmethod's prologue */

	/* Only in adapters, which carry the return address in rax and an old rsp in r13. */
	AHEAD_LOAD_AX,
	AHEAD_STORE_AX,
	AHEAD_RESTORE_SP,
};

struct hotspot_lookahead {
	__u64 pc, sp, bp;
	__u64 highest_sp;	   /* that of the bare frame, with nothing pushed */
	__u64 stop_pc;		   /* or 0 */
	__u64 last_jump, loop_end; /* behind the last jump, and the last one backwards */
	__u64 exit_pc, exit_sp;	   /* of the last branch forwards, which may be a loop's way out */
	__u64 cx, pushed_cx_at; /* rcx, which may hold a copy of rsp, and the slot it will go to */
	__u64 popped_dx_at;	/* the slot from which rdx was last popped, or 0 */
	__u8 first_use_of_ax;	/* AHEAD_LOAD_AX or AHEAD_STORE_AX, which do not end the look */
	__u8 has_called, has_popped_bp, has_stored_bp;
	struct hotspot_instruction instruction;
	__u8 piece[PIECE_STEP + 8];
};

/* The first bytes of instructions, as little-endian numbers. */
enum {
	MOV_SP_TO_BP = 0xec8b48,
	MOV_SP_TO_CX = 0xcc8b48,
	MOV_BP_TO_SP = 0xe58b48,
	MOV_R13_TO_SP = 0xe58b49,
	LOAD_AX_FROM_TOP = 0x24048b48,
	STORE_AX_AT_TOP = 0x24048948,
	LOAD_SP_NEAR_TOP = 0x24648b48,
	LOAD_SP_FAR_FROM_TOP = 0x24a48b48,
	LEAVE_AND_RETURN = 0xc3c9,
	LEA_SP_NEAR_TOP = 0x24648d48,
	STORE_BP_NEAR_TOP = 0x246c8948,
	STORE_BP_FAR_FROM_TOP = 0x24ac8948,
};

UNWIND_INLINE enum lookahead_end lookahead_in_adapter(const struct hotspot_lookahead *ahead)
{
	__u32 start = little_endian_32(ahead->instruction.bytes);

	if ((__u8)start == 0x58 || start == LOAD_AX_FROM_TOP)
		return AHEAD_LOAD_AX;

	/* Past a branch, it is a collector's barrier that saves its registers. */
	if (((__u8)start == 0x50 || start == STORE_AX_AT_TOP) && !ahead->exit_sp)
		return AHEAD_STORE_AX;
	return (start & 0xffffff) == MOV_R13_TO_SP ? AHEAD_RESTORE_SP : AHEAD_GOING;
}

UNWIND_INLINE enum lookahead_end lookahead_pop_bp(struct hotspot_lookahead *ahead,
						  struct unwind_memory *memory)
{
	/* A store that we only followed has not filled the slot, and rbp has not changed. */
	if (!ahead->has_stored_bp && !unwind_read_word(memory, ahead->sp, &ahead->bp))
		return AHEAD_UNKNOWN;
	ahead->sp += 8;
	ahead->has_popped_bp = true;
	return AHEAD_GOING;
}

/* String.indexOf keeps rsp in rcx while it pushes what it needs, and then pushes that. */
UNWIND_INLINE enum lookahead_end lookahead_pop_sp(struct hotspot_lookahead *ahead,
						  struct unwind_memory *memory)
{
	if (ahead->sp == ahead->pushed_cx_at)
		ahead->sp = ahead->cx;
	else if (!unwind_read_word(memory, ahead->sp, &ahead->sp))
		return AHEAD_UNKNOWN;
	if (ahead->sp > ahead->highest_sp)
		ahead->highest_sp = ahead->sp;
	return AHEAD_GOING;
}

/* Instructions with a ModRM byte, which may name rsp. */
UNWIND_INLINE enum lookahead_end lookahead_operate(struct hotspot_lookahead *ahead)
{
	const struct hotspot_instruction *in = &ahead->instruction;
	__u32 start = little_endian_32(in->bytes);
	int reg = in->modrm >> 3 & 7;
	bool sp_is_rm = (in->modrm & 0xc7) == 0xc4 && !(in->rex & REX_B);
	bool sp_is_reg = reg == 4 && !(in->rex & REX_R);
	__u64 immediate = (__u64)(__s64)in->immediate;

	if (start == STORE_BP_NEAR_TOP || start == STORE_BP_FAR_FROM_TOP) {
		ahead->has_stored_bp |= ahead->stop_pc != 0;
	} else if (start == LEA_SP_NEAR_TOP) {
		ahead->sp += (__u64)(__s64)(__s8)in->bytes[4];
	} else if ((start & 0xffffff) == MOV_SP_TO_BP) {
		ahead->bp = ahead->sp;
	} else if ((start & 0xffffff) == MOV_SP_TO_CX) {
		ahead->cx = ahead->sp;
	} else if ((start & 0xffffff) == MOV_BP_TO_SP) {
		ahead->sp = ahead->bp;
	} else if ((in->opcode == 0x81 || in->opcode == 0x83) && sp_is_rm) {
		if (reg == 0)
			ahead->sp += immediate;
		else if (reg == 5)
			ahead->sp -= immediate;
		else if (reg == 4)
			ahead->sp &= immediate;
	} else if (in->opcode == 0x8b || in->opcode == 0x8d || in->opcode == 0x03 ||
		   in->opcode == 0x2b) {
		return sp_is_reg ? AHEAD_UNKNOWN : AHEAD_GOING;
	} else if (in->opcode == 0x89 && sp_is_rm) {
		return AHEAD_UNKNOWN;
	}
	return AHEAD_GOING;
}

UNWIND_INLINE enum lookahead_end lookahead_execute(struct hotspot_lookahead *ahead,
						   const struct hotspot_blob *blob,
						   struct unwind_memory *memory)
{
	const struct hotspot_instruction *in = &ahead->instruction;
	__u16 opcode = in->opcode;
	int group = opcode == 0xff ? in->modrm >> 3 & 7 : 0;

	if (opcode == 0xc3)
		return AHEAD_RETURN;
	if (group == 4)
		return AHEAD_INDIRECT_JUMP;
	if (instruction_is_branch(in) && in->immediate > 0 &&
	    ahead->pc + (__u64)in->immediate >= ahead->loop_end) {
		ahead->exit_pc = ahead->pc + (__u64)in->immediate;
		ahead->exit_sp = ahead->sp;
	}
	if (instruction_is_jump(in)) {
		bool is_looping = ahead->pc == ahead->last_jump && ahead->sp == ahead->exit_sp;

		ahead->last_jump = ahead->pc;
		if (in->immediate < 0)
			ahead->loop_end = ahead->pc;
		ahead->pc = is_looping ? ahead->exit_pc : ahead->pc + (__u64)(__s64)in->immediate;
		return ahead->pc >= blob->start && ahead->pc < blob->end ? AHEAD_GOING
									 : AHEAD_JUMP_OUT;
	}

	/* After a call that never returns comes unrelated code. */
	if (opcode == 0x55 && !(in->rex & REX_B))
		return ahead->has_called ? AHEAD_UNKNOWN : AHEAD_PUSH_BP;
	if (opcode == 0xc9 && ahead->bp) /* leave; an unknown bp is taken to equal sp */
		ahead->sp = ahead->bp;
	if (opcode == 0xc9 || (opcode == 0x5d && !(in->rex & REX_B)))
		return lookahead_pop_bp(ahead, memory);

	if (opcode == 0x5c && !(in->rex & REX_B))
		return lookahead_pop_sp(ahead, memory);

	if (opcode == 0x51 && !(in->rex & REX_B))
		ahead->pushed_cx_at = ahead->sp - 8;
	if (opcode == 0x5a && !(in->rex & REX_B))
		ahead->popped_dx_at = ahead->sp;
	if (opcode == 0xe8 || group == 2)
		ahead->has_called = true;
	else if (opcode >> 3 == 0x50 >> 3 || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
		 group == 6)
		ahead->sp -= 8;
	else if (opcode >> 3 == 0x58 >> 3 || opcode == 0x8f || opcode == 0x9d)
		ahead->sp += 8;
	else
		return lookahead_operate(ahead);
	return AHEAD_GOING;
}

/* Follows the instruction that has been decoded. Returns an enum lookahead_end. */
STEP_FUNCTION hotspot_follow(struct hotspot_lookahead *ahead, const struct hotspot_blob *blob,
			     struct unwind_memory *memory)
{
	if (!ahead || !blob || !memory)
		return AHEAD_UNKNOWN;

	enum lookahead_end end =
		blob->kind == BLOB_ADAPTER ? lookahead_in_adapter(ahead) : AHEAD_GOING;
	if (end == AHEAD_RESTORE_SP)
		return (int)end;
	if (!ahead->first_use_of_ax)
		ahead->first_use_of_ax = (__u8)end;

	/* Only where rsp rests for an instruction, which it does not amid an epilogue. */
	__u64 sp = ahead->sp;
	ahead->pc += ahead->instruction.length;
	end = lookahead_execute(ahead, blob, memory);
	if (ahead->sp == sp && sp > ahead->highest_sp && !ahead->has_popped_bp)
		ahead->highest_sp = sp;
	return (int)end;
}

/* The offset in `ahead->piece` at which rsp is loaded or the stub returns; else PIECE_STEP. */
STEP_FUNCTION hotspot_search_piece(const struct hotspot_lookahead *ahead)
{
	if (!ahead)
		return PIECE_STEP;

	for (int at = 0; at < PIECE_STEP; at++) {
		__u32 start = little_endian_32(&ahead->piece[at]);

		if (start == LOAD_SP_NEAR_TOP || start == LOAD_SP_FAR_FROM_TOP ||
		    (__u16)start == LEAVE_AND_RETURN)
			return at;
	}
	return PIECE_STEP;
}

/*
 * The AVX2 stubs for SHA-2 align rsp, use rbp for data, and are too long to follow. This moves the
 * look to behind the instruction that restores rsp, if there is one, and sets bp to 0 for unknown.
 */
STEP_FUNCTION hotspot_skip_to_epilogue(struct hotspot_lookahead *ahead,
				       struct unwind_memory *memory)
{
	if (!ahead || !memory)
		return false;

	/* In the prologue the frame has no saved rsp yet, and rbp is about to be set. */
	if (step_read(memory, ahead->pc, 3) == MOV_SP_TO_BP)
		return false;

	__u64 pc = ahead->pc, sp;
	int at = PIECE_STEP;
	for (int i = 0; i < MAX_PIECES && at == PIECE_STEP; i++) {
		if (!unwind_read_bytes(memory, pc, sizeof(ahead->piece), ahead->piece))
			return false;
		at = hotspot_search_piece(ahead);
		pc += (__u64)at;
	}

	__u64 code = step_read(memory, pc, 8);
	bool is_near = (__u32)code == LOAD_SP_NEAR_TOP;
	__u64 slot = ahead->sp + (is_near ? (__u8)(code >> 32) : code >> 32);

	if ((!is_near && (__u32)code != LOAD_SP_FAR_FROM_TOP) ||
	    !unwind_read_word(memory, slot, &sp) || sp - slot > MOST_BYTES_ABOVE_SAVED_SP)
		return false;
	ahead->pc = pc + (is_near ? 5 : 8);
	ahead->sp = sp;
	ahead->bp = 0;
	return true;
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
	ahead->stop_pc = is_prologue ? blob->frame_complete : 0;
	ahead->cx = registers->general[REGISTER_CX];
	ahead->last_jump = ahead->loop_end = ahead->exit_sp = 0;
	ahead->pushed_cx_at = ahead->popped_dx_at = 0;
	ahead->first_use_of_ax = AHEAD_GOING;
	ahead->has_called = !registers->exact;
	ahead->has_popped_bp = ahead->has_stored_bp = false;

	/* The JVM may have put a jump over the first instruction. A method handle's code has no
	 * frame. */
	if (blob->kind == BLOB_NMETHOD && (!blob->frame_size || ahead->pc <= blob->verified_entry))
		return AHEAD_PUSH_BP;
	if (blob->kind == BLOB_STUB && registers->exact && ahead->sp % 32 == 0 &&
	    ahead->bp - ahead->sp > LARGEST_ALIGNED_FRAME)
		hotspot_skip_to_epilogue(ahead, memory);
	for (int i = 0; i < MAX_ADAPTER_LOOKAHEAD; i++) {
		if (i == MAX_LOOKAHEAD && blob->kind != BLOB_ADAPTER)
			break;
		if (ahead->stop_pc && ahead->pc >= ahead->stop_pc)
			return AHEAD_FRAME_COMPLETE;
		if (!unwind_read_bytes(memory, ahead->pc, LONGEST_INSTRUCTION + 1,
				       ahead->instruction.bytes) ||
		    !hotspot_decode(&ahead->instruction))
			return AHEAD_UNKNOWN;

		int end = hotspot_follow(ahead, blob, memory);
		if (end != AHEAD_GOING)
			return end;
	}
	return AHEAD_UNKNOWN;
}
