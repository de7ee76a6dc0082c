/*
 * The slow part of rolling up or ageing, on a thread of its own. That thread only reads the store.
 * The writer's thread makes every change, so the two share no state and need no lock.
 */
#pragma once

#include <pthread.h>

#include "agent/store/ageing.h"
#include "agent/store/summary.h"
#include "agent/store/untiming.h"

enum chore_kind { CHORE_ROLL_UP, CHORE_UNTIME, CHORE_AGE };

struct chore {
	enum chore_kind kind;
	struct interval_run members;
	uint32_t seconds; /* of the period to roll up */

	/* Read these only after chore_is_done(). */
	struct rollup_contents rollups;
	untimed_vec untimed;
	struct aged_interval aged;
	struct error *failure; /* to age */

	struct interval_list list;
	int done_fd;
	pthread_t thread;
	bool has_thread;
	atomic_bool is_done, is_ended;
};

/* Copies `members`. The eventfd `done_fd` becomes readable when the work is done. */
struct chore *chore_start(enum chore_kind kind, struct interval_run members, uint32_t seconds,
			  int done_fd);

static inline bool chore_is_done(const struct chore *chore)
{
	return chore->is_done;
}

/* One that is at work stops after the file that it is reading. */
void chore_free(struct chore *chore);
DEFINE_AUTO(struct chore, chore_free)
