/*
 * The stacks of a profile, or of two that are compared, merged by the names that a view shows and
 * laid out in drawing order. All renderers but pprof's work from this.
 */
#pragma once

#include "profile/profile.h"

/* A single profile is AFTER. */
enum side { AFTER, BEFORE, SIDE_COUNT };

/* A name together with a kind of code. The spans last as long as the tree and its profiles. */
struct call_symbol {
	struct span name;
	uint32_t name_id; /* shared by symbols that differ only in kind */
	enum frame_kind kind;

	/* Of the heaviest frame with this name and kind. */
	struct span module, file;
	uint32_t line;
};

struct call_node {
	uint32_t parent;
	uint32_t end; /* its descendants are the nodes after it, up to this one */
	uint32_t depth;
	uint32_t symbol;
	uint64_t self[SIDE_COUNT], total[SIDE_COUNT];
};

struct call_tree {
	/* Depth first, siblings by name. Node 0 is the root of all, and has no symbol. */
	VEC(struct call_node) nodes;
	VEC(struct call_symbol) symbols;
	struct interner names;
	u32_vec sample_nodes; /* by sample of AFTER, if asked for: where its stack ends */
};

struct call_tree_options {
	bool lines;
	bool by_name_alone;    /* frames that differ in their annotation are one node */
	bool merges_tiers;     /* interpreted, compiled and inlined, a function is one symbol */
	bool folded_names;     /* `;` becomes `:`, and a line break a space */
	bool may_borrow_names; /* quicker, but then the names do not outlast the profile */
	bool lists_samples;
};

/*
 * The kind of a function that ran as both kinds. It is inlined or interpreted only if it always is:
 * one that is interpreted here and inlined there has been through the JIT compiler.
 */
enum frame_kind frame_kind_of_both(enum frame_kind a, enum frame_kind b);

/* `before` may be NULL. Samples with an empty stack go under "[unknown]". */
void call_tree_init(struct call_tree *tree, const struct profile *after,
		    const struct profile *before, struct call_tree_options options);
void call_tree_deinit(struct call_tree *tree);

static inline const struct call_symbol *call_tree_symbol(const struct call_tree *tree,
							 uint32_t node)
{
	return &tree->symbols.items[tree->nodes.items[node].symbol];
}
