/* Surrogate pairs, as the \u escapes of JSON and V8 write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline bool utf16_is_high_surrogate(int32_t unit)
{
	return unit >= 0xd800 && unit < 0xdc00;
}

/* If `*unit` and `next` are a pair, puts their character in `*unit`. */
static inline bool utf16_join(int32_t *unit, int32_t next)
{
	if (!utf16_is_high_surrogate(*unit) || next < 0xdc00 || next >= 0xe000)
		return false;
	*unit = 0x10000 + ((*unit - 0xd800) << 10) + (next - 0xdc00);
	return true;
}
