/* What stays of a source file's path from one checkout, release or bundling to the next. */
#pragma once

#include "base/buffer.h"

/* Appends the path with `*` for each folder that is named for a release: "/srv/releases/41/a.py".
 */
void path_key_add_any_release(struct buffer *out, struct span path);

/*
 * Appends the base name less a bundler's hash, or all from the package on if the file is in one.
 * Returns the folders before that.
 */
struct span path_key_add_name(struct buffer *out, struct span path);

/* Takes the last folder off `folders`, which must not be empty. */
struct span path_take_last(struct span *folders);
