/*
 * Profiles of waits. In wall time a stack ends in its thread's state, unless it was sampled while
 * running. With wakers, a wait goes on with "[woken by]", the waker's name, and the waker's stack.
 */
#pragma once

#include "profile/profile.h"

#define MARK_RUNNING "[running]" /* after its last tick, so with no stack */
#define MARK_BLOCKED "[blocked]"
#define MARK_RUNNABLE "[runnable]"
#define MARK_WOKEN_BY "[woken by]"
#define MARK_TIMER "[timer]"
#define MARK_INTERRUPT "[interrupt]"

bool is_mark_name(struct span name);

stack_id profile_push_mark(struct profile *profile, stack_id caller, const char *name);
bool stack_ends_in_mark(const struct profile *profile, stack_id stack, const char *name);

/* Whether it is of off-CPU or wall time. Folded stacks of wall time say so by their marks. */
bool profile_has_waits(const struct profile *profile);
bool profile_has_states(const struct profile *profile);

/* Each wait ends at the call that blocked, or that was to return once the thread had a CPU. */
struct profile *profile_up_to_blocking_calls(const struct profile *profile);

/* Without the threads that never woke. */
struct profile *profile_without_idle(const struct profile *profile);
