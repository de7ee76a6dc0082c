/* Numbers, durations and sizes: as files and people write them, and as we show them. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/span.h"

/* The whole span must be digits, and the number must fit. Hex may start with 0x. */
bool parse_decimal(struct span text, uint64_t *ret);
bool parse_hex(struct span text, uint64_t *ret);

/* 50us, 500ms, 30s, 15m, 2h, 7d, 1h30m or 1.5s. A bare number is seconds. */
struct error *parse_duration(const char *text, uint64_t *ret_ns);

/* 64K, 500M, 1.5G or 1GiB, in powers of 1,024. A bare number is bytes. */
struct error *parse_size(const char *text, uint64_t *ret_bytes);

/* Returned by value, for use as a printf argument: format_count(n).text */
struct formatted {
	char text[32];
};

struct formatted format_count(uint64_t count); /* 1,234,567 */
struct formatted format_duration(uint64_t ns); /* 250 ms, 12.3 s, 1 h 05 min */
struct formatted format_size(uint64_t bytes);  /* 1.5 MiB */

/* In one unit, as an option takes it: 40s, 10m, 5h, 7d. */
struct formatted format_round_duration(uint64_t ns);

/* "" for one, else "s". */
static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
