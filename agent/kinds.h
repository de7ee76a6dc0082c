/* What sets one kind of profile apart from the next. Capture, store, query and web index by it. */
#pragma once

#include "base/options.h"
#include "bpf/shared/kind.h"
#include "profile/profile.h"

struct kind {
	const char *metric; /* its name in the store */
	const char *words;  /* before "time" */
	const char *spent;  /* after a duration */
	const char *option; /* that asks for it; NULL for the one that needs none */

	/* The unit of its values, and the time that one stands for; or the sampling event's. */
	const char *unit;
	uint64_t ns_per_value;

	/*
	 * Its values are the lengths of waits, so one that spans a cut is shared between the
	 * profiles on both sides. Otherwise they are ticks, which simply add up.
	 */
	bool times_waits;
	enum loss reweighted; /* under which its skipped walks are counted */
};

extern const struct kind kinds[KIND_COUNT];

/* For --off-cpu and --wall: they set the enum profile_kind at `field`. */
option_setter kind_set_off_cpu, kind_set_wall;

/* The profiles of one span of time. One that was not recorded is NULL; one that was may be empty.
 */
struct kind_profiles {
	struct profile *of[KIND_COUNT];
};

void kind_profiles_deinit(struct kind_profiles *profiles);
