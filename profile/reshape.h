/*
 * Transforms that choose samples or rearrange stacks. Each returns a new profile and keeps the
 * labels. `marks` has an entry for each frame of the source.
 */
#pragma once

#include "profile/profile.h"

/*
 * The samples whose labels meet `conditions`, each KEY=VALUE. Of several values for one key any
 * will do; different keys must all hold.
 */
struct profile *profile_where(const struct profile *profile, const text_vec *conditions);

/* The samples that pass through a marked frame, or those that do not. */
struct profile *profile_through(const struct profile *profile, const bool *marks);
struct profile *profile_avoiding(const struct profile *profile, const bool *marks);

/* Without the marked frames. A stack that loses all of its frames becomes "[hidden]". */
struct profile *profile_without_frames(const struct profile *profile, const bool *marks);

/* Each stack from its outermost marked frame on, or up to it. Other samples are left out. */
struct profile *profile_from_frame(const struct profile *profile, const bool *marks);
struct profile *profile_up_to_frame(const struct profile *profile, const bool *marks);

enum { MAX_REVERSED_NODES = 20 * 1000 * 1000 };

struct error *error_of_too_many_reversed(void);

/* Each stack leaf first. Reversed stacks share little, so this refuses to grow without bound. */
struct error *profile_reversed(const struct profile *profile, struct profile **ret);

/*
 * A sequence of frames that directly follows itself is kept once: a;b;a;b;c becomes a;b;c. Every
 * function keeps its self and total. Frames are told apart by name, with `lines` also by line.
 */
struct profile *profile_without_recursion(const struct profile *profile, bool lines);
