/* Other recorders stop at a fixed depth and leave no mark. The shape of the profile gives it away.
 */
#pragma once

#include "profile/profile.h"

/* Warns if many stacks stop at one of the usual limits. `name` is the input's. */
void cut_stacks_warn(const struct profile *profile, const char *name);
