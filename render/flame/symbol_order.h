/* A tree's symbols in the order of their names, which puts those with the same start together. */
#pragma once

#include <pthread.h>

#include "profile/tree/call_tree.h"

struct symbol_order {
	struct sorted_symbol {
		uint64_t key; /* eight bytes of the name, while sorting */
		uint32_t symbol;
	} * sorted;
	uint32_t *ranks; /* by symbol: its place in `sorted` */
	size_t count;

	const struct call_symbol *symbols;
	pthread_t thread;
	bool has_thread;
};

/* A long sort goes on in the background, so `order` must stay where it is. */
void symbol_order_start(struct symbol_order *order, const struct call_tree *tree);

/* Comes before any use. */
void symbol_order_wait(struct symbol_order *order);

void symbol_order_deinit(struct symbol_order *order);
