/*
 * A profile whose frames are still addresses. Naming waits for the end, when runtimes have written
 * their maps, and then happens once for each distinct address. The draft keeps what it needs for
 * that alive, whatever the tracker forgets.
 */
#pragma once

#include "profile/profile.h"
#include "symbolize/process/tracker.h"

struct draft;

/* The tracker must outlive the draft. */
struct draft *draft_new(struct tracker *tracker);

void draft_free(struct draft *draft);
DEFINE_AUTO(struct draft, draft_free)

/* Push stacks, labels and samples here as on any profile. Named frames may be mixed in. */
struct profile *draft_profile(struct draft *draft);

/* Addresses are looked up as given: a caller's is its return address less one. `space` may be NULL.
 */
frame_id draft_user_frame(struct draft *draft, struct space *space, uint64_t address,
			  uint64_t time_ns);
frame_id draft_kernel_frame(struct draft *draft, uint64_t address);

/* Where the caller may note a frame of this draft, plus one, under a key of its own. */
uint64_t *draft_frame_note(struct draft *draft, uint64_t key);

/* Keeps named frames under a key. The second pushes them onto `*stack`, or is false if there are
 * none. */
void draft_keep_named(struct draft *draft, uint64_t key, const named_frame_vec *frames);
bool draft_push_kept(struct draft *draft, uint64_t key, stack_id *stack);

/* The same profile with every frame named, and inlined functions as frames of their own. */
struct profile *draft_name(struct draft *draft);
