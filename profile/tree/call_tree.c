#include "profile/tree/call_tree.h"

#include "profile/frame_name.h"

/* A node's first children are found by walking their list, which is quicker than hashing. */
enum { LISTED_CHILDREN = 6 };

/* A node before the nodes are put in order. */
struct draft_node {
	union {
		uint32_t symbol;
		uint32_t node; /* once it has its place */
	};
	uint32_t first_child, next_sibling; /* 0 for none */
};

/* What is known of a symbol only while the tree is built. */
struct symbol_facts {
	uint32_t next_of_name; /* plus one; 0 for none */
	uint64_t place_weight; /* of the frame that gave its module, file and line */
};

struct builder {
	struct call_tree *tree;
	struct call_tree_options options;
	bool borrows_names; /* name ids are the string ids of the only profile */
	VEC(struct draft_node) drafts;
	u32_vec ends[SIDE_COUNT]; /* by sample: the draft that its stack ends in */
	struct idmap
		later_children; /* by parent and match key, for those past the LISTED_CHILDREN */
	u32_vec first_of_name;	/* by name id: a symbol plus one */
	VEC(struct symbol_facts) facts;
	struct buffer name;
};

static void builder_deinit(struct builder *builder)
{
	vec_deinit(&builder->drafts);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		vec_deinit(&builder->ends[side]);
	idmap_deinit(&builder->later_children);
	vec_deinit(&builder->first_of_name);
	vec_deinit(&builder->facts);
	buffer_deinit(&builder->name);
}

static uint32_t intern_name(struct builder *builder, const struct profile *profile,
			    const struct frame *frame)
{
	struct buffer *name = &builder->name;
	string_id shown = frame->name;

	if (builder->borrows_names) {
		if (!shown)
			interner_find(&profile->strings, SPAN(UNKNOWN_NAME), &shown);
		return shown;
	}
	name->size = 0;
	frame_add_name(profile, frame, builder->options.lines, name);
	for (size_t i = 0; builder->options.folded_names && i < name->size; i++) {
		if (name->data[i] == ';')
			name->data[i] = ':';
		else if (name->data[i] == '\n' || name->data[i] == '\r')
			name->data[i] = ' ';
	}
	return interner_add(&builder->tree->names, buffer_span(name));
}

static struct span name_of_id(const struct builder *builder, const struct profile *profile,
			      uint32_t id)
{
	if (!builder->borrows_names)
		return interner_get(&builder->tree->names, id);
	return id ? profile_string(profile, id) : SPAN(UNKNOWN_NAME);
}

enum frame_kind frame_kind_of_both(enum frame_kind a, enum frame_kind b)
{
	if (a == FRAME_INLINED)
		return b == FRAME_INTERPRETED ? FRAME_JIT : b;
	if (a == FRAME_INTERPRETED && b == FRAME_INLINED)
		return FRAME_JIT;
	return b == FRAME_JIT && a != FRAME_KERNEL ? FRAME_JIT : a;
}

/* For frames of one name. */
static bool share_a_symbol(const struct builder *builder, enum frame_kind a, enum frame_kind b)
{
	if (!builder->options.merges_tiers)
		return span_equal(frame_annotation(a), frame_annotation(b));
	return (a == FRAME_KERNEL) == (b == FRAME_KERNEL) &&
	       (a == FRAME_GROUP) == (b == FRAME_GROUP) && (a == FRAME_MARK) == (b == FRAME_MARK);
}

static uint32_t intern_symbol(struct builder *builder, const struct profile *profile,
			      const struct frame *frame, uint64_t weight)
{
	struct call_tree *tree = builder->tree;
	uint32_t name_id = intern_name(builder, profile, frame);

	while (builder->first_of_name.count <= name_id)
		vec_push(&builder->first_of_name, 0);

	uint32_t *first = &builder->first_of_name.items[name_id];
	uint32_t found = *first;

	while (found && !share_a_symbol(builder, tree->symbols.items[found - 1].kind, frame->kind))
		found = builder->facts.items[found - 1].next_of_name;
	if (!found) {
		vec_push(&tree->symbols,
			 (struct call_symbol){name_of_id(builder, profile, name_id), name_id,
					      frame->kind, SPAN(""), SPAN("")});
		vec_push(&builder->facts, (struct symbol_facts){.next_of_name = *first});
		found = *first = (uint32_t)tree->symbols.count;
	}

	struct call_symbol *symbol = &tree->symbols.items[found - 1];
	struct symbol_facts *facts = &builder->facts.items[found - 1];
	symbol->kind = frame_kind_of_both(symbol->kind, frame->kind);
	if (weight > facts->place_weight && (frame->module || frame->file)) {
		facts->place_weight = weight;
		symbol->module = profile_string(profile, frame->module);
		symbol->file = profile_string(profile, frame->file);
		symbol->line = frame->line;
	}
	return found - 1;
}

static uint32_t match_key(const struct builder *builder, uint32_t symbol)
{
	return builder->options.by_name_alone ? builder->tree->symbols.items[symbol].name_id
					      : symbol;
}

static uint32_t child_of(struct builder *builder, uint32_t parent, uint32_t symbol)
{
	struct draft_node *drafts = builder->drafts.items;
	uint32_t *link = &drafts[parent].first_child;
	uint32_t key = match_key(builder, symbol);
	uint32_t id = (uint32_t)builder->drafts.count;
	size_t listed = 0;

	for (; *link && listed < LISTED_CHILDREN; link = &drafts[*link].next_sibling, listed++)
		if (match_key(builder, drafts[*link].symbol) == key)
			return *link;
	if (listed == LISTED_CHILDREN) {
		uint64_t *known = idmap_slot(&builder->later_children, idmap_pair(parent, key));

		if (*known)
			return (uint32_t)*known;
		*known = id;
	}

	struct draft_node child = {.symbol = symbol, .next_sibling = *link};
	*link = id;
	vec_push(&builder->drafts, child);
	return id;
}

