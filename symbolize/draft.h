/*
 * A profile whose frames are still addresses. Binaries are read at the end, once for each
 * distinct address. Generated code takes the name that it had when it was sampled, or if its
 * runtime has not written one by then, the one that comes later. The draft keeps what it needs for
 * that alive, whatever the tracker forgets.
 */
#pragma once

#include "profile/profile.h"
#include "symbolize/jit/jit_table.h"
#include "symbolize/process/tracker.h"

struct draft;

/* The tracker must outlive the draft. */
struct draft *draft_new(struct tracker *tracker);

void draft_free(struct draft *draft);
DEFINE_AUTO(struct draft, draft_free)

/* Push stacks, labels and samples here as on any profile. Named frames may be mixed in; only
 * those can be looked up in it. */
struct profile *draft_profile(struct draft *draft);

/* Roughly the bytes that it takes. */
size_t draft_size(const struct draft *draft);

/* Addresses are looked up as given: a caller's is its return address less one. `space` may be NULL.
 * `when` spans the samples that the frame is for.
 */
frame_id draft_user_frame(struct draft *draft, struct space *space, uint64_t address,
			  struct time_span when);

/* Changes when a frame of generated code in the space may have come to mean another function. */
uint64_t draft_names_version(struct space *space);
frame_id draft_kernel_frame(struct draft *draft, uint64_t address);

/* Where the caller may note a frame of this draft, plus one, under a key of its own. */
uint64_t *draft_frame_note(struct draft *draft, uint64_t key);

/* Keeps named frames under a key. The second pushes them onto `*stack`, or is false if there are
 * none. */
void draft_keep_named(struct draft *draft, uint64_t key, const named_frame_vec *frames);
bool draft_push_kept(struct draft *draft, uint64_t key, stack_id *stack);

/* Names what it holds of processes that have ended now, if that lets a mount go. False if none
 * does. */
bool draft_release_mounts(struct draft *draft);

/* Called every few milliseconds of naming. It may use the tracker, but not that draft. */
struct draft_pause {
	void (*call)(void *context);
	void *context;
};

/* The same profile with every frame named, and inlined functions as frames of their own. The
 * draft is used up, and can only be freed. */
struct profile *draft_name(struct draft *draft);
struct profile *draft_name_with_pauses(struct draft *draft, struct draft_pause pause);
