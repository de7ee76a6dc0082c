#include "render/flame/states.h"

#include "profile/waits.h"

enum box_state state_of_symbol(const struct call_symbol *symbol)
{
	static const char *const marks[] = {[BOX_BLOCKED] = MARK_BLOCKED,
					    [BOX_RUNNABLE] = MARK_RUNNABLE,
					    [BOX_WAKER] = MARK_WOKEN_BY};

	for (enum box_state state = BOX_BLOCKED; state < BOX_STATE_COUNT; state++)
		if (symbol->kind == FRAME_MARK && span_equal(symbol->name, span_of(marks[state])))
			return state;
	return BOX_RUNNING;
}

uint8_t *states_of_nodes(const struct call_tree *tree, uint64_t ret_totals[BOX_STATE_COUNT])
{
	const struct call_node *nodes = tree->nodes.items;
	uint8_t *states = xcalloc(tree->nodes.count, sizeof(*states));
	AUTO(free) uint64_t *totals = xcalloc(tree->nodes.count, BOX_STATE_COUNT * sizeof(*totals));

	for (uint32_t id = 1; id < tree->nodes.count; id++)
		states[id] = (uint8_t)(state_of_symbol(call_tree_symbol(tree, id))
					       ?: states[nodes[id].parent]);
	for (size_t id = tree->nodes.count - 1; id > 0; id--) {
		uint64_t *own = &totals[id * BOX_STATE_COUNT];
		uint8_t most = BOX_RUNNING;

		own[states[id] == BOX_WAKER ? BOX_BLOCKED : states[id]] += nodes[id].self[AFTER];
		for (enum box_state state = 0; state < BOX_WAKER; state++) {
			totals[(size_t)nodes[id].parent * BOX_STATE_COUNT + state] += own[state];
			most = own[state] > own[most] ? (uint8_t)state : most;
		}
		states[id] = states[id] ?: most;
	}
	memcpy(ret_totals, totals, BOX_STATE_COUNT * sizeof(*totals));
	return states;
}
