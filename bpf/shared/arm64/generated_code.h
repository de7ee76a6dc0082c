/*
 * Generated code has no frame in a prologue or an epilogue. The JITs of interpreters need no rule
 * of their own here: YJIT keeps a frame pointer, and PHP's code leaves that of its loop alone.
 */
#pragma once

#include "bpf/shared/arm64/instruction.h"
#include "bpf/shared/interpreter.h"
#include "bpf/shared/unwind_step.h"

#define A64_RET 0xd65f03c0U

/* stp x29, x30, [sp, #-SIZE]! */
UNWIND_INLINE bool a64_pushes_record(__u32 code)
{
	return (code & 0xffc07fff) == 0xa9807bfd;
}

UNWIND_INLINE void generated_code_rule(const struct interpreter_layout *layout,
				       const struct unwind_registers *registers,
				       struct unwind_memory *memory, struct unwind_rule *ret)
{
	__u32 code[3];

	*ret = (struct unwind_rule){.kind = RULE_FRAME_POINTER};
	if (!registers->exact)
		return;

	/* The code may start at a page's start. */
	if (!unwind_read_bytes(memory, registers->pc - A64_SIZE, sizeof(code), code))
		unwind_read_bytes(memory, registers->pc, 2 * A64_SIZE, code + 1);

	__u32 next = a64_is_hint(code[1]) ? code[2] : code[1];
	if (next == A64_RET || a64_pushes_record(next))
		*ret = arm64_leaf_rule(0);
	else if (code[1] == A64_MOVE_SP_TO_FP && a64_pushes_record(code[0]))
		*ret = arm64_leaf_rule(-8 * a64_signed_bits(code[0], 15, 7));
}
