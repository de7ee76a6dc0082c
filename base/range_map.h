/* Address ranges with a number each, where a later range covers the earlier. All zeros is empty. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"

struct range {
	uint64_t start, end;
	uint64_t value;
};

typedef VEC(struct range) range_vec;

struct range_map {
	/* Oldest first. Each is sorted, has no overlaps, and is over twice as long as the next. */
	VEC(range_vec) layers;
};

/* Takes logarithmic time on average, in any order. An empty range is ignored. */
void range_map_put(struct range_map *map, struct range range);

bool range_map_find(const struct range_map *map, uint64_t address, uint64_t *ret_value);

/* How many ranges it holds in memory. */
size_t range_map_count(const struct range_map *map);

void range_map_deinit(struct range_map *map);
