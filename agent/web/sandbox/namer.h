/*
 * The worker that names a profile's frames from the host's files. It sees only our own pprof, and
 * none of a request's regexes. An upload chooses the paths that it tries, so what it writes depends
 * only on files whose build id matches, and the server passes on nothing that it logs.
 */
#pragma once

#include <stdio.h>

#include "symbolize/naming.h"

/*
 * Writes a line of the build ids that still lack a debug file, with spaces between them; a line
 * that lists the modules of which no file was found; a line for those that have no build id to look
 * for; and then the profile as pprof, if it has new names. May replace `*profile`.
 */
void namer_write(struct profile **profile, const struct naming_options *options, bool gzip,
		 FILE *out);

/* Whether a better file could say more of this frame. */
static inline bool frame_awaits_names(const struct profile *profile, const struct frame *frame)
{
	return frame->segment && frame->kind == FRAME_NATIVE &&
	       profile_segment(profile, frame)->level < NAMES_LINES;
}
