/* A flame graph before it is written: the tree, its colours, and the boxes of the still picture. */
#pragma once

#include "render/flame/palette.h"
#include "render/flame/symbol_order.h"
#include "render/job.h"

#define FLAME_DEFAULT_FONTS "system-ui, Segoe UI, Roboto, DejaVu Sans, sans-serif"

enum { FLAME_MARGIN = 12, LONGEST_UNFOLDED_RUN = 16 };

struct flame_box {
	uint32_t node;
	uint32_t row;
	uint32_t repeats; /* above 1 for a run of equal boxes that is drawn as one */
	uint32_t color;	  /* an index */
	double x, width;  /* in pixels, from the margin */
};

struct legend_entry {
	struct span meaning;
	rgb_color swatch;
	uint64_t self; /* 0 shows no share */
};

struct flame_graph {
	const struct render_job *job;
	struct call_tree tree;
	struct symbol_order order; /* only for the script */

	unsigned width, row_height;
	double font_size;
	double min_width; /* in pixels */

	/* For a diff, the shades in order. Otherwise the root's colour comes first. */
	VEC(rgb_color) colors;
	u32_vec symbol_colors; /* indexes; empty for a diff */
	uint8_t *states;       /* by node, or NULL: each adds SHADES to its symbol's index */
	VEC(struct legend_entry) legend;

	VEC(struct flame_box) boxes; /* depth first */
	uint32_t row_count;
	bool is_cut; /* deeper rows would make the picture too tall to show */
};

void flame_graph_init(struct flame_graph *graph, const struct render_job *job);

/*
 * With no boxes yet, and for no script. The job's profiles are root first even if it says
 * `reversed`: then this reverses them, which may fail. Call flame_graph_deinit() either way.
 */
struct error *flame_graph_init_unplaced(struct flame_graph *graph, const struct render_job *job);
void flame_graph_deinit(struct flame_graph *graph);

/* Makes the boxes anew, so that the node `zoom` and its callers are `width` wide. */
void flame_graph_place(struct flame_graph *graph, uint32_t zoom, double width);

/* What a width stands for. In a diff both sides count, so that a path that vanished keeps one. */
double flame_graph_weight(const struct flame_graph *graph, const uint64_t values[SIDE_COUNT]);

/* Adds the colours and the legend of a diff. Of the graph, only `job` need be set. */
void flame_graph_paint_changes(struct flame_graph *graph);
