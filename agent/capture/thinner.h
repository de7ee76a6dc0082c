/*
 * Keeps a draft within its budget by thinning what comes in, as a lower rate would: of several
 * light samples one is kept, and takes the value of them all. Each label set's total stays exact.
 */
#pragma once

#include "profile/profile.h"

struct thinned_labels {
	uint64_t owed;	/* the value of the samples passed over since the last one kept */
	stack_id stack; /* of that one */
	bool has_stack;
};

/* For one draft. All zeros is a new one. */
struct thinner {
	uint64_t count, sum;		 /* of all samples so far */
	VEC(struct thinned_labels) sets; /* by labels_id */
};

/*
 * The value to add a sample with, or 0 to pass it over. `draft_bytes` sets the profile's grain,
 * which doubles with each further sixteenth of the budget once a quarter is used.
 */
uint64_t thinner_admit(struct thinner *thinner, struct profile *profile, size_t draft_bytes,
		       labels_id labels, uint64_t value);

void thinner_note_kept(struct thinner *thinner, labels_id labels, stack_id stack);

/* Adds what is still owed to the profile, and becomes a new one. */
void thinner_settle(struct thinner *thinner, struct profile *profile);
