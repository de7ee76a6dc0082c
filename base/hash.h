/* Hashes for in-memory tables. They are seeded per run, so no input can be made to collide. */
#pragma once

#include <stdint.h>

#include "base/span.h"

extern uint64_t hash_seed;

static inline uint64_t hash_u64(uint64_t value)
{
	value = (value ^ hash_seed) * 0x9e3779b97f4a7c15U;
	value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
	return value ^ value >> 32;
}

uint64_t hash_bytes(struct span bytes);

/* The same in every run and on every machine, for what shows in output. */
uint64_t hash_bytes_stable(struct span bytes);
