/* Time by function, whatever the path to it. A sample counts once, however often it recurses. */
#pragma once

#include "profile/tree/call_tree.h"

struct function {
	struct span name;
	enum frame_kind kind; /* of all its frames, by frame_kind_of_both() */
	uint64_t self[SIDE_COUNT], total[SIDE_COUNT];
};

struct function_table {
	struct call_tree tree;
	VEC(struct function) functions;
	u32_vec of_symbol;
	bool borrows_tree;
};

/*
 * A function is a name. The kernel's is another than userspace's, except in a diff, whose sides
 * may not both tell. `before` may be NULL. The functions outlast the profiles.
 */
void function_table_init(struct function_table *table, const struct profile *after,
			 const struct profile *before, bool lines);

/* The same, of a tree with these options. If it merges tiers, a root is no function of its name. */
void function_table_init_with(struct function_table *table, const struct profile *after,
			      const struct profile *before, struct call_tree_options options);

/* The same, of a tree of one profile that merges tiers. The tree must outlast the table. */
void function_table_init_borrowing(struct function_table *table, const struct call_tree *tree);
void function_table_deinit(struct function_table *table);

struct call {
	uint32_t caller, callee; /* functions */
	uint64_t value;
	bool is_direct; /* at least once, with no function in between */
};

typedef VEC(struct call) call_vec;

/* Appends the calls among the functions that are `kept`, passing over the others. */
void function_table_calls(const struct function_table *table, const bool *kept, call_vec *ret);
