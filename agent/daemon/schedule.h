/*
 * When intervals begin and end: at multiples of their length since 1970, each where the last one
 * ended. Lengths are measured by the monotonic clock, so a step of the wall clock ends the open
 * interval with its true length, and the next one begins at the new time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Both clocks, read together. */
struct moment {
	uint64_t real_ns, monotonic_ns;
};

struct moment moment_now(void);

struct schedule {
	uint64_t interval_ns;
	uint64_t start_ns;   /* of the open interval */
	struct moment began; /* when it really was opened, which is a little later */
};

struct schedule schedule_begin(uint64_t interval_ns, struct moment now);

/* How long until the open interval should be closed; 0 when it is time, or the clock has stepped.
 */
uint64_t schedule_wait_ns(const struct schedule *schedule, struct moment now);

/* Closes the open interval, due or not, returns its length, and opens the next. */
uint64_t schedule_advance(struct schedule *schedule, struct moment now);
