/* Changes a label on every sample, in place: the stacks, which are most of a profile, stay put. */
#pragma once

#include "profile/profile.h"

/* An empty `value` removes the label, and samples that then are alike become one. */
void profile_set_label(struct profile *profile, struct span key, struct span value);
