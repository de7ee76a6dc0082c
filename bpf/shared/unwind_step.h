/*
 * One step of a stack walk, from a frame to its caller. The BPF program and userspace both compile
 * this file, so they cannot disagree. Each defines struct unwind_memory and its readers.
 */
#pragma once

#include "bpf/shared/unwind_rule.h"

/* Signal stacks, goroutines and fibres switch stacks a few times. A cycle does so for ever. */
enum { MAX_STACK_SWITCHES = 16 };

#ifdef __bpf__
#define UNWIND_IS_ARM64(registers) NATIVE_ARM64
#else
#define UNWIND_IS_ARM64(registers) ((registers)->arch == ARCH_ARM64)
#endif

/* The frames that lie between two of arm64's frame records are smaller. */
enum { LARGEST_RECORD_GAP = 1 << 24 };

struct unwind_memory;

/* False where the target's memory is not to be had, and then it leaves `ret` alone. */
UNWIND_INLINE bool unwind_read_word(struct unwind_memory *memory, __u64 address, __u64 *ret);

/* Or NULL. It lies in `memory`: Linux 6.1 allows a chain of calls only 512 bytes of stack. */
UNWIND_INLINE const struct signal_context *unwind_read_context(struct unwind_memory *memory,
							       __u64 address);

/* For what is not on the stack: code, and a runtime's data. On failure `ret` is zeros. */
UNWIND_INLINE bool unwind_read_bytes(struct unwind_memory *memory, __u64 address, __u32 size,
				     void *ret);

/* A little-endian number that is not on the stack; 0 if it cannot be read. */
UNWIND_INLINE __u64 step_read(struct unwind_memory *memory, __u64 address, __u32 size)
{
	__u64 number = 0;

	/* In BPF this needs no `memory`, so clang would not pass it on, which the verifier refuses.
	 */
	__asm__ volatile("" : : "r"(memory));
	unwind_read_bytes(memory, address, size, &number);
	return number;
}

/* A call that never returns can be the last instruction of its function, so callers step back. */
UNWIND_INLINE __u64 unwind_lookup_address(const struct unwind_registers *registers)
{
	return registers->pc - 1 + registers->exact;
}

/* The address that names the frame. The kernel, not a call, made a trampoline's return address. */
UNWIND_INLINE __u64 unwind_frame_address(const struct unwind_registers *registers,
					 const struct unwind_rule *rule)
{
	return rule->kind == RULE_SIGNAL ? registers->pc : unwind_lookup_address(registers);
}

UNWIND_INLINE __u64 unwind_register(const struct unwind_registers *registers, __u8 number)
{
	return registers->general[number & (GENERAL_REGISTER_COUNT - 1)];
}

UNWIND_INLINE enum walk_end unwind_arrive(struct unwind_registers *registers, __u64 callee_sp)
{
	if (UNWIND_IS_ARM64(registers))
		registers->pc &= registers->address_mask;
	if (registers->general[REGISTER_SP] <= callee_sp &&
	    ++registers->stack_switches > MAX_STACK_SWITCHES)
		return WALK_TRUNCATED;
	if (registers->pc < SMALLEST_PAGE_SIZE || registers->pc >= USER_ADDRESS_END)
		return WALK_TRUNCATED;
	return WALK_GOING;
}

/*
 * After a step by frame pointer on arm64. A function that has saved x29 and x30 side by side has
 * x29 pointing at them, and its rule says how far that is from sp.
 */
UNWIND_INLINE bool unwind_recover_sp(struct unwind_registers *registers,
				     const struct unwind_rule *rule)
{
	__s64 base_to_cfa = rule->flags & RULE_SAVED_FROM_BASE ? 0 : rule->cfa_offset;
	__u64 sp = registers->general[REGISTER_BP] - (__u64)(base_to_cfa + rule->bp_offset);
	__u64 gap = sp - registers->general[REGISTER_SP];

	registers->general[REGISTER_SP] = sp;
	return rule->flags & RULE_SAVES_BP && rule->return_offset == rule->bp_offset + 8 &&
	       gap < LARGEST_RECORD_GAP;
}

UNWIND_INLINE bool unwind_find_cfa(const struct unwind_registers *registers,
				   const struct unwind_rule *rule, struct unwind_memory *memory,
				   __u64 *ret)
{
	if (rule->cfa_register >= REGISTER_R12 && !registers->exact)
		return false;

	__u64 cfa = unwind_register(registers, rule->cfa_register) + (__u64)(__s64)rule->cfa_offset;
	if (rule->kind == RULE_PLT) {
		cfa = registers->general[REGISTER_SP] +
		      ((registers->pc & 15) >= rule->operand ? 16 : 8);
	} else if (rule->kind == RULE_CFA_LOADED) {
		if (rule->flags & RULE_INDEXED)
			cfa += 8 * unwind_register(registers, rule->operand);
		if (!unwind_read_word(memory, cfa, &cfa))
			return false;
		cfa += (__u64)(__s64)rule->cfa_addend;
	}
	*ret = cfa;
	return true;
}

