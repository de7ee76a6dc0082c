/*
 * The heat map, as one page that needs nothing else: when the samples were taken, above the flame
 * graph of whatever range is chosen.
 *
 * Its script includes that of flame graphs (render/flame/assets.h). It starts each `.fa-heat` in
 * the document, and any that later sends a bubbling "flameagent-heat" event, whose `detail` is the
 * state as a query. A heat map reports by "flameagent-change", as a graph does.
 */
#pragma once

#include "base/buffer.h"
#include "render/job.h"

/* Fails for a profile with no times. */
render_writer heat_page_write;

void heat_add_script(struct buffer *out);
void heat_add_style(struct buffer *out);
