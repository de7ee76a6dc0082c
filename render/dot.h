/* Writes the call graph in graphviz's DOT language. */
#pragma once

#include "base/buffer.h"
#include "render/job.h"

/* The heaviest are kept, and the legend says so. 0 is no limit. */
struct dot_limits {
	size_t functions, calls;
};

void dot_add(struct buffer *out, const struct render_job *job, struct dot_limits limits);

render_writer dot_write;
