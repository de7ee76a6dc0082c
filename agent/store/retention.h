/*
 * Keeps the store within its age and size. Looking at every file is too dear to do each interval,
 * so it keeps count of what is added, and a sweep clears a little more than it must.
 */
#pragma once

#include "agent/store/rollup.h"

/* What --max-size has cost, since the writer was opened. */
struct size_losses {
	uint64_t derived_files, untimed_intervals, aged_intervals, removed_intervals;
};

/* Set the first three, and leave the rest zeros. */
struct retention {
	const char *dir;
	uint64_t retain_ns, max_bytes;

	uint64_t used_bytes;  /* the writer adds to it */
	struct idmap refused; /* by ageing_key(): what could not be aged */
	bool cannot_write;    /* an aged interval, so the next sweep removes instead */

	struct size_losses losses;
	uint64_t swept_ns; /* monotonic */
	bool is_ageing;	   /* until the store is a little below its limit */
	bool is_untiming;  /* those last chosen to age are only to lose their sample times */
	uint64_t timed_from_second; /* earlier intervals have lost them */
	bool is_over_limit;	    /* and has said so */
};

/*
 * Sweeps if that is due: intervals that began before `cutoff_ns` go, and then what must go for
 * size. While ageing can make room instead, it removes no interval and appends those to age next.
 * The pprof of `newest`, the interval just written, always stays. It is zeros if none was.
 */
struct error *retention_apply(struct retention *retention, struct interval_name newest,
			      uint64_t cutoff_ns, interval_name_vec *ret_to_age);

/* Counts intervals that have been aged, and logs it the first time. */
void retention_note_ageing(struct retention *retention, struct interval_run members);

/* The same for `count` of the members, which have lost their sample times. */
void retention_note_untiming(struct retention *retention, struct interval_run members,
			     uint64_t count);

/* For a full disk: removes every derived file, roll-up and summary, and logs that. */
struct error *retention_remove_derived(struct retention *retention, struct interval_name newest);

/* Removes what a writer that was killed left half done. */
void retention_remove_temp_files(const char *dir);
