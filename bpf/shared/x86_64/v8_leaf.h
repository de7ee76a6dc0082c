/*
 * Whether interrupted code has a frame of its own. V8 keeps no tables that say so, and many
 * builtins never build one, so the instructions nearby and the word on top of the stack must tell.
 */
#pragma once

#include "bpf/shared/generated_code.h"
#include "bpf/shared/runtimes/v8_frame.h"

enum {
	V8_CLOSURE_REGISTER = REGISTER_DI,
	V8_OFFSET_REGISTER = REGISTER_R9,
	V8_BYTECODE_REGISTER = REGISTER_R12,
	V8_FRAME_REGEXP_ARGUMENT = 32, /* above bp */
};

enum {
	V8_CODE_BEFORE = 16, /* from an epilogue's start to its return is no further */
	V8_CODE_AFTER = 64,  /* nor from a function's start to its prologue */
	X86_CALL_RELATIVE = 0xe8,
	X86_CALL_INDIRECT = 0xff,
};
#define V8_CLOSE_FRAME 0x5de58b48U /* mov %rbp, %rsp; pop %rbp */

struct v8_nearby_code {
	__u8 bytes[V8_CODE_BEFORE + V8_CODE_AFTER + 8];
};

/* With or without a count of bytes to pop. */
UNWIND_INLINE bool v8_is_return(__u8 opcode)
{
	return (opcode | 1) == X86_RET;
}

UNWIND_INLINE enum v8_edge v8_find_edge(struct unwind_memory *memory, __u64 pc,
					struct v8_nearby_code *code)
{
	__u32 last = 0;

	unwind_read_bytes(memory, pc - V8_CODE_BEFORE, sizeof(*code), code);
	for (int i = V8_CODE_BEFORE - 1; i >= 0; i--) {
		last = last << 8 | code->bytes[i];
		if (last == V8_CLOSE_FRAME)
			return V8_EDGE_AFTER_FRAME;
		if (v8_is_return(code->bytes[i]))
			break;
	}
	if (v8_is_return(code->bytes[V8_CODE_BEFORE]))
		return V8_EDGE_AFTER_FRAME;
	for (int i = V8_CODE_BEFORE - 1; i < V8_CODE_BEFORE + V8_CODE_AFTER; i++) {
		last = last >> 8 | (__u32)code->bytes[i] << 24;
		if (last == X86_OPEN_FRAME && i >= V8_CODE_BEFORE + 2)
			return i == V8_CODE_BEFORE + 2 ? V8_EDGE_OPENING : V8_EDGE_BEFORE_FRAME;
	}
	return V8_EDGE_NONE;
}

/* Whether `bytes` start with a call through a register or memory, in that addressing mode. */
UNWIND_INLINE bool v8_is_indirect_call(__u64 bytes, __u32 mode)
{
	return (bytes & 0xf8ff) == (X86_CALL_INDIRECT | 0x1000 | mode << 14);
}

/* What kind of call `address` would return from, to code that was interrupted at `pc`. */
UNWIND_INLINE enum v8_call v8_call_before(struct unwind_memory *memory, __u64 address, __u64 pc)
{
	__u64 code;

	unwind_read_bytes(memory, address - sizeof(code), sizeof(code), &code);
	if ((__u8)(code >> 24) == X86_CALL_RELATIVE)
		return pc - (address + (__u64)((__s64)code >> 32)) < V8_NEAR_CALL ? V8_CALL_TO_HERE
										  : V8_CALL_ANY;
	return v8_is_indirect_call(code >> 48, 3) || v8_is_indirect_call(code >> 40, 1) ||
			       v8_is_indirect_call(code >> 16, 2)
		       ? V8_CALL_ANY
		       : V8_CALL_NONE;
}

struct v8_leaf {
	__u32 edge, call;
	__u64 return_address; /* if it has no frame */
	struct v8_nearby_code code;
};

/* `is_opening`: it is known not to have built its frame yet. */
UNWIND_INLINE void v8_examine_leaf(struct v8_leaf *leaf, const struct unwind_registers *registers,
				   struct unwind_memory *memory, bool is_opening)
{
	leaf->edge = v8_find_edge(memory, registers->pc, &leaf->code);
	if (is_opening && !leaf->edge)
		leaf->edge = V8_EDGE_BEFORE_FRAME;
	leaf->return_address = 0;
	unwind_read_word(memory,
			 registers->general[REGISTER_SP] + (leaf->edge == V8_EDGE_OPENING ? 8 : 0),
			 &leaf->return_address);
	leaf->call = v8_call_before(memory, leaf->return_address, registers->pc);
	if (leaf->call == V8_CALL_NONE)
		leaf->edge = V8_EDGE_NONE;
}

UNWIND_INLINE void v8_leave_bare_code(const struct v8_leaf *leaf,
				      struct unwind_registers *registers)
{
	registers->pc = leaf->return_address;
	registers->general[REGISTER_SP] += leaf->edge == V8_EDGE_OPENING ? 16 : 8;
}
