/*
 * Compiled parts of unwind tables on disk, for the next run. The cache is one sparse file of slots.
 * A part's key picks its slot, and a newer part replaces what was there, so nothing is ever swept.
 */
#pragma once

#include "symbolize/unwind/table.h"

enum { TABLE_CACHE_SLOTS = 4096, TABLE_CACHE_SLOT_BYTES = 32 * 1024 };

/* For the whole process, before any thread starts. Without it, nothing is found or kept. */
struct error *table_cache_open(const char *folder);

/*
 * `identity` is the binary's, and 0 finds nothing. A slot that is damaged, or that another build
 * of flameagent wrote, is taken for empty. Both may wait on the disk.
 */
struct unwind_table *table_cache_find(uint64_t identity, uint64_t base_vaddr);
void table_cache_keep(uint64_t identity, const struct unwind_table *part);

/* The content of a slot, without its checksum. NULL if it is no well-formed part. */
struct unwind_table *table_cache_decode(struct span bytes, uint64_t base_vaddr);

uint64_t table_cache_hit_count(void);
