/*
 * Unwind tables as both sides read them. A table is a sorted list of rows; a row says from which
 * address on a rule holds; a rule says how to find a frame's caller.
 */
#pragma once

#include "bpf/shared/arch.h"

/* The CFA, or canonical frame address, is the caller's stack pointer. */
enum rule_kind {
	RULE_FRAME_POINTER, /* nothing is known: follow the frame pointer */
	RULE_CFA,	    /* CFA = register + cfa_offset */
	RULE_CFA_LOADED,    /* CFA = *(register + cfa_offset [+ 8 * operand]) + cfa_addend */
	RULE_PLT,	    /* CFA = rsp + 8, or rsp + 16 once pc mod 16 reaches `operand` */
	RULE_SIGNAL,	    /* a signal trampoline: all registers are in the saved context */
	RULE_OUTERMOST,	    /* the stack is complete */
	RULE_UNUSABLE,	    /* damaged or beyond us: the stack is truncated */
};

enum rule_flag {
	RULE_INDEXED = 1 << 0,		  /* RULE_CFA_LOADED adds 8 times register `operand` */
	RULE_RETURN_IN_REGISTER = 1 << 1, /* the return address is in register `operand` */
	RULE_SAVED_FROM_BP = 1 << 2,	  /* bp_offset and bx_offset count from rbp, not the CFA */
	RULE_SAVES_BP = 1 << 3,
	RULE_SAVES_BX = 1 << 4,
	RULE_ENDS_IN_CHILD = 1 << 5, /* clone() has just returned: with rax 0, nothing called us */

	/* On arm64, whose large frames save registers at their bottom: all three offsets count from
	 * `cfa_register`. */
	RULE_SAVED_FROM_BASE = 1 << 6,
};

/* Interned byte for byte: fields that a kind does not use are 0. */
struct unwind_rule {
	__s32 cfa_offset;
	__s16 cfa_addend;
	__s16 return_offset; /* from the CFA */
	__s16 bp_offset;
	__s16 bx_offset;
	__u8 kind;
	__u8 flags;
	__u8 cfa_register;
	__u8 operand;
};
_Static_assert(sizeof(struct unwind_rule) == 16, "unwind_rule has padding");

/* A table is compiled and loaded in parts, each for this much code. */
enum { TABLE_PART_BITS = 16, TABLE_PART_SIZE = 1 << TABLE_PART_BITS };

struct unwind_row {
	__u32 start; /* an ELF address, less the table's base */
	__u32 rule;  /* index of the rule; 0 is always RULE_FRAME_POINTER */
};

/* How a walk ended. */
enum walk_end {
	WALK_GOING,
	WALK_COMPLETE,
	WALK_TRUNCATED,
	WALK_NEEDS_TABLE, /* kernel side only: userspace has not described this code yet */
};
