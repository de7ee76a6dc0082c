/* The names of generated code by address, and the two file formats that supply them. */
#pragma once

#include "base/interner.h"
#include "base/range_map.h"

/* All zeros is an empty one. When it is full, it starts afresh: new code matters most. */
struct jit_table {
	struct range_map code; /* values are numbers in `names` */
	struct interner names;
	uint64_t damaged_count; /* lines and records that could not be read */
	bool overflowed;
};

/*
 * Each reads whole entries off the front of `bytes`, and returns how far it got. A jitdump's
 * records may reach past `bytes`, up to `available`, because their machine code is not needed.
 */
size_t jit_table_read_map(struct jit_table *table, struct span bytes);
uint64_t jit_table_read_dump(struct jit_table *table, struct span bytes, uint64_t available);

/* Where the records of a jitdump start, or 0 if `bytes` do not start one. */
uint32_t jitdump_header_size(struct span bytes);

/* Empty if there is none. */
struct span jit_table_lookup(const struct jit_table *table, uint64_t address);

void jit_table_deinit(struct jit_table *table);
