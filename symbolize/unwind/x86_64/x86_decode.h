/* As much of an x86-64 decoder as it takes to follow control flow and the stack pointer. */
#pragma once

#include <stdint.h>

#include "base/span.h"

enum x86_effect {
	X86_OTHER,
	X86_PADDING,
	X86_PUSH,	/* `operand` is the register, or X86_NO_REGISTER */
	X86_POP,	/* the same */
	X86_STORE_BP,	/* to rsp + operand */
	X86_STORE_BX,	/* the same */
	X86_ADD_SP,	/* rsp += operand */
	X86_SP_FROM_BP, /* rsp = rbp + operand */
	X86_SET_SP,	/* to a value that we cannot tell */
	X86_BP_FROM_SP, /* rbp = rsp */
	X86_CLEAR_BP,
	X86_LEAVE,
	X86_CALL,   /* `operand` is the target's distance from the next instruction */
	X86_BRANCH, /* the same */
	X86_JUMP,   /* the same */
	X86_INDIRECT_CALL,
	X86_INDIRECT_JUMP,
	X86_SLOT_JUMP, /* through one pointer beside the code, as in the GOT: never a switch */
	X86_RETURN,
	X86_TRAP,
	X86_INVALID, /* or cut short */
};

enum { X86_NO_REGISTER = -1 };

struct x86_instruction {
	enum x86_effect effect;
	uint8_t size;
	int32_t operand;
};

/* The instruction that `code` starts with. */
struct x86_instruction x86_decode(struct span code);
