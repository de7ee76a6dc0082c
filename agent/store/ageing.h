/*
 * Replaces the intervals of ten minutes, and later of an hour, by one thinned interval.
 *
 * The name of an aged interval says which others it covers (see layout.h), and nobody reads those
 * once it exists. So the step takes effect at once, when the file is linked into place; removing
 * its members is only tidying, which the next sweep finishes after a crash.
 */
#pragma once

#include <stdatomic.h>

#include "agent/store/rollup.h"

struct ageing_choice {
	struct interval_run all;     /* of the store */
	struct interval_name newest; /* is never aged */
	uint64_t max_bytes;
	const struct idmap *refused; /* by ageing_key() */
};

/* The members to age next, or none. */
struct interval_run ageing_choose(const struct ageing_choice *choice);

uint64_t ageing_key(struct interval_run members);

struct aged_interval {
	struct buffer content, description;
};

/* Only reads the store. Fails unless the result has exactly the totals of the members. */
struct error *ageing_make(struct interval_run members, const atomic_bool *is_ended,
			  struct aged_interval *ret);

/* Puts it in the members' place. Does nothing if they have changed since it was made. */
struct error *ageing_commit(struct interval_run members, const struct aged_interval *aged,
			    bool *ret_is_done);

void aged_interval_deinit(struct aged_interval *aged);
