/* A radix sort, eight bytes of the names at a time. qsort() would take a fifth of a large graph's
 * time. */
#include "render/flame/symbol_order.h"

#include <endian.h>

#include "base/sort.h"
#include "base/thread.h"

enum { KEY_SIZE = sizeof(uint64_t), FEW = 48, FEWEST_FOR_A_THREAD = 10000 };

/* Symbols whose names are equal in their first `depth` bytes. */
struct tie {
	struct sorted_symbol *items;
	size_t count, depth;
};

static uint64_t key_of(struct span name, size_t depth)
{
	uint64_t key = 0;

	if (depth + KEY_SIZE <= name.size) {
		memcpy(&key, name.data + depth, KEY_SIZE);
		return be64toh(key);
	}
	for (size_t at = depth; at < depth + KEY_SIZE; at++)
		key = key << 8 | (at < name.size ? (uint8_t)name.data[at] : 0);
	return key;
}

static void sort_many(struct sorted_symbol *items, size_t count, struct sorted_symbol *spare)
{
	uint64_t differing = 0;

	for (size_t i = 0; i < count; i++)
		differing |= items[i].key ^ items[0].key;
	for (unsigned shift = 0; shift < 64; shift += 8) {
		if (!(uint8_t)(differing >> shift))
			continue;

		uint32_t starts[UINT8_MAX + 2] = {0};
		for (size_t i = 0; i < count; i++)
			starts[(uint8_t)(items[i].key >> shift) + 1]++;
		for (size_t byte = 1; byte <= UINT8_MAX; byte++)
			starts[byte] += starts[byte - 1];
		for (size_t i = 0; i < count; i++)
			spare[starts[(uint8_t)(items[i].key >> shift)]++] = items[i];
		memcpy(items, spare, count * sizeof(*items));
	}
}

static void sort_symbols(const struct symbol_order *order)
{
	AUTO(free) struct sorted_symbol *spare = xmalloc_table(order->count, sizeof(*spare));
	SCOPED(vec_deinit) VEC(struct tie) ties = {0};

	vec_push(&ties, (struct tie){order->sorted, order->count});
	while (ties.count) {
		struct tie tie = ties.items[--ties.count];
		struct sorted_symbol *items = tie.items;

		for (size_t i = 0; i < tie.count; i++)
			items[i].key = key_of(order->symbols[items[i].symbol].name, tie.depth);
		if (tie.count <= FEW)
			sort_few(items, tie.count, key);
		else
			sort_many(items, tie.count, spare);

		for (size_t start = 0, end = 0; start < tie.count; start = end) {
			bool names_go_on = (uint8_t)items[start].key;

			while (end < tie.count && items[end].key == items[start].key)
				end++;
			if (end - start > 1 && names_go_on)
				vec_push(&ties, (struct tie){items + start, end - start,
							     tie.depth + KEY_SIZE});
		}
	}
}

static void *rank_symbols(void *context)
{
	struct symbol_order *order = context;

	for (uint32_t i = 0; i < order->count; i++)
		order->sorted[i].symbol = i;
	sort_symbols(order);
	for (uint32_t i = 0; i < order->count; i++)
		order->ranks[order->sorted[i].symbol] = i;
	return NULL;
}

void symbol_order_start(struct symbol_order *order, const struct call_tree *tree)
{
	size_t count = tree->symbols.count;

	*order = (struct symbol_order){xmalloc_table(count, sizeof(*order->sorted)),
				       xcalloc(count + 1, sizeof(*order->ranks)), count,
				       tree->symbols.items};
	order->has_thread =
		count >= FEWEST_FOR_A_THREAD && !thread_start(&order->thread, rank_symbols, order);
	if (!order->has_thread)
		rank_symbols(order);
}

void symbol_order_wait(struct symbol_order *order)
{
	if (order->has_thread)
		pthread_join(order->thread, NULL);
	order->has_thread = false;
}

void symbol_order_deinit(struct symbol_order *order)
{
	symbol_order_wait(order);
	free(order->sorted);
	free(order->ranks);
}
