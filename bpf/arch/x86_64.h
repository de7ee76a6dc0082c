/* Registers and ABI facts of x86-64, for the kernel side and for userspace. */
#pragma once

#include "bpf/shared/types.h"

/* DWARF's numbers (System V psABI, "DWARF Register Number Mapping"). */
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

enum {
	ARCH_PAGE_SIZE = 4096,
	ARCH_RED_ZONE = 128,	     /* a leaf may keep data this far below the stack pointer */
	ARCH_USER_CS_64 = 0x33,	     /* any other user code segment is 32-bit */
	ARCH_SIGNAL_CONTEXT_AT = 40, /* from the stack pointer in the signal trampoline */

	/* In the C library's descriptor of a thread. */
	ARCH_THREAD_VECTOR_AT = 8,
	ARCH_GLIBC_SPECIFICS_AT = 0x310,
	ARCH_MUSL_SPECIFICS_AT = 0x80,
};

/* With five-level paging; no user address lies at or above it. */
#define ARCH_USER_ADDRESS_END (1ULL << 56)

/* The start of struct sigcontext: what the kernel saved when it delivered a signal. */
struct signal_context {
	__u64 r8, r9, r10, r11, r12, r13, r14, r15;
	__u64 di, si, bp, bx, dx, ax, cx, sp, ip;
};

struct unwind_registers {
	__u64 general[GENERAL_REGISTER_COUNT];
	__u64 pc;

	/*
	 * Whether this frame was interrupted rather than making a call. Only then is `pc` the very
	 * instruction, and are r12 to r15 known: the walk restores just rbx, rbp and rsp.
	 */
	__u32 exact;
	__u32 stack_switches; /* steps so far that did not move up the stack */
};

/* `from` is a struct signal_context or a struct pt_regs, which name their fields alike. */
#define UNWIND_REGISTERS_LOAD(to, from)                                                            \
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

/* Whether eight bytes of code end in call *%reg, *(%reg), *disp8(%reg) or *disp32(%rip). */
#define ARCH_ENDS_IN_INDIRECT_CALL(code)                                                           \
	(((code) >> 48 & 0x38ff) == 0x10ff || ((code) >> 40 & 0xf8ff) == 0x50ff ||                 \
	 ((code) >> 16 & 0xffff) == 0x15ff)

/* Where a virtual machine that reserves registers keeps its frame and its instruction. */
#define ARCH_PINNED_REGISTERS(to, from) ((to)[0] = (from)->r14, (to)[1] = (from)->r15)

#define ARCH_THREAD_POINTER(task) ((task)->thread.fsbase)
#define ARCH_PTHREAD_SELF(thread_pointer) (thread_pointer)
