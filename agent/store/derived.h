/* The files that are drawn from an interval and stored beside its pprof, and the latest.* names. */
#pragma once

#include "agent/store/layout.h"
#include "agent/view/settings.h"
#include "profile/profile.h"

/* Set the first three, and leave the rest zeros. */
struct derived_files {
	const char *dir;
	const struct view_settings *view;
	uint64_t max_store_bytes;

	unsigned warned_endings; /* a bit for each of store_derived_endings */
};

/* An interval's CPU profile. */
struct derived_source {
	const struct profile *whole;
	const struct profile *summary; /* or NULL */
};

/*
 * Draws them, links latest.* to them, and adds their sizes to `*used_bytes`. A file that is too
 * large, or that the view refuses, is left out: the log says so once, and it is no error. No
 * latest.* of an earlier interval remains, even after an error.
 */
struct error *derived_files_write(struct derived_files *files, struct interval_name name,
				  struct derived_source source, uint64_t *used_bytes);

/* Makes latest.ENDING that interval's file, and corrects `*used_bytes`. */
struct error *latest_link(const char *dir, struct interval_name name, const char *ending,
			  uint64_t *used_bytes);

void latest_remove(const char *dir, const char *ending, uint64_t *used_bytes);

/* The room that latest.ENDING takes by itself: none, unless it is a copy. */
uint64_t latest_own_size(const char *dir, const char *ending);
