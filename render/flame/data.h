/* The whole graph as JSON, for the script. `GraphData` in tree.js describes it. */
#pragma once

#include "base/json_writer.h"
#include "render/flame/graph.h"

/* What it appends needs no further escaping in XML or HTML. */
void flame_add_data(struct buffer *out, const struct flame_graph *graph, struct span title,
		    struct span caption);

/* For other data that goes with a graph: a writer of such JSON, and its "colors" and "legend". */
struct json_writer flame_data_writer(struct buffer *out);
void flame_add_colors(struct json_writer *json, const struct flame_graph *graph);
