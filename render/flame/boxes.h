/* Draws the boxes of the still picture. */
#pragma once

#include "base/buffer.h"
#include "render/flame/graph.h"

/* Appends SVG elements. The first row of pixels is at `top`. */
void flame_add_boxes(struct buffer *out, const struct flame_graph *graph, unsigned top);
