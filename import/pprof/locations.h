/* Makes a profile's frames and strings of a pprof's tables, each when a sample first needs it. */
#pragma once

#include "base/buffer.h"
#include "import/import.h"
#include "import/pprof/tables.h"

/* A location's frames, outermost first, within `frames`. */
struct frame_run {
	uint32_t first, count;
};

struct pprof_locations {
	const struct pprof_tables *tables;
	const struct import_options *options;
	bool is_ours;
	struct profile *profile;

	string_id *strings;	/* by index in the table; 0 until needed */
	string_id *names;	/* the same, demangled */
	struct frame_run *runs; /* by position of the location; empty until needed */
	u32_vec frames;
	struct buffer scratch;
};

void pprof_locations_init(struct pprof_locations *known, const struct pprof_tables *tables,
			  const struct import_options *options, bool is_ours,
			  struct profile *profile);
void pprof_locations_deinit(struct pprof_locations *known);

/* Empty if there is no such location. */
struct frame_run pprof_location_frames(struct pprof_locations *known, uint64_t id);

/* The profile's id for the string in a field of a checked row. 0 for a missing row. */
string_id pprof_intern_string(struct pprof_locations *known, const struct pprof_row *row,
			      uint32_t field);
