/*
 * While a large table compiles, copies of the same deep stack queue up, alike but for their top.
 * So both ends of the queue remember the last page sent for each of a few addresses, the drain by
 * its hash and the recorder whole, and a page that has not changed is queued as its header alone.
 * Both ends forget at the same place in the queue: at each MESSAGE_EPOCH.
 */
#pragma once

#include <stdint.h>

#include "base/span.h"

enum { MIRRORED_PAGES = 1024 };

struct page_mirror_keys {
	uint64_t hashes[MIRRORED_PAGES];
};

struct page_mirror {
	char *pages[MIRRORED_PAGES];
};

/* What to queue for a struct memory_piece: all of it, or its header. */
struct span page_mirror_shorten(struct page_mirror_keys *keys, struct span piece);

/* The page behind what was queued. Valid until the next call. */
struct span page_mirror_restore(struct page_mirror *mirror, struct span queued);

void page_mirror_clear(struct page_mirror *mirror);
