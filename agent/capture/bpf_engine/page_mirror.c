#include "agent/capture/bpf_engine/page_mirror.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "bpf/shared/sampler.h"

/* The pages of one stack take neighbouring places, and so never each other's. */
static size_t place_of(struct span piece)
{
	uint64_t page = ((const struct piece_header *)piece.data)->address / SMALLEST_PAGE_SIZE;

	return (page + hash_u64(page / MIRRORED_PAGES)) % MIRRORED_PAGES;
}

struct span page_mirror_shorten(struct page_mirror_keys *keys, struct span piece)
{
	uint64_t *known = &keys->hashes[place_of(piece)];
	uint64_t hash = hash_bytes(span_skip(piece, sizeof(struct piece_header))) | 1;

	if (*known == hash)
		piece.size = sizeof(struct piece_header);
	*known = hash;
	return piece;
}

struct span page_mirror_restore(struct page_mirror *mirror, struct span queued)
{
	struct span bytes = span_skip(queued, sizeof(struct piece_header));
	char **page = &mirror->pages[place_of(queued)];

	if (!*page)
		*page = xmalloc(SMALLEST_PAGE_SIZE);
	memcpy(*page, bytes.data, bytes.size);
	return (struct span){*page, SMALLEST_PAGE_SIZE};
}

void page_mirror_clear(struct page_mirror *mirror)
{
	for (size_t i = 0; i < MIRRORED_PAGES; i++)
		free(TAKE(mirror->pages[i]));
}
