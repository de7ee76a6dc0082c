/* Looks after the store between intervals: sweeps it, and runs one chore at a time. */
#pragma once

#include "agent/store/chore.h"
#include "agent/store/retention.h"

struct due_rollup {
	uint64_t second;
	uint32_t period_seconds;
};

/* Set the first two, and leave the rest zeros. */
struct keeper {
	struct retention retention;
	int done_fd; /* an eventfd, which it owns */

	VEC(struct due_rollup) due;
	struct chore *chore;
	bool has_warned;
};

/* Has the periods rolled up that hold `second`, and have ended by `now_second`. */
void keeper_end_periods(struct keeper *keeper, uint64_t second, uint64_t now_second);

/*
 * Puts a finished chore's result in the store, sweeps if that is due, and starts the next chore.
 * It never waits for one. The other arguments are those of retention_apply().
 */
struct error *keeper_carry_on(struct keeper *keeper, struct interval_name newest,
			      uint64_t cutoff_ns);

void keeper_deinit(struct keeper *keeper);
