/*
 * Makes a profile smaller the way a lower sampling rate would have: of several light stacks one
 * stays, and takes the value of them all. Every stack left is one that was sampled, and the total
 * of each label set is exact.
 *
 * Folding light stacks into their callers would lose a function such as malloc, whose time is
 * spread over thousands of them.
 */
#pragma once

#include "profile/profile.h"

struct thinning_options {
	size_t most_stacks; /* passed only so that each label set keeps one */
	bool drops_task_ids;
	bool keeps_times; /* a stack that stays keeps its own, which weigh more as it does */
};

/*
 * Named frames also lose their address and line. Unnamed ones keep theirs, to be named later. The
 * same profile always gives the same result.
 */
struct profile *profile_thinned(const struct profile *profile, struct thinning_options options);
