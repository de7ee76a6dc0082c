/*
 * Numbers distinct byte strings 0, 1, 2... in order of arrival. With a VEC beside it, it is also
 * the hash map for keys that are strings or padding-free structs. All zeros is an empty one.
 */
#pragma once

#include "base/span.h"
#include "base/vec.h"

struct interner {
	VEC(struct span) entries;
	uint64_t *slots; /* 32 bits of hash, then the number plus one; 0 when free */
	size_t slot_count, used_slot_count;
	VEC(char *) blocks;
	char *free_space;
	size_t free_size;
	size_t byte_count; /* of all entries */
};

/* The bytes of a struct, as a key. */
#define SPAN_OF_OBJECT(object) ((struct span){(const char *)&(object), sizeof(object)})

/* The number of `bytes`, which are copied if new. A new one's number is the count before. */
uint32_t interner_add(struct interner *interner, struct span bytes);

/* Numbers a copy that no look-up will find, for a caller that has a quicker way to it. */
uint32_t interner_add_unindexed(struct interner *interner, struct span bytes);

bool interner_find(const struct interner *interner, struct span bytes, uint32_t *ret);

/* The copy never moves, is aligned to 8 bytes, and has a NUL behind it. */
static inline struct span interner_get(const struct interner *interner, uint32_t id)
{
	return interner->entries.items[id];
}

static inline uint32_t interner_count(const struct interner *interner)
{
	return (uint32_t)interner->entries.count;
}

/* Makes it equal to `model`. The bytes of the first `lent_count` entries stay where they are. */
void interner_borrow(struct interner *interner, const struct interner *model, uint32_t lent_count);

void interner_deinit(struct interner *interner);
