/* Giving every sample a label, such as the host that a profile came from. */
#pragma once

#include "profile/profile.h"

/* A copy in which `key` is `value` throughout. */
struct profile *profile_label_all(const struct profile *profile, struct span key,
				  struct span value);
