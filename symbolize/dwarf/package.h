/* The index of a .dwp package, which says where the parts of each split unit lie. */
#pragma once

#include "symbolize/dwarf/unit.h"

/* Where one unit's part of each section starts. All zeros outside a package. */
struct contributions {
	uint64_t info, abbrev, str_offsets, rnglists;
};

/* `index` is .debug_cu_index. False if it is damaged or has no such unit. */
bool package_find(struct debug_section *index, uint64_t dwo_id, struct contributions *ret);
