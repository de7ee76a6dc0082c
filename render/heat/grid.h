/* A profile's times, sorted into the cells of a heat map and into lanes of threads. */
#pragma once

#include "profile/tree/call_tree.h"

/* A box of the flame graph in a lane. */
struct heat_source {
	uint32_t node, lane;
};

/* The value of a source in a cell, or evenly in that and `more_cells` after it. */
struct heat_entry {
	uint32_t cell, more_cells;
	uint32_t source;
	uint64_t value;
};

/* Cells count up each column in turn. */
struct heat_grid {
	uint64_t cell_ms;
	uint32_t rows, cell_count;
	struct interner lanes; /* their names, the busiest first */
	VEC(struct heat_source) sources;
	VEC(struct heat_entry) entries; /* by cell, and then by source */
};

/* `tree` is of `profile`, and lists its samples. */
void heat_grid_init(struct heat_grid *grid, const struct profile *profile,
		    const struct call_tree *tree);
void heat_grid_deinit(struct heat_grid *grid);
