/* Sorts by name, several times quicker than qsort() where names start alike or repeat. */
#pragma once

#include <stdint.h>

#include "base/span.h"

struct named {
	struct span name;
	uint32_t rank;	/* orders equal names */
	uint32_t value; /* the caller's */
	uint64_t key;	/* the sort's */
};

/* In the order of span_compare(). Items of one name and rank end up in any order. */
void name_sort(struct named *items, size_t count);
