/* Transforms that give frames other names. Each returns a new profile. */
#pragma once

#include "profile/profile.h"

/*
 * Names each function that has no symbol for its start, as `[postgres+0x1a2b0]`. An address means
 * nothing in another build. So a module's functions stay together unless `other`, the other side of
 * a diff or NULL, has the same build of it; and two builds in one profile are told apart by their
 * ids.
 *
 * NULL if there is no such function.
 */
struct profile *profile_with_function_starts(const struct profile *profile,
					     const struct profile *other);

/* Without addresses, lines and times, and so a fraction of the size. NULL if it has no address. */
struct profile *profile_by_names_alone(const struct profile *profile);

enum top_unit { BY_FUNCTION, BY_FILE, BY_MODULE };

extern const char *const top_unit_names[]; /* ends with NULL */

/* Names each frame for its source file, or for its module. */
struct profile *profile_named_by(const struct profile *profile, enum top_unit unit);
