/* Makes roll-ups and summaries, and says how many stacks a thinned file of the store keeps. */
#pragma once

#include <stdatomic.h>

#include "agent/store/rollup.h"

/* For profiles that span `duration_ns`. */
size_t summary_stack_count(uint64_t duration_ns);

/* Thins those of the profiles that have more stacks than their span is given, in place. */
void summary_thin(struct kind_profiles *profiles);

/* Gives no profiles unless the interval is large. */
void summary_make(const struct kind_profiles *interval, struct kind_profiles *ret);

/* Writes that, if there is any, beside the stored interval. Adds its size to `*used_bytes`. */
struct error *summary_write(const char *dir, struct interval_name name,
			    const struct kind_profiles *summary, uint64_t *used_bytes);

/* The files of one period. Either may be empty. */
struct rollup_contents {
	struct buffer of[ROLLUP_FORM_COUNT];
};

/* Only reads the store. Members that cannot be summed get no files: a query says what is wrong. */
void rollups_make(struct interval_run members, const atomic_bool *is_ended,
		  struct rollup_contents *ret);

struct error *rollups_write(struct interval_run members, uint32_t seconds,
			    const struct rollup_contents *contents, uint64_t *used_bytes);

void rollup_contents_deinit(struct rollup_contents *contents);
