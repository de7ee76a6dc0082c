/* Points in time as people write them. Times are nanoseconds since 1970. */
#pragma once

#include "base/quantity.h"

/*
 * now, -15m, 14:05, ISO 8601 (local unless it names a zone) or @UNIX. A time of day alone is the
 * latest such time up to `now_ns`.
 */
struct error *parse_timestamp(const char *text, uint64_t now_ns, uint64_t *ret_ns);

/*
 * The same for the end of a range that starts at `from_ns`, or 0 if that is not known. A time of
 * day alone is the first such time from there on.
 */
struct error *parse_timestamp_after(const char *text, uint64_t now_ns, uint64_t from_ns,
				    uint64_t *ret_ns);

/* 2026-01-31T14:05:00Z */
struct formatted format_timestamp_utc(uint64_t ns);

/* 2026-01-31 15:05:00 */
struct formatted format_timestamp_local(uint64_t ns);
