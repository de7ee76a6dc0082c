/* The names that generated code had at each address and time, and the two formats that supply them.
 */
#pragma once

#include "base/idmap.h"
#include "base/interner.h"
#include "base/range_map.h"

/* On the clock of the samples. Both ends count. */
struct time_span {
	uint64_t from_ns, until_ns;
};

#define LATEST_TIME ((struct time_span){UINT64_MAX, UINT64_MAX})

struct jit_link {
	uint32_t entry, earlier;
};

struct jit_entry {
	uint64_t start;
	uint32_t size, name;
	struct time_span written; /* somewhen in this */
};

/*
 * All zeros is an empty one. All tables share a bound on memory, past which a large one starts
 * afresh. What it dropped can be read again for the addresses that turn out to need it.
 */
struct jit_table {
	VEC(struct jit_entry) entries;
	struct range_map latest; /* values are numbers in `entries` */
	struct idmap pages;	 /* the last link of each page's list, plus one */
	VEC(struct jit_link) links;
	struct interner names;
	size_t size;
	bool has_dropped;
	uint64_t damaged_count; /* lines and records that could not be read */

	/* The caller sets these for what is read next. */
	struct time_span written; /* a perf map has no times of its own */
	bool trusts_dump_times;
	const u64_vec *only; /* sorted addresses: nothing else is kept; or NULL */
};

/*
 * Each reads whole entries off the front of `bytes`, and returns how far it got. A jitdump's
 * records may reach past `bytes`, up to `available`, because their machine code is not needed.
 */
size_t jit_table_read_map(struct jit_table *table, struct span bytes);
uint64_t jit_table_read_dump(struct jit_table *table, struct span bytes, uint64_t available);

/* Where the records of a jitdump start, or 0 if `bytes` do not start one. */
uint32_t jitdump_header_size(struct span bytes);

/* Whether its times are CLOCK_MONOTONIC, and not the CPU's counter. */
bool jitdump_has_clock_times(struct span bytes);

enum jit_answer {
	JIT_UNKNOWN,
	JIT_NAMED, /* and by no other name at any time, so far */
	JIT_NAMED_THEN,
	JIT_AMBIGUOUS, /* it may have had two names in that time */
};

enum jit_answer jit_table_lookup(const struct jit_table *table, uint64_t address,
				 struct time_span when, struct span *ret);

void jit_table_deinit(struct jit_table *table);