UNWIND_INLINE enum walk_end unwind_leave_signal(struct unwind_registers *registers,
						struct unwind_memory *memory)
{
	__u64 sp = registers->general[REGISTER_SP];
	bool is_arm64 = UNWIND_IS_ARM64(registers);
	const struct signal_context *context = unwind_read_context(
		memory, sp + (is_arm64 ? ARM64_SIGNAL_CONTEXT_AT : X86_64_SIGNAL_CONTEXT_AT));

	if (!context || (is_arm64 && registers->sp_is_least))
		return WALK_TRUNCATED;
	if (is_arm64)
		arm64_registers_load(registers, &context->arm64);
	else
		X86_64_REGISTERS_LOAD(registers, &context->x86_64);
	return unwind_arrive(registers, sp);
}

/* What arm64 needs before a step by a rule. False if the rule cannot be followed. */
UNWIND_INLINE bool unwind_prepare_arm64(struct unwind_registers *registers,
					const struct unwind_rule *rule)
{
	/* A function that is amid a call has lost x30. */
	if (!registers->exact && rule->flags & RULE_RETURN_IN_REGISTER &&
	    rule->operand == REGISTER_LINK)
		return false;
	return !registers->sp_is_least || rule->cfa_register != REGISTER_SP ||
	       unwind_recover_sp(registers, rule);
}

/* Turns `registers` into those of the caller, by `rule`, the rule at the lookup address. */
UNWIND_INLINE enum walk_end unwind_step(struct unwind_registers *registers,
					const struct unwind_rule *rule,
					struct unwind_memory *memory)
{
	bool is_arm64 = UNWIND_IS_ARM64(registers);
	__u64 sp = registers->general[REGISTER_SP];
	__u64 bp = registers->general[REGISTER_BP];
	__u64 cfa;

	if (rule->kind == RULE_FRAME_POINTER) {
		cfa = bp + 16;
		if (!unwind_read_word(memory, bp, &registers->general[REGISTER_BP]) ||
		    !unwind_read_word(memory, bp + 8, &registers->pc))
			return WALK_TRUNCATED;
	} else if (rule->kind <= RULE_PLT) {
		if (rule->flags & RULE_ENDS_IN_CHILD && !registers->general[REGISTER_AX])
			return WALK_COMPLETE;
		if ((is_arm64 && !unwind_prepare_arm64(registers, rule)) ||
		    !unwind_find_cfa(registers, rule, memory, &cfa))
			return WALK_TRUNCATED;

		__u64 base = is_arm64 && rule->flags & RULE_SAVED_FROM_BASE
				     ? cfa - (__u64)(__s64)rule->cfa_offset
				     : cfa;

		/* A slot that an epilogue has popped may be gone, but then it is not needed. */
		__u64 saved = rule->flags & RULE_SAVED_FROM_BP ? bp : base;
		if (rule->flags & RULE_SAVES_BX)
			unwind_read_word(memory, saved + (__u64)(__s64)rule->bx_offset,
					 &registers->general[REGISTER_BX]);
		if (rule->flags & RULE_SAVES_BP)
			unwind_read_word(memory, saved + (__u64)(__s64)rule->bp_offset,
					 &registers->general[REGISTER_BP]);

		if (rule->flags & RULE_RETURN_IN_REGISTER)
			registers->pc = unwind_register(registers, rule->operand);
		else if (!unwind_read_word(memory, base + (__u64)(__s64)rule->return_offset,
					   &registers->pc))
			return WALK_TRUNCATED;

		/* musl's start clears x29 and x30, and jumps. */
		if (is_arm64 && !(registers->pc & registers->address_mask) &&
		    !registers->general[REGISTER_BP])
			return WALK_COMPLETE;
	} else if (rule->kind == RULE_SIGNAL) {
		return unwind_leave_signal(registers, memory);
	} else {
		return rule->kind == RULE_OUTERMOST ? WALK_COMPLETE : WALK_TRUNCATED;
	}

	registers->general[REGISTER_SP] = cfa;
	registers->exact = 0;
	if (is_arm64)
		registers->sp_is_least = rule->kind == RULE_FRAME_POINTER;
	return unwind_arrive(registers, sp);
}
