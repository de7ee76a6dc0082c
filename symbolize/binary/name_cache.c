#include "symbolize/binary/name_cache.h"

#include <stdatomic.h>

#include "symbolize/budget.h"

enum {
	SMALL_SIZE = 128 * 1024,
	BYTES_PER_STRING = 48, /* beyond its own */
};

static _Atomic size_t shared_size;

static void account(struct name_cache *cache)
{
	size_t size = cache->runs.capacity * sizeof(struct idmap_entry) +
		      cache->frames.count * sizeof(struct cached_frame) +
		      cache->strings.byte_count + cache->strings.entries.count * BYTES_PER_STRING;

	shared_size += size - cache->size;
	cache->size = size;
}

void name_cache_deinit(struct name_cache *cache)
{
	shared_size -= cache->size;
	idmap_deinit(&cache->runs);
	vec_deinit(&cache->frames);
	interner_deinit(&cache->strings);
	*cache = (struct name_cache){0};
}

void name_cache_begin(struct name_cache *cache, uint64_t elf_vaddr)
{
	account(cache);
	if (shared_size > budget_bytes(BUDGET_ADDRESS_NAMES) && cache->size > SMALL_SIZE) {
		budget_bind(BUDGET_ADDRESS_NAMES);
		name_cache_deinit(cache);
	}
	*idmap_slot(&cache->runs, elf_vaddr) = idmap_pair((uint32_t)cache->frames.count, 0);
}

void name_cache_add(struct name_cache *cache, uint64_t elf_vaddr, struct named_frame frame)
{
	vec_push(&cache->frames, (struct cached_frame){interner_add(&cache->strings, frame.name),
						       interner_add(&cache->strings, frame.file),
						       frame.line, frame.start_line});
	++*idmap_slot(&cache->runs, elf_vaddr);
}

bool name_cache_find(const struct name_cache *cache, uint64_t elf_vaddr, named_frame_vec *ret)
{
	const uint64_t *run = idmap_find(&cache->runs, elf_vaddr);

	for (uint32_t i = 0; run && i < (uint32_t)*run; i++) {
		const struct cached_frame *frame = &cache->frames.items[(*run >> 32) + i];

		vec_push(ret, (struct named_frame){
				      .name = interner_get(&cache->strings, frame->name),
				      .file = interner_get(&cache->strings, frame->file),
				      .line = frame->line,
				      .start_line = frame->start_line,
				      .kind = i ? FRAME_INLINED : FRAME_NATIVE,
			      });
	}
	return run;
}
