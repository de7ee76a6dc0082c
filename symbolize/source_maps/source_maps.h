/*
 * Gives JavaScript frames the name, file and line that they have in their sources. Scripts and
 * their maps are read on first use, which can block, and whatever is wrong with one is a warning.
 */
#pragma once

#include "symbolize/naming.h"

struct source_maps;

/* For a running process, with its user's rights. `root_fd` stays the caller's. */
struct source_maps *source_maps_of_process(pid_t pid, int root_fd);

/* For the recording at `path`, with its owner's rights. NULL unless `options` ask for maps. */
struct source_maps *source_maps_of_recording(const char *path,
					     const struct naming_options *options);

/*
 * Maps a frame from jit_name_javascript(), with its running line. Any other stays as it is, and so
 * do all if `maps` is NULL. The new spans last until the maps are forgotten.
 */
void source_maps_apply(struct source_maps *maps, struct named_frame *frame);

/* These accept NULL. The bytes that it holds, and a call that lets go of them. */
size_t source_maps_size(const struct source_maps *maps);
void source_maps_forget(struct source_maps *maps);

void source_maps_free(struct source_maps *maps);
DEFINE_AUTO(struct source_maps, source_maps_free)
