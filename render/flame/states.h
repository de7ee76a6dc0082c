/* The state that each box of a wall-time graph is coloured by. tree.js does the same. */
#pragma once

#include "profile/tree/call_tree.h"

enum box_state { BOX_RUNNING, BOX_BLOCKED, BOX_RUNNABLE, BOX_WAKER, BOX_STATE_COUNT };

/* The state that a mark puts the boxes beyond it in; BOX_RUNNING for any other symbol. */
enum box_state state_of_symbol(const struct call_symbol *symbol);

/*
 * By node: that of the last mark on its path, or else the one that most of its time is in. A
 * waker's time counts as blocked. The caller frees it.
 */
uint8_t *states_of_nodes(const struct call_tree *tree, uint64_t ret_totals[BOX_STATE_COUNT]);
