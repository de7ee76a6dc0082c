/*
 * Code that a program has moved onto other memory at the same address, as runtimes and allocators
 * do to get huge pages. /proc/PID/maps then shows anonymous memory, a memfd or a deleted file in a
 * hole between the binary's other segments.
 */
#pragma once

#include "symbolize/process/module.h"
#include "symbolize/target/proc.h"

bool is_anonymous_path(struct span path);

/* Whether a mapping of this path can be such a copy. */
static inline bool may_be_moved_text(struct span path)
{
	return is_anonymous_path(path) || span_ends_with(path, SPAN(" (deleted)"));
}

/* The part of `copy`, one of `maps`, that stands for a binary's code. The caller releases the
 * module. */
bool moved_text_find(struct module_table *modules, const struct process_maps *maps,
		     const struct perf_mmap *copy, struct mapping *ret);
