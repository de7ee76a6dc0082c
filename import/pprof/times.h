/* Reads the sample times of our own pprof files: see profile/pprof_fields.h. */
#pragma once

#include "base/cursor.h"
#include "profile/profile.h"

/* A sample of the file. */
struct timed_sample {
	uint32_t sample;      /* that it was added to, in the profile */
	uint64_t value;	      /* that was added */
	uint64_t first_value; /* in the sample type that its times' values are in */
};

typedef VEC(struct timed_sample) timed_sample_vec;

struct error *pprof_times_read(struct cursor message, const timed_sample_vec *samples,
			       struct profile *profile);
