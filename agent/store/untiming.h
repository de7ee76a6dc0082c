/* Rewrites intervals without their sample times, the first detail that a full store loses. */
#pragma once

#include <stdatomic.h>

#include "agent/store/ageing.h"

/*
 * The next few that began at `from_second` or later, or none. The newer half of the intervals that
 * are not aged keep their times, so that there is always a recent heat map.
 */
struct interval_run untiming_choose(struct interval_run all, uint64_t from_second);

/* By member. The content is empty if it cannot be read, or it or a later one has lost its times. */
typedef VEC(struct aged_interval) untimed_vec;

/* Only reads the store. */
void untiming_make(struct interval_run members, const atomic_bool *is_ended, untimed_vec *ret);

/* Replaces the members that are as they were, and adds their number to `count`. */
struct error *untiming_commit(struct interval_run members, const untimed_vec *untimed,
			      uint64_t *count);

void untimed_vec_deinit(untimed_vec *untimed);
