/*
 * The registers that a walk keeps, and where a signal saves them. Both architectures are here,
 * since userspace walks recordings from either.
 */
#pragma once

#include "bpf/shared/types.h"

enum arch { ARCH_X86_64, ARCH_ARM64 };

/* On x86-64 these are DWARF's numbers (System V psABI, "DWARF Register Number Mapping"). */
enum unwind_register {
	REGISTER_AX,
	REGISTER_DX,
	REGISTER_CX,
	REGISTER_BX,
	REGISTER_SI,
	REGISTER_DI,
	REGISTER_BP,
	REGISTER_SP,
	REGISTER_R8,
	REGISTER_R9,
	REGISTER_R10,
	REGISTER_R11,
	REGISTER_R12,
	REGISTER_R13,
	REGISTER_R14,
	REGISTER_R15,
	GENERAL_REGISTER_COUNT,
};

/*
 * Of arm64's, a walk keeps those that call frame information and the runtimes use, by DWARF's and
 * perf's number. Each is in the place of its like: the result, the frame pointer, and last those
 * that a callee saves.
 */
#define ARM64_REGISTERS(EACH)                                                                      \
	EACH(0, REGISTER_AX)                                                                       \
	EACH(1, REGISTER_DX)                                                                       \
	EACH(30, REGISTER_CX)                                                                      \
	EACH(19, REGISTER_BX)                                                                      \
	EACH(9, REGISTER_SI)                                                                       \
	EACH(11, REGISTER_DI)                                                                      \
	EACH(29, REGISTER_BP)                                                                      \
	EACH(31, REGISTER_SP)                                                                      \
	EACH(12, REGISTER_R8)                                                                      \
	EACH(13, REGISTER_R9)                                                                      \
	EACH(15, REGISTER_R10)                                                                     \
	EACH(16, REGISTER_R11)                                                                     \
	EACH(20, REGISTER_R12)                                                                     \
	EACH(21, REGISTER_R13)                                                                     \
	EACH(22, REGISTER_R14)                                                                     \
	EACH(23, REGISTER_R15)

#define ARM64_NAME_REGISTER(number, place) REGISTER_X##number = (place),
enum { ARM64_REGISTERS(ARM64_NAME_REGISTER) REGISTER_LINK = REGISTER_X30 };

struct unwind_registers {
	__u64 general[GENERAL_REGISTER_COUNT];
	__u64 pc;
	__u64 address_mask; /* on arm64, the other bits of a return address are its signature */

	/*
	 * Whether this frame was interrupted rather than making a call. Only then is `pc` the very
	 * instruction, and are all registers known: the walk restores just bx, bp and sp.
	 */
	__u32 exact;
	__u16 stack_switches; /* steps so far that did not move up the stack */
	__u8 arch;

	/* On arm64 a frame pointer may point anywhere in its frame, so sp may lie further up. */
	__u8 sp_is_least;
};

/* The registers in struct sigcontext: what the kernel saved when it delivered a signal. */
struct signal_context {
	union {
		struct {
			__u64 r8, r9, r10, r11, r12, r13, r14, r15;
			__u64 di, si, bp, bx, dx, ax, cx, sp, ip;
		} x86_64;
		struct arm64_registers {
			__u64 x[32]; /* the last is sp */
			__u64 pc;
		} arm64;
	};
};

/* From the stack pointer in the signal trampoline. */
enum { X86_64_SIGNAL_CONTEXT_AT = 40, ARM64_SIGNAL_CONTEXT_AT = 312 };

/* `from` is a signal's context or a struct pt_regs, which name their fields alike. */
#define X86_64_REGISTERS_LOAD(to, from)                                                            \
	do {                                                                                       \
		(to)->general[REGISTER_AX] = (from)->ax;                                           \
		(to)->general[REGISTER_DX] = (from)->dx;                                           \
		(to)->general[REGISTER_CX] = (from)->cx;                                           \
		(to)->general[REGISTER_BX] = (from)->bx;                                           \
		(to)->general[REGISTER_SI] = (from)->si;                                           \
		(to)->general[REGISTER_DI] = (from)->di;                                           \
		(to)->general[REGISTER_BP] = (from)->bp;                                           \
		(to)->general[REGISTER_SP] = (from)->sp;                                           \
		(to)->general[REGISTER_R8] = (from)->r8;                                           \
		(to)->general[REGISTER_R9] = (from)->r9;                                           \
		(to)->general[REGISTER_R10] = (from)->r10;                                         \
		(to)->general[REGISTER_R11] = (from)->r11;                                         \
		(to)->general[REGISTER_R12] = (from)->r12;                                         \
		(to)->general[REGISTER_R13] = (from)->r13;                                         \
		(to)->general[REGISTER_R14] = (from)->r14;                                         \
		(to)->general[REGISTER_R15] = (from)->r15;                                         \
		(to)->pc = (from)->ip;                                                             \
		(to)->exact = 1;                                                                   \
	} while (0)

#define ARM64_LOAD_REGISTER(number, place) to->general[place] = from->x[number];

UNWIND_INLINE void arm64_registers_load(struct unwind_registers *to,
					const struct arm64_registers *from)
{
	ARM64_REGISTERS(ARM64_LOAD_REGISTER)
	to->pc = from->pc;
	to->exact = 1;
	to->arch = ARCH_ARM64;
	to->sp_is_least = false;
}

/* The mask for a process that has something at `address`, which is near the top of its space. */
#define ADDRESS_MASK_UP_TO(address) (~0ULL >> __builtin_clzll((address) | 1ULL << 35))
