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
};

/* Sweeps if that is due. `newest`, the interval just written, always stays. */
struct error *retention_apply(struct retention *retention, struct interval_name newest,
			      uint64_t now_ns);

/* Removes what a writer that was killed left half done. */
void retention_remove_temp_files(const char *dir);
