/* Picks the header of the architecture that we are built for. */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#include "bpf/arch/x86_64.h"
#else
#error "flameagent runs on x86-64 only"
#endif
