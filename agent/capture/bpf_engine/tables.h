/* The sampled parts of unwind tables in the kernel's maps. They belong to the recorder's thread. */
#pragma once

#include <stdatomic.h>

#include "agent/capture/bpf_engine/sampler.h"

struct loaded_part {
	struct chunk_key last; /* of its chunks */
	uint64_t used_ns;      /* when it was loaded, or last found marked */
};

struct kernel_tables {
	const struct sampler *sampler;
	struct unwinder *unwinder;
	_Atomic uint64_t chunk_count;

	/* An id is never reused, so neither a layout nor a cached row reaches the wrong table. */
	uint32_t id_base, highest_id;

	VEC(struct loaded_part) parts;
	size_t hand;	       /* the next of them to be considered for eviction */
	struct idmap loaded;   /* the same, by table and part */
	struct idmap whole;    /* tables that have been loaded whole once */
	struct interner rules; /* those of all tables, as the kernel's array has them */
	bool lacks_rules;      /* some did not fit into it */
};

void kernel_tables_init(struct kernel_tables *tables, const struct sampler *sampler,
			const struct recorder *recorder);
void kernel_tables_deinit(struct kernel_tables *tables);

/* For the code of `binary` that a process has loaded `load_bias` above its ELF addresses. Loads
 * nothing. */
struct code_range kernel_tables_range(struct kernel_tables *tables, const struct binary *binary,
				      const struct mapping *mapping, uint64_t load_bias);

/* Loads the part that holds an address, evicting parts that walks have not searched of late. */
void kernel_tables_load(struct kernel_tables *tables, struct binary *binary, uint64_t elf_vaddr);

/* Loads all parts, once, unless there are too many or too little room. */
void kernel_tables_load_whole(struct kernel_tables *tables, struct binary *binary);

/* Unloads all tables and rules. No layout may refer to them any more. */
void kernel_tables_clear(struct kernel_tables *tables);
