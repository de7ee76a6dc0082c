/* A tree's symbols in the order of their names, which puts those with the same start together. */
#pragma once

#include "profile/call_tree.h"

struct symbol_order {
	struct sorted_symbol {
		uint64_t key; /* eight bytes of the name, while sorting */
		uint32_t symbol;
	} * sorted;
	uint32_t *ranks; /* by symbol: its place in `sorted` */
	size_t count;
};

void symbol_order_init(struct symbol_order *order, const struct call_tree *tree);
void symbol_order_deinit(struct symbol_order *order);
