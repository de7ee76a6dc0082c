/* A hash map from one 64-bit number to another. All zeros is an empty map. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct idmap_entry {
	uint64_t key, value;
};

struct idmap {
	struct idmap_entry *slots; /* key 0 marks a free slot */
	size_t count, capacity;
	struct idmap_entry zero; /* so key 0 lives here */
	bool has_zero;
};

/* Where the value is kept, or NULL. Valid until the next insertion or removal. */
uint64_t *idmap_find(const struct idmap *map, uint64_t key);

/* The same, adding the key with value 0 if it is new. */
uint64_t *idmap_slot(struct idmap *map, uint64_t key);

void idmap_remove(struct idmap *map, uint64_t key);

/*
 * The entry after `*position` (start with 0), or NULL at the end. The order differs from run to
 * run. The map must not gain or lose keys meanwhile.
 */
struct idmap_entry *idmap_next(const struct idmap *map, size_t *position);

/* Makes room for `count` keys in all. */
void idmap_reserve(struct idmap *map, size_t count);

void idmap_deinit(struct idmap *map);

#define idmap_foreach(entry, map)                                                                  \
	for (size_t entry##_position = 0, entry##_once = 1; entry##_once; entry##_once = 0)        \
		for (struct idmap_entry * (entry); ((entry) = idmap_next(map, &entry##_position));)

static inline uint64_t idmap_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* For maps whose values are pointers. */
static inline void *idmap_pointer(const struct idmap_entry *entry)
{
	return (void *)(uintptr_t)entry->value;
}

static inline void *idmap_get_pointer(const struct idmap *map, uint64_t key)
{
	const uint64_t *value = idmap_find(map, key);

	return value ? (void *)(uintptr_t)*value : NULL;
}

static inline void idmap_put_pointer(struct idmap *map, uint64_t key, void *pointer)
{
	*idmap_slot(map, key) = (uintptr_t)pointer;
}
