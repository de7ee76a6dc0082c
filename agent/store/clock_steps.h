/*
 * The spans of wall-clock time that the clock stepped over, which do not count toward an interval's
 * age. Within one boot, the time since boot shows them exactly. Across boots, a long pause and a
 * wrong clock look alike, so only the start of it counts. The store's CLOCK file remembers them.
 */
#pragma once

#include "agent/store/layout.h"

struct skipped_span {
	uint64_t from_ns, to_ns;
};

struct clock_steps {
	const char *dir;
	uint64_t retain_ns;
	VEC(struct skipped_span) spans; /* oldest first */
	uint64_t real_ns, boot_ns;	/* both clocks at one moment of this boot, or zeros */
	bool has_observed, is_saved;
};

/* A CLOCK file that is missing or damaged gives no steps. */
void clock_steps_init(struct clock_steps *steps, const char *dir, uint64_t retain_ns);
void clock_steps_deinit(struct clock_steps *steps);

/*
 * Takes a reading of the wall clock, and logs a step forward. `sampled_ns` is the length of an
 * interval that ends at `now_ns` and is not stored yet, or 0.
 */
void clock_steps_observe(struct clock_steps *steps, uint64_t now_ns, uint64_t sampled_ns);

/* Writes the CLOCK file, if it is out of date. */
struct error *clock_steps_save(struct clock_steps *steps);

/* Intervals that began before this are too old, as of the last reading. */
uint64_t clock_steps_cutoff_ns(const struct clock_steps *steps);
