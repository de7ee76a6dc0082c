/* ABI facts of x86-64, for the kernel side and for userspace. */
#pragma once

#include "bpf/shared/types.h"

#define NATIVE_ARM64 0

enum {
	ARCH_RED_ZONE = 128, /* a leaf may keep data this far below the stack pointer */

	/* From the thread pointer, and in the C library's descriptor of a thread. */
	ARCH_GLIBC_VECTOR_AT = 8,
	ARCH_MUSL_VECTOR_AT = 8,
	ARCH_GLIBC_SPECIFICS_AT = 0x310,
	ARCH_MUSL_SPECIFICS_AT = 0x80,

	/* The descriptor lies at most this far below the thread pointer. */
	ARCH_GLIBC_DESCRIPTOR_REACH = 0,
	ARCH_MUSL_DESCRIPTOR_REACH = 0,
};

#ifdef __bpf__

#define ARCH_PC(user) ((user)->ip)
#define ARCH_SP(user) ((user)->sp)
#define ARCH_IS_USER_MODE(user) ((user)->cs & 3)
#define ARCH_IS_64_BIT(user) ((__u16)(user)->cs == 0x33)
#define ARCH_IS_IN_SYSTEM_CALL(user) ((__s64)(user)->orig_ax >= 0)

/* The size of the system call that a task is in, if its pc is past that. */
#define ARCH_SYSTEM_CALL_SIZE(user) ((user)->cx == (user)->ip ? 2 : 0)

#define ARCH_REGISTERS_LOAD(to, user) X86_64_REGISTERS_LOAD(to, user)

/* Where a virtual machine that reserves registers keeps its frame and its instruction. */
#define ARCH_PINNED_REGISTERS(to, user) ((to)[0] = (user)->r14, (to)[1] = (user)->r15)

#define ARCH_THREAD_POINTER(task) ((task)->thread.fsbase)

/* A store that is seen after all that came before it, as any is here. */
#define STORE_RELEASE(variable, value) (*(volatile __u64 *)&(variable) = (value))

#endif
