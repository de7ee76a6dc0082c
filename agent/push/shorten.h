/* Makes deep stacks fit a server, which would otherwise cut off their leaves without a word. */
#pragma once

#include "profile/profile.h"

/* Stands for the middle of a stack. */
#define ELIDED_FRAME "[frames elided]"

/*
 * A copy with no stack deeper than `depth`, which is at least 3. A deeper one has its recursion
 * folded, and if that is not enough, loses its middle. Roots, leaves, labels and values all stay.
 */
struct profile *profile_shortened(const struct profile *profile, uint32_t depth);
