/* What is done with sample times: the `times` of profile.h. Transforms carry them by copier_add().
 */
#pragma once

#include "profile/profile.h"

/* From `from_ns` up to `to_ns`, counted from a profile's start. */
struct slice {
	bool given;
	uint64_t from_ns, to_ns;
};

/* The times of each sample, in the order in which they were added. All zeros is an empty one. */
struct time_index {
	uint32_t *firsts; /* by sample, and one more: where its times start in `order` */
	uint32_t *order;  /* indexes of times */
};

void time_index_init(struct time_index *index, const struct profile *profile);
void time_index_deinit(struct time_index *index);

/* The share `part` of `whole` of a value, rounded down.  */
static inline uint64_t share_of_value(uint64_t value, uint64_t part, uint64_t whole)
{
	return part == whole ? value : (uint64_t)((unsigned __int128)value * part / whole);
}

/* Shares `value` out among parts that add up to at most `whole`, with nothing lost to rounding. */
struct sharing {
	uint64_t value, whole;
	uint64_t parts, given; /* so far */
};

static inline uint64_t sharing_next(struct sharing *sharing, uint64_t part)
{
	uint64_t before = sharing->given, left = sharing->whole - sharing->parts;

	sharing->parts += part < left ? part : left;
	sharing->given = share_of_value(sharing->value, sharing->parts, sharing->whole);
	return sharing->given - before;
}

static inline uint64_t time_end_ms(const struct sample_time *time)
{
	return (uint64_t)time->ms + time->more_ms + 1;
}

/* How much of a time's value lies before `ms`. */
uint64_t time_value_before(const struct sample_time *time, uint64_t ms);

/* The part of the total that has no time. */
uint64_t profile_untimed(const struct profile *profile);

/* Its duration, or the end of its last time if that is later. */
uint64_t profile_extent_ms(const struct profile *profile);

/* An error that says where times come from, if it has samples and none has a time. */
struct error *profile_check_times(const struct profile *profile);

/* The samples that have a time in the slice. A time that spans an edge is cut there. */
struct profile *profile_sliced(const struct profile *profile, struct slice slice);

/* For a profile with no times: gives each sample one that spans the whole duration. */
void profile_spread_times(struct profile *profile);

/* For a profile whose start has moved that much earlier. */
void profile_delay_times(struct profile *profile, uint64_t ms);

/*
 * Once there are more than `most` times, and twice as many as samples, makes them fewer: those of
 * a sample that lie close together become one that spans them.
 */
void profile_bound_times(struct profile *profile, size_t most);
