/* What the stacks of waits need beyond naming: their wakers put on top, and our tracing taken off.
 */
#pragma once

#include "profile/profile.h"

struct waker_frames {
	const char *name;
	stack_id stack;
	bool is_hidden; /* its stack serves only to tell whether it was an interrupt */
};

/* For a draft. `stack` is the wait's. */
stack_id wait_frames_push_waker(struct profile *profile, stack_id stack, struct waker_frames waker);

/* For a named profile. An interrupt takes the place of the task that it happened to interrupt. */
struct profile *wait_frames_tidied(const struct profile *profile);
