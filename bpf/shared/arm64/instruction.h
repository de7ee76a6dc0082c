/*
 * What an A64 instruction does to the stack and to the flow of control (Arm Architecture Reference
 * Manual, C4.1 "A64 instruction set encoding").
 */
#pragma once

#include "bpf/shared/unwind_rule.h"

/* As instructions number them. */
enum { A64_FP = 29, A64_LINK = 30, A64_SP = 31, A64_NO_REGISTER = 32 };

enum { A64_SIZE = 4 };

#define A64_NOP 0xd503201fU
#define A64_MOVE_FROM_SP 0x910003e0U /* and the register */
#define A64_MOVE_SP_TO_FP (A64_MOVE_FROM_SP | A64_FP)
#define A64_SYSTEM_CALL 0xd4000001U

enum a64_effect {
	A64_OTHER,
	A64_ADD_SP,	/* sp += operand */
	A64_SET_SP,	/* to what the instruction alone does not tell */
	A64_SET_FP,	/* x29 = sp + operand */
	A64_SP_FROM_FP, /* sp = x29 + operand */
	A64_STORE,	/* of `first` and `second` at sp + `at`, and sp += operand */
	A64_LOAD,	/* likewise */
	A64_CALL,	/* this and the next two lead to the instruction's address + operand */
	A64_JUMP,
	A64_BRANCH,
	A64_INDIRECT_CALL,
	A64_INDIRECT_JUMP,
	A64_RETURN,
	A64_TRAP,
};

struct a64_instruction {
	__s32 operand;
	__s16 at;
	__u8 effect;
	__u8 first, second; /* A64_NO_REGISTER for all but whole general registers */
};

UNWIND_INLINE __u32 a64_bits(__u32 code, int lowest, int count)
{
	return code >> lowest & ((1U << count) - 1);
}

UNWIND_INLINE __s32 a64_signed_bits(__u32 code, int lowest, int count)
{
	return (__s32)(code << (32 - lowest - count)) >> (32 - count);
}

UNWIND_INLINE __u32 a64_target(__u32 code)
{
	return a64_bits(code, 0, 5);
}

UNWIND_INLINE __u32 a64_base(__u32 code)
{
	return a64_bits(code, 5, 5);
}

/* add or sub of a number, with 64 bits; mov to or from sp is one too. */
UNWIND_INLINE bool a64_is_add(__u32 code)
{
	return (code & 0xbf800000) == 0x91000000;
}

UNWIND_INLINE __s32 a64_addend(__u32 code)
{
	__s32 amount = (__s32)(a64_bits(code, 10, 12) << 12 * a64_bits(code, 22, 1));

	return a64_bits(code, 30, 1) ? -amount : amount;
}

/* A load or store at a multiple of its size from a register, which stays as it is. */
UNWIND_INLINE bool a64_is_plain_access(__u32 code)
{
	return (code & 0x3b000000) == 0x39000000;
}

UNWIND_INLINE __u32 a64_plain_offset(__u32 code)
{
	return a64_bits(code, 10, 12) << (code >> 30);
}

UNWIND_INLINE bool a64_is_adrp(__u32 code)
{
	return (code & 0x9f000000) == 0x90000000;
}

/* What the adrp at `address` loads. */
UNWIND_INLINE __u64 a64_page(__u32 code, __u64 address)
{
	__s64 pages = a64_signed_bits(code, 5, 19) * 4LL + a64_bits(code, 29, 2);

	return (address & ~0xfffULL) + (__u64)(pages * 4096);
}

/* A branch of any kind, or a system instruction. */
UNWIND_INLINE bool a64_is_transfer(__u32 code)
{
	return (code & 0x1c000000) == 0x14000000;
}

UNWIND_INLINE bool a64_is_call(__u32 code)
{
	return (code & 0xfc000000) == 0x94000000 || (code & 0xfee00000) == 0xd6200000;
}

/* The last before the jump of a switch adds two registers. A tail call loads its target. */
UNWIND_INLINE bool a64_picks_case(__u32 code)
{
	return code >> 24 == 0x8b;
}

/* A hint does nothing that a walk sees: nop, bti, and signing or checking x30. */
UNWIND_INLINE bool a64_is_hint(__u32 code)
{
	return (code & 0xfffff01f) == A64_NOP;
}

UNWIND_INLINE bool a64_moves(const struct a64_instruction *instruction, __u8 number)
{
	return instruction->first == number || instruction->second == number;
}

