/* From an address to its unwind rule: through the process's layout, a cache and the chunk tree. */
#pragma once

#include "bpf/state.bpf.h"

/*
 * `step` if `start` is at most `wanted`, else 0; both are below 2^63. Without a branch, a search is
 * one path for the verifier, which also sees that the sum of the steps stays in bounds. A mask in
 * place of the product would not do: 7.3 forks on it, and takes 110,000 instructions.
 */
static __always_inline __u64 step_if_reached(__u64 start, __u64 wanted, __u64 step)
{
	__u64 is_reached = start - wanted - 1;

	OPAQUE(is_reached);
	is_reached >>= 63;
	OPAQUE(is_reached);
	step *= is_reached;
	OPAQUE(step); /* or clang would add steps with |, and 6.1 would lose their bound */
	return step;
}

/* The last of `count` items whose start is at most `wanted`; `half` is the power of 2 below it. */
#define SEARCH(items, count, half, wanted)                                                         \
	({                                                                                         \
		__u64 at_ = step_if_reached((items)[(count) - (half)].start, wanted,               \
					    (count) - (half));                                     \
		_Pragma("unroll") for (__u64 step_ = (half) / 2; step_; step_ /= 2)                \
		{                                                                                  \
			at_ += step_if_reached((items)[at_ + step_].start, wanted, step_);         \
		}                                                                                  \
		&(items)[at_];                                                                     \
	})

/* Sets walker->range to the one that holds `address`. Zero if there is none. Verified once. */
__noinline int enter_range(__u32 slot, __u64 address)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);

	if (!walker)
		return 0;

	const struct layout *layout = bpf_map_lookup_elem(&layouts, &walker->end.pid);
	if (!layout)
		return 0;

	const struct code_range *range = SEARCH(layout->ranges, LAYOUT_RANGES, 64, address);
	if (address < range->start || address >= range->end)
		return 0;
	walker->range = *range;
	return 1;
}

/* The index of the rule in a table, or -1 if that has been evicted. Verified once. */
__noinline int search_table(__u32 root, __u32 levels, __u32 offset)
{
	__u32 found = root;

	for (__u32 level = 0; level < MAX_TABLE_LEVELS && level < levels; level++) {
		__u32 id = found;
		const struct table_chunk *chunk = bpf_map_lookup_elem(&chunks, &id);

		if (!chunk)
			return -1;
		found = SEARCH(chunk->rows, CHUNK_ROWS, 256, (__u64)offset)->rule;
	}
	return (int)found;
}

/*
 * -1 if userspace has not described that code. At 99 Hz a search finds nothing in the CPU's caches,
 * so ours goes by table and not by address, and serves each new process that runs the same binary.
 */
static __always_inline int find_rule_index(struct walker *walker, __u64 address)
{
	const struct code_range *range = &walker->range;

	if ((address < range->start || address >= range->end) &&
	    !enter_range(walker->slot, address))
		return -1;

	__u64 offset = address - range->bias;
	if (!range->levels || offset >= 0xffffffff)
		return 0;

	__u64 place = (__u64)range->root << 32 | offset;
	struct cached_rule *ways =
		walker->rule_cache[(place * 0x9e3779b97f4a7c15ULL) >> (64 - RULE_CACHE_BITS)];
#pragma unroll
	for (int way = 0; way < RULE_CACHE_WAYS; way++)
		if (ways[way].place == place)
			return (int)ways[way].rule;

	int index = search_table(range->root, range->levels, (__u32)offset);
	if (index >= 0)
		ways[walker->evictions++ % RULE_CACHE_WAYS] =
			(struct cached_rule){place, (__u64)index};
	return index;
}

/* Leaves the rule for `address` in walker->rule. */
static __always_inline bool find_rule(struct walker *walker, __u64 address)
{
	if (address == walker->rule_address)
		return true; /* recursion */

	int index = find_rule_index(walker, address);
	if (index < 0)
		return false;

	const __u64 *rule = (const __u64 *)&rules[index & (MAX_RULES - 1)];
	((__u64 *)&walker->rule)[0] = rule[0];
	((__u64 *)&walker->rule)[1] = rule[1];
	walker->rule_address = address;
	return true;
}
