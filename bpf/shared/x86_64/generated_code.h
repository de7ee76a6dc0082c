/*
 * Generated code has no frame in a prologue or an epilogue, in a trampoline such as those of
 * `python -X perf`, and in the JITs of interpreters.
 */
#pragma once

#include "bpf/shared/interpreter.h"
#include "bpf/shared/unwind_step.h"

/* Instructions as little-endian numbers. */
enum {
	X86_RET = 0xc3,
	X86_CALL_RCX = 0xd1ff,
	X86_ADD_RSP = 0xc48348,	  /* and a byte */
	X86_SET_FRAME = 0xe58948, /* mov %rsp, %rbp */
};
#define X86_ENDBR 0xfa1e0ff3U
#define X86_OPEN_FRAME 0xe5894855U	 /* push %rbp, and the above */
#define X86_TRAMPOLINE 0xd1ff08ec8348ULL /* sub $8, %rsp; call *%rcx */

/* How far above the stack pointer the CFA is, or 0 if `code` does not tell. */
UNWIND_INLINE __s32 cfa_by_next_instructions(__u64 code, bool is_exact)
{
	if (is_exact && ((__u32)code == X86_ENDBR || (__u32)code == X86_OPEN_FRAME ||
			 (code << 16 >> 16) == X86_TRAMPOLINE))
		return 8;
	if (is_exact && (__u16)code == X86_CALL_RCX)
		code >>= 16;
	if ((__u8)code == X86_RET)
		return 8;
	if ((code & 0xffffff) == X86_ADD_RSP && (__u8)(code >> 32) == X86_RET)
		return 8 + (__u8)(code >> 24);
	return 0;
}

enum { MOST_JIT_PUSHES = 7 };

/* Whether eight bytes of code end in call *%reg, *(%reg), *disp8(%reg) or *disp32(%rip). */
UNWIND_INLINE bool ends_in_indirect_call(__u64 code)
{
	return (code >> 48 & 0x38ff) == 0x10ff || (code >> 40 & 0xf8ff) == 0x50ff ||
	       (code >> 16 & 0xffff) == 0x15ff;
}

/*
 * The JITs of interpreters keep no frame pointer, but their frames all have one size, apart from
 * what is pushed around a call: the rule's operand says how many words that can be. The rule holds
 * if it leads to a call through a pointer in the interpreter's own code.
 */
UNWIND_INLINE bool interpreter_jit_rule(const struct interpreter_layout *layout,
					const struct unwind_registers *registers,
					struct unwind_memory *memory, struct unwind_rule *ret)
{
	*ret = layout->jit_rule;
	for (__u32 i = 0; layout->code_end && i <= MOST_JIT_PUSHES && i <= ret->operand; i++) {
		__u64 cfa = registers->general[REGISTER_SP] + (__u64)(__s64)ret->cfa_offset;
		__u64 word;

		if (!unwind_read_word(memory, cfa + (__u64)(__s64)ret->return_offset, &word))
			return false;
		if (word - layout->load_bias >= layout->code_start &&
		    word - layout->load_bias < layout->code_end &&
		    unwind_read_bytes(memory, word - sizeof(word), sizeof(word), &word) &&
		    ends_in_indirect_call(word))
			return true;
		ret->cfa_offset += 8;
	}
	return false;
}

UNWIND_INLINE void generated_code_rule(const struct interpreter_layout *layout,
				       const struct unwind_registers *registers,
				       struct unwind_memory *memory, struct unwind_rule *ret)
{
	__u64 code;

	if (layout && interpreter_jit_rule(layout, registers, memory, ret))
		return;
	unwind_read_bytes(memory, registers->pc, sizeof(code), &code);
	*ret = (struct unwind_rule){.cfa_offset = cfa_by_next_instructions(code, registers->exact),
				    .return_offset = -8,
				    .kind = RULE_CFA,
				    .cfa_register = REGISTER_SP};
	if (registers->exact && (code & 0xffffff) == X86_SET_FRAME)
		ret->cfa_offset = 16;
	if (!ret->cfa_offset)
		ret->kind = RULE_FRAME_POINTER;
}
