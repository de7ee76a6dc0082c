/* The hash of the ids that both sides make. */
#pragma once

#include "bpf/shared/types.h"

static inline __attribute__((always_inline, unused)) __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}
