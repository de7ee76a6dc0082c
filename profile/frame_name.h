/* What a frame is called in a view. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/* Appends the frame's name; with `lines`, and where the name lacks it, its place in the source. */
void frame_add_name(const struct profile *profile, const struct frame *frame, bool lines,
		    struct buffer *out);

/* What folded stacks put behind a name: "_[k]", "_[j]", "_[i]" or nothing. */
struct span frame_annotation(enum frame_kind kind);
