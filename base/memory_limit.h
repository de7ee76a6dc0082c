/* How much memory this process may use before the kernel ends it. */
#pragma once

#include <stdint.h>

/* The lowest limit of our cgroup and those above it, or else the machine's memory. */
uint64_t memory_limit_bytes(void);