UNWIND_INLINE void a64_decode_access(__u32 code, struct a64_instruction *ret)
{
	bool is_vector = a64_bits(code, 26, 1);
	__u32 mode = 2; /* 1 moves sp afterwards, and 3 first */
	__s32 offset;

	if ((code & 0x3a000000) == 0x28000000) {
		offset = a64_signed_bits(code, 15, 7) * (4 << (code >> (is_vector ? 30 : 31)));
		mode = a64_bits(code, 23, 2);
		if (!is_vector && code >> 31) {
			ret->first = (__u8)a64_target(code);
			ret->second = (__u8)a64_bits(code, 10, 5);
		}
	} else {
		if (a64_is_plain_access(code)) {
			offset = (__s32)a64_plain_offset(code);
		} else if ((code & 0x3b200000) == 0x38000000) {
			offset = a64_signed_bits(code, 12, 9);
			mode = a64_bits(code, 10, 2);
		} else {
			return;
		}
		if ((code & 0xc4800000) == 0xc0000000)
			ret->first = (__u8)a64_target(code);
	}
	ret->effect = a64_bits(code, 22, 1) ? A64_LOAD : A64_STORE;
	ret->at = (__s16)(mode == 1 ? 0 : offset);
	ret->operand = mode & 1 ? offset : 0;
}

UNWIND_INLINE void a64_decode_transfer(__u32 code, struct a64_instruction *ret)
{
	if ((code & 0x7c000000) == 0x14000000) {
		ret->effect = code >> 31 ? A64_CALL : A64_JUMP;
		ret->operand = a64_signed_bits(code, 0, 26) * A64_SIZE;
	} else if (code >> 24 == 0x54 || (code & 0x7e000000) == 0x34000000) {
		ret->effect = (code & 0xff00001e) == 0x5400000e ? A64_JUMP : A64_BRANCH; /* b.al */
		ret->operand = a64_signed_bits(code, 5, 19) * A64_SIZE;
	} else if ((code & 0x7e000000) == 0x36000000) {
		ret->effect = A64_BRANCH;
		ret->operand = a64_signed_bits(code, 5, 14) * A64_SIZE;
	} else if ((code & 0xfe000000) == 0xd6000000) {
		__u32 kind = a64_bits(code, 21, 3);

		ret->effect = kind == 1 ? A64_INDIRECT_CALL : kind ? A64_RETURN : A64_INDIRECT_JUMP;
	} else if (code >> 24 == 0xd4 && code >> 21 != 0x6a0) {
		ret->effect = A64_TRAP; /* brk, hlt and dcps */
	}
}

/* add or sub of a register, a logical operation with a number, and addvl. */
UNWIND_INLINE bool a64_computes_sp(__u32 code)
{
	return a64_target(code) == A64_SP &&
	       ((code & 0xbfe00000) == 0x8b200000 || (code & 0xffa0f800) == 0x04205000 ||
		((code & 0x9f800000) == 0x92000000 && code >> 29 != 7));
}

UNWIND_INLINE void a64_decode(__u32 code, struct a64_instruction *ret)
{
	__u32 target = a64_target(code), base = a64_base(code);

	*ret = (struct a64_instruction){.first = A64_NO_REGISTER, .second = A64_NO_REGISTER};
	if (a64_is_add(code)) {
		ret->operand = a64_addend(code);
		if (target == A64_SP)
			ret->effect = base == A64_SP   ? A64_ADD_SP
				      : base == A64_FP ? A64_SP_FROM_FP
						       : A64_SET_SP;
		else if (target == A64_FP && base == A64_SP)
			ret->effect = A64_SET_FP;
	} else if (a64_is_transfer(code)) {
		a64_decode_transfer(code, ret);
	} else if ((code & 0x0a000000) == 0x08000000) {
		if (base == A64_SP)
			a64_decode_access(code, ret);
	} else if (a64_computes_sp(code)) {
		ret->effect = A64_SET_SP;
	} else if (!(code >> 16)) {
		ret->effect = A64_TRAP; /* udf */
	}
}

/* For a function that has taken `depth` bytes of stack, and still has x29 and x30 as it got them.
 */
UNWIND_INLINE struct unwind_rule arm64_leaf_rule(__s32 depth)
{
	return (struct unwind_rule){.cfa_offset = depth,
				    .kind = RULE_CFA,
				    .flags = RULE_RETURN_IN_REGISTER,
				    .cfa_register = REGISTER_SP,
				    .operand = REGISTER_LINK};
}
