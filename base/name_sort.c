/* Bentley and Sedgewick's multikey quicksort, on several bytes at a time. */
#include "base/name_sort.h"

#include <endian.h>

#include "base/hash.h"
#include "base/sort.h"
#include "base/vec.h"

enum { KEY_BYTES = 7, FEW = 12 };

#define AT_RANKS SIZE_MAX

/* Items whose names agree up to `offset`, and whose keys are of what follows. */
struct part {
	struct named *items;
	size_t count, offset;
};

typedef VEC(struct part) part_vec;

/* The next bytes, and then how many they are, so that a shorter name comes first. */
static uint64_t key_at(struct span name, size_t offset)
{
	size_t size = name.size - offset;
	uint64_t key = 0;

	if (size > KEY_BYTES) {
		memcpy(&key, name.data + offset, sizeof(key));
		return be64toh(key) | UINT8_MAX;
	}
	for (size_t i = 0; i < size; i++)
		key |= (uint64_t)(uint8_t)name.data[offset + i] << 8 * (KEY_BYTES - i);
	return key | size;
}

static void add_part(part_vec *parts, struct part part)
{
	for (struct named *item = part.items; item < part.items + part.count; item++)
		item->key = part.offset == AT_RANKS ? item->rank : key_at(item->name, part.offset);
	vec_push(parts, part);
}

static void look_further(part_vec *parts, struct part tied)
{
	if (tied.count < 2 || tied.offset == AT_RANKS)
		return;
	tied.offset = (uint8_t)tied.items->key == UINT8_MAX ? tied.offset + KEY_BYTES : AT_RANKS;
	add_part(parts, tied);
}

static void sort_short_part(part_vec *parts, struct part part)
{
	sort_few(part.items, part.count, key);
	for (size_t first = 0, end = 1; first < part.count; first = end++) {
		while (end < part.count && part.items[end].key == part.items[first].key)
			end++;
		look_further(parts, (struct part){part.items + first, end - first, part.offset});
	}
}

/* Moves those to the front, and gives their count. It has no branch to be mispredicted. */
static size_t gather_below(struct named *items, size_t count, uint64_t limit)
{
	size_t below = 0;

	for (size_t i = 0; i < count; i++) {
		struct named item = items[i];

		items[i] = items[below];
		items[below] = item;
		below += item.key < limit;
	}
	return below;
}

static void split_part(part_vec *parts, struct part part, uint64_t pivot)
{
	size_t below = gather_below(part.items, part.count, pivot);
	size_t rest = part.count - below;
	size_t tied =
		pivot == UINT64_MAX ? rest : gather_below(part.items + below, rest, pivot + 1);

	vec_push(parts, (struct part){part.items + below + tied, rest - tied, part.offset});
	look_further(parts, (struct part){part.items + below, tied, part.offset});
	vec_push(parts, (struct part){part.items, below, part.offset});
}

void name_sort(struct named *items, size_t count)
{
	SCOPED(vec_deinit) part_vec parts = {0};

	add_part(&parts, (struct part){items, count});
	for (uint64_t turn = 0; parts.count; turn++) {
		struct part part = parts.items[--parts.count];

		if (part.count <= FEW)
			sort_short_part(&parts, part);
		else
			split_part(&parts, part, part.items[hash_u64(turn) % part.count].key);
	}
}
