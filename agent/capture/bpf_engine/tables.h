/* Unwind tables in the kernel's maps, within a budget. They belong to the recorder's thread. */
#pragma once

#include <stdatomic.h>

#include "agent/capture/bpf_engine/sampler.h"

struct kernel_table {
	uint64_t base_vaddr;
	uint32_t first_chunk, root; /* its chunks have the ids from the one to the other */
	uint32_t levels;
	uint64_t last_use;
};

struct kernel_tables {
	const struct sampler *sampler;
	struct unwinder *unwinder;
	uint64_t most_chunks;
	_Atomic uint64_t chunk_count;
	uint32_t last_chunk; /* ids are never reused, so a layout cannot reach the wrong table */
	uint64_t clock;
	struct idmap by_binary;
	struct interner rules; /* those of all tables, as the kernel's array has them */
	bool lacks_rules;      /* some did not fit into it */
};

void kernel_tables_init(struct kernel_tables *tables, const struct sampler *sampler,
			const struct recorder *recorder);
void kernel_tables_deinit(struct kernel_tables *tables);

/*
 * Loads it if need be, evicting the tables that have gone longest without a sample. NULL if
 * it does not fit: its samples are then all finished in userspace. Valid until the next call.
 */
const struct kernel_table *kernel_tables_get(struct kernel_tables *tables, struct binary *binary);

/* NULL unless it is loaded. */
struct kernel_table *kernel_tables_find(const struct kernel_tables *tables,
					const struct binary *binary);

/* Says that a sample was in this binary, so that its table is among the last to go. */
void kernel_tables_touch(struct kernel_tables *tables, const struct binary *binary);

/* Unloads all tables and rules. No layout may refer to them any more. */
void kernel_tables_clear(struct kernel_tables *tables);
