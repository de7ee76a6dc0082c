/* The addresses that a DWARF entry covers. */
#pragma once

#include "symbolize/dwarf/unit.h"

/*
 * Replaces the content of `ret`, leaving out code that the linker discarded. Returns how many list
 * items it went through, so that the caller can bound its work.
 */
size_t dwarf_entry_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
			  range_vec *ret);

/* Linkers move discarded code to address 0, or to the very top. */
static inline bool dwarf_is_live_range(uint64_t start, uint64_t end)
{
	return start && start < end && end <= INT64_MAX;
}
