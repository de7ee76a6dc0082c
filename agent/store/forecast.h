/* Says in the log how long the store will last, when that is first known and when it changes. */
#pragma once

#include "agent/store/retention.h"

/* Start from all zeros. */
struct forecast {
	uint64_t count;		       /* of all intervals */
	double bytes, stacks, seconds; /* of those since the last look */
	double told_bytes_per_second;  /* 0 until it has been said */
};

void forecast_add(struct forecast *forecast, const struct retention *retention,
		  const struct profile *interval, uint64_t size_bytes);
