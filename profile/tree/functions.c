#include "profile/tree/functions.h"

#include <sys/param.h>

static void list_functions(struct function_table *table, bool by_name_alone, bool keeps_roots_apart)
{
	enum { USER, KERNEL, ROOT, CLASSES };
	size_t name_count = 1;

	vec_foreach (symbol, &table->tree.symbols)
		name_count = MAX(name_count, (size_t)symbol->name_id + 1);

	AUTO(free) uint32_t *numbers = xcalloc(name_count, CLASSES * sizeof(*numbers));
	vec_reserve_table(&table->functions, table->tree.symbols.count);
	vec_reserve(&table->of_symbol, table->tree.symbols.count);
	vec_foreach (symbol, &table->tree.symbols) {
		bool is_kernel = symbol->kind == FRAME_KERNEL && !by_name_alone;
		bool is_root = symbol->kind == FRAME_GROUP && keeps_roots_apart;
		uint32_t *number =
			&numbers[CLASSES * (size_t)symbol->name_id + (is_root	  ? ROOT
								      : is_kernel ? KERNEL
										  : USER)];

		if (!*number) {
			vec_push(&table->functions, (struct function){symbol->name, symbol->kind});
			*number = (uint32_t)table->functions.count;
		}

		struct function *function = &table->functions.items[*number - 1];
		function->kind = frame_kind_of_both(function->kind, symbol->kind);
		vec_push(&table->of_symbol, *number - 1);
	}
}

static uint32_t function_of(const struct function_table *table, uint32_t node)
{
	return table->of_symbol.items[table->tree.nodes.items[node].symbol];
}

static void add_up(struct function_table *table)
{
	/* By function: the nodes before this one are in a subtree that its total has already. */
	AUTO(free) uint32_t *counted_to = xcalloc(table->functions.count + 1, sizeof(*counted_to));
	for (uint32_t id = 1; id < table->tree.nodes.count; id++) {
		const struct call_node *node = &table->tree.nodes.items[id];
		uint32_t number = function_of(table, id);
		struct function *function = &table->functions.items[number];
		bool is_outermost = id >= counted_to[number];

		for (size_t side = 0; side < SIDE_COUNT; side++) {
			function->self[side] += node->self[side];
			function->total[side] += is_outermost ? node->total[side] : 0;
		}
		if (is_outermost)
			counted_to[number] = node->end;
	}
}

void function_table_init(struct function_table *table, const struct profile *after,
			 const struct profile *before, bool lines)
{
	function_table_init_with(table, after, before, (struct call_tree_options){.lines = lines});
}

void function_table_init_with(struct function_table *table, const struct profile *after,
			      const struct profile *before, struct call_tree_options options)
{
	*table = (struct function_table){0};
	call_tree_init(&table->tree, after, before, options);
	list_functions(table, before != NULL, options.merges_tiers);
	add_up(table);
}

void function_table_init_borrowing(struct function_table *table, const struct call_tree *tree)
{
	*table = (struct function_table){*tree, .borrows_tree = true};
	list_functions(table, false, true);
	add_up(table);
}

void function_table_deinit(struct function_table *table)
{
	if (!table->borrows_tree)
		call_tree_deinit(&table->tree);
	vec_deinit(&table->functions);
	vec_deinit(&table->of_symbol);
}

void function_table_calls(const struct function_table *table, const bool *kept, call_vec *ret)
{
	const struct call_node *nodes = table->tree.nodes.items;
	AUTO(free) uint32_t *nearest_kept = xcalloc(table->tree.nodes.count, sizeof(*nearest_kept));
	SCOPED(idmap_deinit) struct idmap numbers = {0};
	SCOPED(idmap_deinit) struct idmap counted_to = {0};

	for (uint32_t id = 1; id < table->tree.nodes.count; id++) {
		uint32_t caller_node = nearest_kept[nodes[id].parent];
		uint32_t callee = function_of(table, id);

		nearest_kept[id] = kept[callee] ? id : caller_node;
		if (!kept[callee] || !caller_node)
			continue;

		uint32_t caller = function_of(table, caller_node);
		uint64_t *number = idmap_slot(&numbers, idmap_pair(caller, callee));
		if (!*number) {
			vec_push(ret, (struct call){caller, callee});
			*number = ret->count;
		}

		struct call *call = &ret->items[*number - 1];
		uint64_t *end = idmap_slot(&counted_to, *number);
		call->is_direct |= caller_node == nodes[id].parent;
		if (id >= *end) {
			call->value += nodes[id].total[AFTER];
			*end = nodes[id].end;
		}
	}
}
