/* The whole graph as JSON, for the script. `GraphData` in tree.js describes it. */
#pragma once

#include "base/buffer.h"
#include "render/flame/graph.h"

/* What it appends needs no further escaping in XML or HTML. */
void flame_add_data(struct buffer *out, const struct flame_graph *graph, struct span title,
		    struct span caption);
