/* From an address to its unwind rule: through a cache, the process's layout and the chunk tree. */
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

/* The index of the rule, or -1 if userspace has not described that code. Verified once. */
__noinline int look_up_rule(__u32 pid, __u64 address)
{
	const struct layout *layout = bpf_map_lookup_elem(&layouts, &pid);

	if (!layout)
		return -1;

	const struct code_range *range = SEARCH(layout->ranges, LAYOUT_RANGES, 64, address);
	if (address < range->start || address >= range->end)
		return -1;

	__u64 offset = address - range->bias;
	__u32 levels = range->levels;
	__u32 found = range->root;
	if (!levels || offset >= 0xffffffff)
		return 0;

	for (__u32 level = 0; level < MAX_TABLE_LEVELS && level < levels; level++) {
		__u32 id = found;
		const struct table_chunk *chunk = bpf_map_lookup_elem(&chunks, &id);

		if (!chunk)
			return -1;
		found = SEARCH(chunk->rows, CHUNK_ROWS, 256, offset)->rule;
	}
	return (int)found;
}

static __always_inline int find_rule_index(struct walker *walker, __u64 address)
{
	__u32 layout_id = walker->layout_id;
	__u64 set = ((address + layout_id) * 0x9e3779b97f4a7c15ULL) >> (64 - RULE_CACHE_BITS);
	struct cached_rule *ways = walker->rule_cache[set];

#pragma unroll
	for (int way = 0; way < RULE_CACHE_WAYS; way++)
		if (ways[way].address == address && ways[way].layout_id == layout_id)
			return (int)ways[way].rule;

	int index = look_up_rule(walker->end.pid, address);
	if (index >= 0)
		ways[walker->evictions++ % RULE_CACHE_WAYS] =
			(struct cached_rule){address, layout_id, (__u32)index};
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
