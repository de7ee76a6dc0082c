/*
 * Keeps the store within its age and size. Looking at every file is too dear to do each interval,
 * so it keeps count of what is added, and a sweep clears a little more than it must.
 */
#pragma once

#include "agent/store/layout.h"

/* Set the first three, and leave the rest zeros. */
struct retention {
	const char *dir;
	uint64_t retain_ns, max_bytes;

	uint64_t used_bytes; /* the writer adds to it */
	uint64_t swept_ns;   /* monotonic */
	bool is_over_limit;  /* and has said so */
};

/*
 * Sweeps if that is due: intervals that began before `cutoff_ns` go, and what goes for size is
 * logged. The pprof of `newest`, the interval just written, always stays. It is zeros if none was.
 */
struct error *retention_apply(struct retention *retention, struct interval_name newest,
			      uint64_t cutoff_ns);

/* For a full disk: removes every derived file and roll-up, and logs that. */
struct error *retention_remove_derived(struct retention *retention, struct interval_name newest);

/* Removes what a writer that was killed left half done. */
void retention_remove_temp_files(const char *dir);
