/* Chooses frames by a POSIX extended regular expression on their names. */
#pragma once

#include "profile/profile.h"

/* Whether `pattern` is valid, and small enough to compile and match quickly. */
struct error *frame_pattern_check(const char *pattern);

struct frame_pattern;

struct error *frame_pattern_new(const char *text, struct frame_pattern **ret);
bool frame_pattern_matches(const struct frame_pattern *pattern, const char *name);
void frame_pattern_free(struct frame_pattern *pattern);
DEFINE_AUTO(struct frame_pattern, frame_pattern_free)

/* The pattern for just this name; of a very long one, for its start. The caller frees it. */
char *frame_pattern_of_name(const char *name);

/*
 * Sets `marks[id]` for each frame that matches, and leaves the others. A pattern that spells out
 * an annotation, such as `_\[k\]$`, sees names with theirs.
 */
struct error *frame_pattern_mark(const struct profile *profile, const char *pattern, bool lines,
				 bool *marks);
