/* The frames at addresses that were named before. It lets a binary's symbols stay unloaded. */
#pragma once

#include "symbolize/naming.h"

struct cached_frame {
	uint32_t name, file, line, start_line;
};

/* All zeros is an empty one. All caches share a bound, past which a large one starts afresh. */
struct name_cache {
	struct idmap runs; /* by address: the first frame and the count, as an idmap_pair() */
	VEC(struct cached_frame) frames;
	struct interner strings;
	size_t size; /* bytes of memory */
};

/* Starts the entry of an address. The frames that are added next belong to it. */
void name_cache_begin(struct name_cache *cache, uint64_t elf_vaddr);
void name_cache_add(struct name_cache *cache, uint64_t elf_vaddr, struct named_frame frame);

/* Appends its frames, all but the first as inlined. The spans last until the next begin. */
bool name_cache_find(const struct name_cache *cache, uint64_t elf_vaddr, named_frame_vec *ret);

void name_cache_deinit(struct name_cache *cache);
