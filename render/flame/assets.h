/*
 * The script and the style sheet of a flame graph. They are the same in every graph, so a page with
 * a content security policy can serve them, or allow them by hash.
 *
 * The script starts each `svg.flameagent` that is in the document when it runs, and any that later
 * sends a bubbling "flameagent-start" event, whose `detail` may hold a first state ({zoom, search,
 * flip, reverse}). A graph sends "flameagent-change" with each new one. No global is defined.
 */
#pragma once

#include "base/buffer.h"

void flame_add_script(struct buffer *out);

/* The same, with more files in its scope. */
void flame_add_script_with(struct buffer *out, const struct span *more, size_t count);

/* Without the script, the still picture's part is enough. */
void flame_add_still_style(struct buffer *out);
void flame_add_style(struct buffer *out);
