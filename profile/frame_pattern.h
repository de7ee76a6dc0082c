/* Chooses frames by a POSIX extended regular expression on their names. */
#pragma once

#include "profile/profile.h"

/* Whether `pattern` is valid, and small enough to compile and match quickly. */
struct error *frame_pattern_check(const char *pattern);

/*
 * Sets `marks[id]` for each frame that matches, and leaves the others. A pattern that spells out
 * an annotation, such as `_\[k\]$`, sees names with theirs.
 */
struct error *frame_pattern_mark(const struct profile *profile, const char *pattern, bool lines,
				 bool *marks);
