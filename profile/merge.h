/* Adding profiles up. */
#pragma once

#include "profile/profile.h"

/* Whether values of the two can be added or compared, as they are or as CPU time. */
struct error *profile_check_alike(const struct profile *a, const struct profile *b);

/* Whether two alike profiles must be turned into CPU time first, their rates being different. */
bool profile_rates_differ(const struct profile *a, const struct profile *b);

/* A copy in cpu/nanoseconds. profile_cpu_ns_per_value() must not be 0. */
struct profile *profile_as_cpu_time(const struct profile *profile);

/*
 * Adds `part` to `*sum`, which may be NULL at first and may be replaced. Profiles of unlike rates
 * are added as CPU time; unlike units are refused. The time span grows to cover both. Sample
 * times meet on the clock, or if a start is unknown, those of `part` follow the others.
 */
struct error *profile_merge(struct profile **sum, const struct profile *part);

/* Gives a profile with no samples the metric of `model`, so that its time and losses can be added.
 */
void profile_conform_empty(struct profile *empty, const struct profile *model);
