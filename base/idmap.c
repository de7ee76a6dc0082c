#include "base/idmap.h"

#include "base/alloc.h"
#include "base/hash.h"

enum { FEWEST_SLOTS = 16 };

static size_t home_of(const struct idmap *map, uint64_t key)
{
	/* Salted by size: copying one map to another in slot order would otherwise pile keys up. */
	return hash_u64(key + map->capacity) & (map->capacity - 1);
}

/* The slot that holds `key`, or the free one where it belongs. */
static struct idmap_entry *probe(const struct idmap *map, uint64_t key)
{
	size_t at = home_of(map, key);

	while (map->slots[at].key && map->slots[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->slots[at];
}

static void grow(struct idmap *map, size_t capacity)
{
	AUTO(free) struct idmap_entry *old = map->slots;
	size_t old_capacity = map->capacity;

	map->capacity = capacity;
	map->slots = xcalloc_table(map->capacity, sizeof(*map->slots));
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i].key)
			*probe(map, old[i].key) = old[i];
}

void idmap_reserve(struct idmap *map, size_t count)
{
	size_t capacity = FEWEST_SLOTS;

	while (count * 4 >= capacity * 3)
		capacity *= 2;
	if (capacity > map->capacity)
		grow(map, capacity);
}

uint64_t *idmap_find(const struct idmap *map, uint64_t key)
{
	if (!key)
		return map->has_zero ? (uint64_t *)&map->zero.value : NULL;
	if (!map->capacity)
		return NULL;

	struct idmap_entry *entry = probe(map, key);
	return entry->key ? &entry->value : NULL;
}

uint64_t *idmap_slot(struct idmap *map, uint64_t key)
{
	if (!key) {
		map->count += !map->has_zero;
		map->has_zero = true;
		return &map->zero.value;
	}
	if (map->count * 4 >= map->capacity * 3)
		grow(map, map->capacity ? map->capacity * 2 : FEWEST_SLOTS);

	struct idmap_entry *entry = probe(map, key);
	if (!entry->key) {
		entry->key = key;
		map->count++;
	}
	return &entry->value;
}

void idmap_remove(struct idmap *map, uint64_t key)
{
	if (!idmap_find(map, key))
		return;
	map->count--;
	if (!key) {
		map->has_zero = false;
		map->zero.value = 0;
		return;
	}

	/* Pull back each later entry that the hole would cut off from its home. */
	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(probe(map, key) - map->slots);
	for (size_t at = (hole + 1) & mask; map->slots[at].key; at = (at + 1) & mask) {
		if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole] = (struct idmap_entry){0};
}

struct idmap_entry *idmap_next(const struct idmap *map, size_t *position)
{
	while (*position < map->capacity) {
		struct idmap_entry *entry = &map->slots[(*position)++];

		if (entry->key)
			return entry;
	}
	if ((*position)++ == map->capacity && map->has_zero)
		return (struct idmap_entry *)&map->zero;
	return NULL;
}

void idmap_deinit(struct idmap *map)
{
	free(map->slots);
	*map = (struct idmap){0};
}
