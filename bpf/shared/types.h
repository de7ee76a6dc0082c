/* Fixed-width types, for the headers that the kernel side and userspace share. */
#pragma once

#ifdef __bpf__
#include "vmlinux/kernel.h"
#else
#include <linux/types.h>
#include <stdbool.h>
#endif

#define UNWIND_INLINE static inline __attribute__((always_inline, unused))

/*
 * In BPF such a function is global, so it is verified once and not for each path that leads to it.
 * The verifier takes its pointers for possibly NULL, so it checks them.
 */
#ifdef __bpf__
#define STEP_FUNCTION __attribute__((noinline)) int
#else
#define STEP_FUNCTION static inline __attribute__((unused)) int
#endif
