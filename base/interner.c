#include "base/interner.h"

#include <sys/param.h>

#include "base/hash.h"

enum { SMALLEST_BLOCK = 1024, LARGEST_BLOCK = 256 * 1024 };

static uint64_t *probe(const struct interner *interner, struct span bytes, uint32_t hash)
{
	size_t mask = interner->slot_count - 1;

	for (size_t at = hash & mask;; at = (at + 1) & mask) {
		uint64_t *slot = &interner->slots[at];

		if (!*slot || (*slot >> 32 == hash &&
			       span_equal(interner_get(interner, (uint32_t)*slot - 1), bytes)))
			return slot;
	}
}

static void grow(struct interner *interner)
{
	AUTO(free) uint64_t *old = interner->slots;
	size_t old_count = interner->slot_count;

	if (old_count > UINT32_MAX)
		out_of_memory();
	interner->slot_count = old_count ? old_count * 2 : 32;
	interner->slots = xcalloc_table(interner->slot_count, sizeof(*interner->slots));

	size_t mask = interner->slot_count - 1;
	for (size_t i = 0; i < old_count; i++) {
		if (!old[i])
			continue;

		size_t at = (old[i] >> 32) & mask;
		while (interner->slots[at])
			at = (at + 1) & mask;
		interner->slots[at] = old[i];
	}
}

static struct span keep_copy(struct interner *interner, struct span bytes)
{
	size_t needed = (bytes.size + 8) & ~(size_t)7;

	if (needed > interner->free_size) {
		size_t usual = MIN(MAX(interner->byte_count, SMALLEST_BLOCK), LARGEST_BLOCK);

		interner->free_size = MAX(needed, usual);
		interner->free_space = xmalloc(interner->free_size);
		vec_push(&interner->blocks, interner->free_space);
	}

	char *copy = interner->free_space;
	if (bytes.size)
		memcpy(copy, bytes.data, bytes.size);
	copy[bytes.size] = '\0';
	interner->free_space += needed;
	interner->free_size -= needed;
	interner->byte_count += needed;
	return (struct span){copy, bytes.size};
}

uint32_t interner_add_unindexed(struct interner *interner, struct span bytes)
{
	vec_push(&interner->entries, keep_copy(interner, bytes));
	return interner_count(interner) - 1;
}

uint32_t interner_add(struct interner *interner, struct span bytes)
{
	if (interner->used_slot_count * 4 >= interner->slot_count * 3)
		grow(interner);

	uint32_t hash = (uint32_t)hash_bytes(bytes);
	uint64_t *slot = probe(interner, bytes, hash);
	if (!*slot) {
		*slot = (uint64_t)hash << 32 | (interner_add_unindexed(interner, bytes) + 1);
		interner->used_slot_count++;
	}
	return (uint32_t)*slot - 1;
}

bool interner_find(const struct interner *interner, struct span bytes, uint32_t *ret)
{
	if (!interner->slot_count)
		return false;

	uint64_t slot = *probe(interner, bytes, (uint32_t)hash_bytes(bytes));
	if (slot)
		*ret = (uint32_t)slot - 1;
	return slot != 0;
}

void interner_borrow(struct interner *interner, const struct interner *model, uint32_t lent_count)
{
	interner_deinit(interner);
	vec_reserve_table(&interner->entries, model->entries.count);
	for (uint32_t id = 0; id < interner_count(model); id++)
		interner->entries.items[id] =
			id < lent_count ? interner_get(model, id)
					: keep_copy(interner, interner_get(model, id));
	interner->entries.count = model->entries.count;
	if (!model->slot_count)
		return;
	interner->slots = memcpy(xmalloc_table(model->slot_count, sizeof(*model->slots)),
				 model->slots, model->slot_count * sizeof(*model->slots));
	interner->slot_count = model->slot_count;
	interner->used_slot_count = model->used_slot_count;
}

void interner_deinit(struct interner *interner)
{
	vec_foreach (block, &interner->blocks)
		free(*block);
	vec_deinit(&interner->blocks);
	vec_deinit(&interner->entries);
	free(interner->slots);
	*interner = (struct interner){0};
}
