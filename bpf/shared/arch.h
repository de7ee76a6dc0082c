/* Picks the header of the architecture that we are built for. */
#pragma once

#include "bpf/shared/registers.h"

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#include "bpf/arch/x86_64.h"
#elif defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#include "bpf/arch/arm64.h"
#else
#error "flameagent runs on x86-64 and arm64 only"
#endif

/* The real one may be 16 or 64 KiB on arm64. Memory that can be read has at least this much. */
enum { SMALLEST_PAGE_SIZE = 4096 };

/* With five-level paging; no user address lies at or above it. */
#define USER_ADDRESS_END (1ULL << 56)