static void add_side(struct builder *builder, const struct profile *profile, enum side side)
{
	const struct stack_node *nodes = profile->nodes.items;
	size_t count = profile->nodes.count;
	uint32_t frame_count = profile_frame_count(profile);
	AUTO(free) uint64_t *totals = xcalloc_table(count, sizeof(*totals));
	AUTO(free) uint64_t *weights = xcalloc_table(frame_count, sizeof(*weights));
	AUTO(free) uint32_t *symbols = xcalloc(frame_count, sizeof(*symbols));
	AUTO(free) uint32_t *drafts = xcalloc(count, sizeof(*drafts));

	vec_foreach (sample, &profile->samples)
		totals[sample->stack] += sample->value;

	uint64_t stackless = totals[EMPTY_STACK];
	for (size_t id = count - 1; id > 0; id--) {
		uint64_t *weight = &weights[nodes[id].frame];

		totals[nodes[id].caller] += totals[id];
		if (__builtin_add_overflow(*weight, totals[id], weight))
			*weight = UINT64_MAX;
	}
	vec_reserve_table(&builder->tree->symbols, frame_count);
	vec_reserve_table(&builder->facts, frame_count);
	for (frame_id id = 0; id < frame_count; id++)
		if (weights[id])
			symbols[id] = intern_symbol(builder, profile, profile_frame(profile, id),
						    weights[id]);
	for (size_t id = 1; id < count; id++)
		if (totals[id])
			drafts[id] = child_of(builder, drafts[nodes[id].caller],
					      symbols[nodes[id].frame]);
	if (stackless)
		drafts[EMPTY_STACK] = child_of(
			builder, 0, intern_symbol(builder, profile, &(struct frame){0}, 0));
	vec_reserve(&builder->ends[side], profile->samples.count);
	vec_foreach (sample, &profile->samples)
		vec_push(&builder->ends[side], drafts[sample->stack]);
}

struct pending_node {
	const struct call_symbol *symbol;
	uint32_t draft, parent;
};

static int compare_last_first(const void *left, const void *right)
{
	const struct call_symbol *a = ((const struct pending_node *)left)->symbol;
	const struct call_symbol *b = ((const struct pending_node *)right)->symbol;
	int order = span_compare(b->name, a->name);

	return order ? order : COMPARE(b->kind, a->kind);
}

static void put_in_order(const struct builder *builder)
{
	struct call_tree *tree = builder->tree;
	struct draft_node *drafts = builder->drafts.items;
	SCOPED(vec_deinit) VEC(struct pending_node) pending = {0};

	vec_reserve_table(&tree->nodes, builder->drafts.count);
	vec_push(&pending, (struct pending_node){0});
	while (pending.count) {
		struct pending_node next = pending.items[--pending.count];
		struct draft_node *draft = &drafts[next.draft];
		uint32_t id = (uint32_t)tree->nodes.count++;
		size_t first = pending.count;

		tree->nodes.items[id] = (struct call_node){
			.parent = next.parent,
			.end = id + 1,
			.depth = id ? tree->nodes.items[next.parent].depth + 1 : 0,
			.symbol = draft->symbol,
		};
		draft->node = id;
		for (uint32_t child = draft->first_child; child; child = drafts[child].next_sibling)
			vec_push(&pending,
				 (struct pending_node){&tree->symbols.items[drafts[child].symbol],
						       child, id});
		if (pending.count - first > 1)
			qsort(pending.items + first, pending.count - first, sizeof(*pending.items),
			      compare_last_first);
	}
}

static void add_values(const struct builder *builder, const struct profile *profile, enum side side)
{
	struct call_tree *tree = builder->tree;

	for (size_t i = 0; i < builder->ends[side].count; i++) {
		uint32_t id = builder->drafts.items[builder->ends[side].items[i]].node;

		tree->nodes.items[id].self[side] += profile->samples.items[i].value;
		tree->nodes.items[id].total[side] += profile->samples.items[i].value;
		if (builder->options.lists_samples && side == AFTER)
			vec_push(&tree->sample_nodes, id);
	}
}

static void add_up(struct call_tree *tree)
{
	for (size_t id = tree->nodes.count - 1; id > 0; id--) {
		const struct call_node *node = &tree->nodes.items[id];
		struct call_node *parent = &tree->nodes.items[node->parent];

		parent->total[AFTER] += node->total[AFTER];
		parent->total[BEFORE] += node->total[BEFORE];
		if (node->end > parent->end)
			parent->end = node->end;
	}
}

void call_tree_init(struct call_tree *tree, const struct profile *after,
		    const struct profile *before, struct call_tree_options options)
{
	SCOPED(builder_deinit)
	struct builder builder = {tree, options,
				  options.may_borrow_names && !before && !options.lines &&
					  !options.folded_names};

	*tree = (struct call_tree){0};
	vec_reserve_table(&builder.drafts, after->nodes.count);
	vec_push(&builder.drafts, (struct draft_node){0});
	add_side(&builder, after, AFTER);
	if (before)
		add_side(&builder, before, BEFORE);
	idmap_deinit(&builder.later_children);
	put_in_order(&builder);
	add_values(&builder, after, AFTER);
	if (before)
		add_values(&builder, before, BEFORE);
	add_up(tree);
}

void call_tree_deinit(struct call_tree *tree)
{
	vec_deinit(&tree->nodes);
	vec_deinit(&tree->symbols);
	vec_deinit(&tree->sample_nodes);
	interner_deinit(&tree->names);
}
