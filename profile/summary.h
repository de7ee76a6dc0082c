/* A profile in a few words, for closing lines, the journal and the heads of graphs. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

struct summary {
	uint64_t truncated; /* the part of the total that is in incomplete stacks */
	uint32_t deepest;
	uint64_t lost; /* samples that are not in the total */
};

struct summary profile_summary(const struct profile *profile);

/* What a value is called in the plural: "samples", "cycles", "microseconds". */
const char *profile_unit_name(const struct profile *profile);

/* The form that follows `count`, of the units whose forms are known. Go's is "goroutine". */
const char *unit_name_for(const char *unit, uint64_t count);

/* A stable name for files and metrics, such as "map_full". */
const char *loss_key(enum loss loss);

/* Appends "0 lost", or the like of "12 lost (count map full: 12), 3 lines skipped". */
void profile_describe_losses(const struct profile *profile, struct buffer *out);

/* Appends the like of "thinned below 240 samples", each part after `separator`; or nothing. */
void profile_describe_resolution(const struct profile *profile, const char *separator,
				 struct buffer *out);

/* Appends the like of "997 samples in 1.0 s, 100.0% complete, deepest 12, 0 lost". */
void profile_describe(const struct profile *profile, struct buffer *out);
