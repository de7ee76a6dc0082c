/* The kernel's map of layouts. A process with more ranges than one holds gets further ones. */
#pragma once

#include <stdatomic.h>

#include "agent/capture/bpf_engine/sampler.h"

enum { MOST_RANGES = LAYOUT_RANGES * LAYOUT_RANGES };

typedef VEC(struct code_range) code_range_vec;

/* It belongs to the recorder's thread. */
struct layout_map {
	const struct sampler *sampler;
	struct idmap pids; /* that may have a layout: how many further ones each has */
	_Atomic uint64_t count;
};

static inline bool code_range_overlaps(const struct code_range *range, uint64_t start, uint64_t end)
{
	return range->start < end && start < range->end;
}

/* Appends all of its ranges, in order. False if it has no layout. Safe from any thread. */
bool layout_read(const struct sampler *sampler, uint32_t pid, struct layout *ret,
		 code_range_vec *ret_ranges);

/* Replaces the ranges of `layout` with those given, which are in order. */
void layout_map_store(struct layout_map *map, uint32_t pid, struct layout *layout,
		      const code_range_vec *ranges);

void layout_map_drop(struct layout_map *map, uint32_t pid);
void layout_map_drop_all(struct layout_map *map);

/*
 * Drops a layout in which a new mapping replaces code. Safe from any thread: the drain calls it
 * too, so that stale rules are not used while the recorder is busy. True if it did.
 */
bool layout_drop_if_replaced(const struct sampler *sampler, const struct perf_record *mmap);
