/* ABI facts of arm64, for the kernel side and for userspace. x86_64.h says what each means. */
#pragma once

#include "bpf/shared/types.h"

#define NATIVE_ARM64 1

enum {
	ARCH_RED_ZONE = 16, /* the ABI has none, but Go keeps the frame pointer there */

	ARCH_GLIBC_VECTOR_AT = 0,
	ARCH_MUSL_VECTOR_AT = -8,
	ARCH_GLIBC_SPECIFICS_AT = 0x110,
	ARCH_MUSL_SPECIFICS_AT = 0x70,

	/* The descriptor ends at the thread pointer, and glibc's size differs between releases. */
	ARCH_GLIBC_DESCRIPTOR_REACH = 0x800,
	ARCH_MUSL_DESCRIPTOR_REACH = 200,
};

#ifdef __bpf__

/* The low bits of pstate hold the exception level, and above them whether it is AArch32. */
#define ARCH_PC(user) ((user)->pc)
#define ARCH_SP(user) ((user)->sp)
#define ARCH_IS_USER_MODE(user) (!((user)->pstate & 0xf))
#define ARCH_IS_64_BIT(user) (!((user)->pstate & 0x10))
#define ARCH_IS_IN_SYSTEM_CALL(user) ((user)->syscallno >= 0)
#define ARCH_SYSTEM_CALL_SIZE(user) (ARCH_IS_64_BIT(user) ? 4 : 0)

#define ARCH_REGISTERS_LOAD(to, user)                                                              \
	arm64_registers_load(to, (const struct arm64_registers *)(user))

#define ARCH_PINNED_REGISTERS(to, user) ((to)[0] = (user)->regs[27], (to)[1] = (user)->regs[28])

/* A new program sets it without the kernel, which sees that at the next context switch. */
#define ARCH_THREAD_POINTER(task) ((task)->thread.uw.tp_value)

/* Of BPF's instructions before Linux 6.15, only atomics that fetch are ordered. */
#define STORE_RELEASE(variable, value) ((void)__sync_lock_test_and_set(&(variable), value))

#endif
