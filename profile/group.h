/* Turns labels into the frames at the root of each stack. */
#pragma once

#include "profile/profile.h"

/*
 * A copy in which each stack starts with a FRAME_GROUP for each of `keys`, which are joined by
 * commas. A sample without the label gets "[no KEY]"; without a process or thread name it gets no
 * frame, since such stacks often come from a folded file and have their root already.
 */
struct profile *profile_grouped(const struct profile *profile, struct span keys);

/* Whether any sample has a label with this key. */
bool profile_has_label(const struct profile *profile, struct span key);
