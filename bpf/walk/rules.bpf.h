/* From an address to its unwind rule: through the process's layout, a cache and the chunks. */
#pragma once

#include "bpf/state.bpf.h"

/*
 * 1 if `start` is at most `wanted`, else 0; both are below 2^63. Without a branch, a search is one
 * path for the verifier, which also sees that the sum of the steps stays in bounds.
 */
static __always_inline __u64 is_reached(__u64 start, __u64 wanted)
{
	__u64 answer = start - wanted - 1;

	OPAQUE(answer);
	answer >>= 63;
	OPAQUE(answer);
	return answer;
}

/* Moves `item` to the last of `parts` parts of `size` items whose start is at most `wanted`. */
#define NARROW(item, parts, size, wanted)                                                          \
	do {                                                                                       \
		__u64 passed_ = 0;                                                                 \
		_Pragma("unroll") for (int part_ = 1; part_ < (parts); part_++)                    \
		{                                                                                  \
			passed_ += is_reached((item)[part_ * (size)].start, wanted);               \
		}                                                                                  \
		(item) += passed_ * (size);                                                        \
	} while (0)

/*
 * The last of a * b * c items whose start is at most `wanted`. The tables are seldom in the CPU's
 * caches, so this waits for memory three times, where halving would wait for each probe in turn.
 */
#define SEARCH(items, a, b, c, wanted)                                                             \
	({                                                                                         \
		_Static_assert(sizeof(items) == sizeof(*(items)) * (a) * (b) * (c), "not all");    \
		const __typeof__(*(items)) *item_ = (items);                                       \
		NARROW(item_, a, (b) * (c), wanted);                                               \
		NARROW(item_, b, c, wanted);                                                       \
		NARROW(item_, c, 1, wanted);                                                       \
		item_;                                                                             \
	})

/* Sets walker->range to the one that holds `address`. Zero if there is none. Verified once. */
__noinline int enter_range(__u32 slot, __u64 address)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);

	if (!walker)
		return 0;

	__u32 key = walker->end.pid;
#pragma nounroll
	for (int level = 0; level < 2; level++) {
		const struct layout *layout = bpf_map_lookup_elem(&layouts, &key);
		if (!layout || layout->id != walker->layout_id)
			return 0;

		const struct code_range *range = SEARCH(layout->ranges, 7, 4, 4, address);
		if (address < range->start || address >= range->end)
			return 0;
		if (range->kind != RANGE_MORE) {
			walker->range = *range;
			return 1;
		}
		key = range->id;
	}
	return 0;
}

static __always_inline struct cached_row *cache_ways(struct walker *walker, __u32 offset)
{
	__u64 place = (__u64)walker->range.id << 32 | offset / ROW_CACHE_REACH;

	return walker->row_cache[(place * 0x9e3779b97f4a7c15ULL) >> (64 - ROW_CACHE_BITS)];
}

/*
 * The index of the rule in the table of walker->range, or -1 if that part is not loaded. Caches its
 * row. Verified once.
 */
__noinline int search_table(__u32 slot, __u32 offset)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);

	if (!walker)
		return -1;

	struct chunk_key key = {walker->range.id, (__u16)(offset >> TABLE_PART_BITS)};
	__u64 wanted = offset % TABLE_PART_SIZE;
	use_marks[USE_MARK(key.table, key.part)] = 1;
#pragma nounroll
	for (int level = 0; level < 2; level++) {
		const struct table_chunk *chunk = bpf_map_lookup_elem(&chunks, &key);
		if (!chunk)
			return -1;

		const struct chunk_row *row = SEARCH(chunk->rows, 9, 5, 5, wanted);
		key.number = row->rule;
		if (chunk->is_index)
			continue;
		if (row->rule == RULE_INDEX_MISSING)
			return -1;
		cache_ways(walker, offset)[walker->evictions++ % ROW_CACHE_WAYS] =
			(struct cached_row){key.table, offset - (__u32)wanted + row->start,
					    (__u16)(row[1].start - row->start - 1) + 1U, row->rule};
		return row->rule;
	}
	return -1;
}

/*
 * -1 if that part is not loaded. At 99 Hz a search finds nothing in the CPU's caches,
 * so ours goes by table and not by address, and serves each new process that runs the same binary.
 */
static __always_inline int find_rule_index(struct walker *walker, __u64 address)
{
	const struct code_range *range = &walker->range;
	__u64 offset = address - range->bias;
	if (offset >= 0xffffffff)
		return -1;

	const struct cached_row *ways = cache_ways(walker, (__u32)offset);
#pragma unroll
	for (int way = 0; way < ROW_CACHE_WAYS; way++)
		if ((__u32)offset - ways[way].start < ways[way].size &&
		    ways[way].table == range->id)
			return (int)ways[way].rule;
	return search_table(walker->slot, (__u32)offset);
}

/* Leaves the rule for `address`, which is in walker->range, in walker->rule. */
static __always_inline bool find_rule(struct walker *walker, __u64 address)
{
	int index = find_rule_index(walker, address);
	if (index < 0)
		return false;

	const __u64 *rule = (const __u64 *)&rules[index & (MAX_RULES - 1)];
	((__u64 *)&walker->rule)[0] = rule[0];
	((__u64 *)&walker->rule)[1] = rule[1];
	walker->rule_address = address;
	return true;
}
