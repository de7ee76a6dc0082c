/* What a frame is called in a view. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/* Appends the frame's name; with `lines`, and where the name lacks it, its place in the source. */
void frame_add_name(const struct profile *profile, const struct frame *frame, bool lines,
		    struct buffer *out);

/* What folded stacks put behind a name: "_[k]", "_[j]", "_[i]" or nothing. */
struct span frame_annotation(enum frame_kind kind);

/* Appends `[libc.so.6]`, the name of an address with no symbol; with a start,
 * `[libc.so.6+0x1a2b0]`. */
void frame_add_module_name(struct span module, uint64_t function_start, struct buffer *out);

/* Whether it has an address, and only its module's name. */
bool frame_is_unnamed(const struct profile *profile, const struct frame *frame);
