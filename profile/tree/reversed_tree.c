/*
 * Each stack is read from its leaf to its root. Those that have agreed so far form a group, which
 * is one node, and sorting a group by its next frames gives that node's children in drawing order.
 */
#include "profile/tree/reversed_tree.h"

#include <sys/param.h>

#include "base/name_sort.h"
#include "profile/reshape.h"

enum { MOST_NODES_RESERVED = 4 << 20 };

/* Nodes of the tree that is read: where a stack ends, and its frame that is next to be read. */
struct reader {
	uint32_t leaf, next;
};

/* Readers whose next frames are alike. One with none stands for the end of `parent`. */
struct group {
	uint32_t first, count;
	uint32_t parent;
};

struct reversal {
	const struct call_tree *from;
	bool by_name_alone;
	struct call_tree to; /* only its nodes */
	VEC(struct reader) readers;
	VEC(struct reader) unsorted;
	VEC(struct named) order;
	VEC(struct group) pending; /* last first */
};

static void reversal_deinit(struct reversal *reversal)
{
	vec_deinit(&reversal->to.nodes);
	vec_deinit(&reversal->readers);
	vec_deinit(&reversal->unsorted);
	vec_deinit(&reversal->order);
	vec_deinit(&reversal->pending);
}

static void add_children(struct reversal *reversal, struct group rest)
{
	struct reader *readers = reversal->readers.items + rest.first;
	struct named *order = reversal->order.items;

	for (uint32_t i = 0; i < rest.count; i++) {
		const struct call_symbol *symbol =
			call_tree_symbol(reversal->from, readers[i].next);

		reversal->unsorted.items[i] = readers[i];
		order[i] =
			(struct named){symbol->name, reversal->by_name_alone ? 0 : symbol->kind, i};
	}
	name_sort(order, rest.count);
	vec_push(&reversal->pending, (struct group){.parent = rest.parent});
	for (uint32_t i = rest.count; i--;) {
		readers[i] = reversal->unsorted.items[order[i].value];

		/* A tree has each name once, so equal names are at one address. */
		if (i + 1 == rest.count || order[i].name.data != order[i + 1].name.data ||
		    order[i].rank != order[i + 1].rank)
			vec_push(&reversal->pending, (struct group){.parent = rest.parent});
		vec_last(&reversal->pending).first = rest.first + i;
		vec_last(&reversal->pending).count++;
	}
}

static void add_node(struct reversal *reversal, struct group group)
{
	const struct call_node *from = reversal->from->nodes.items;
	struct reader *readers = reversal->readers.items + group.first;
	struct group rest = {group.first, 0, (uint32_t)reversal->to.nodes.count};
	struct call_node node = {.parent = group.parent,
				 .depth = reversal->to.nodes.items[group.parent].depth + 1,
				 .symbol = from[readers->next].symbol};

	for (uint32_t i = 0; i < group.count; i++) {
		struct reader reader = {readers[i].leaf, from[readers[i].next].parent};

		for (size_t side = 0; side < SIDE_COUNT; side++) {
			node.total[side] += from[reader.leaf].self[side];
			node.self[side] += reader.next ? 0 : from[reader.leaf].self[side];
		}
		if (reader.next)
			readers[rest.count++] = reader;
	}
	vec_push(&reversal->to.nodes, node);
	add_children(reversal, rest);
}

/* Most nodes are in what is left of a stack once it is alone. */
static void add_chain(struct reversal *reversal, struct reader reader, uint32_t parent)
{
	const struct call_node *from = reversal->from->nodes.items;
	const uint64_t *values = from[reader.leaf].self;
	uint32_t id = (uint32_t)reversal->to.nodes.count, end = id + from[reader.next].depth;
	uint32_t depth = reversal->to.nodes.items[parent].depth;

	vec_reserve(&reversal->to.nodes, end - id);
	for (uint32_t next = reader.next; next; next = from[next].parent, parent = id++)
		reversal->to.nodes.items[id] =
			(struct call_node){parent, end, ++depth, from[next].symbol,
					   .total = {values[AFTER], values[BEFORE]}};
	reversal->to.nodes.count = end;
	memcpy(vec_last(&reversal->to.nodes).self, values, sizeof(from->self));
}

static void add_root(struct reversal *reversal)
{
	const struct call_node *from = reversal->from->nodes.items;
	size_t most_nodes = 1;

	for (uint32_t id = 1; id < from->end; id++) {
		if (from[id].self[AFTER] || from[id].self[BEFORE]) {
			vec_push(&reversal->readers, (struct reader){id, id});
			most_nodes += from[id].depth;
		}
	}
	vec_reserve(&reversal->readers, 0);
	vec_reserve(&reversal->unsorted, reversal->readers.count);
	vec_reserve_table(&reversal->order, reversal->readers.count);
	vec_reserve_table(&reversal->to.nodes, MIN(most_nodes, MOST_NODES_RESERVED));
	vec_push(&reversal->to.nodes, *from);
	add_children(reversal, (struct group){.count = (uint32_t)reversal->readers.count});
}

struct error *call_tree_reverse(struct call_tree *tree, bool by_name_alone)
{
	SCOPED(reversal_deinit) struct reversal reversal = {tree, by_name_alone};

	add_root(&reversal);
	while (reversal.pending.count) {
		struct group group = reversal.pending.items[--reversal.pending.count];

		if (!group.count)
			reversal.to.nodes.items[group.parent].end =
				(uint32_t)reversal.to.nodes.count;
		else if (group.count == 1)
			add_chain(&reversal, reversal.readers.items[group.first], group.parent);
		else
			add_node(&reversal, group);
		if (reversal.to.nodes.count > MAX_REVERSED_NODES)
			return error_of_too_many_reversed();
	}
	vec_deinit(&tree->nodes);
	tree->nodes = reversal.to.nodes;
	reversal.to = (struct call_tree){0};
	return NULL;
}
