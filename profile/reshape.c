#include "profile/reshape.h"

#include "base/hash.h"
#include "base/quantity.h"
#include "profile/copier.h"

enum { LONGEST_CYCLE = 64 };

static void copy_sample(struct copier *copier, const struct sample *sample, stack_id copied_stack)
{
	copier_add(copier, sample, copied_stack, copier_labels(copier, sample->labels));
}

/* Group roots show spaces as `_`, so a value may be typed either way. */
static bool value_matches(struct span value, struct span wanted)
{
	if (value.size != wanted.size)
		return false;
	for (size_t i = 0; i < value.size; i++)
		if (value.data[i] != wanted.data[i] &&
		    !(value.data[i] == ' ' && wanted.data[i] == '_'))
			return false;
	return true;
}

static bool key_holds(const struct profile *profile, labels_id labels, const text_vec *conditions,
		      struct span key)
{
	struct span value = profile_label_value(profile, labels, key);

	vec_foreach (condition, conditions) {
		struct span wanted = span_of(*condition);

		if (span_equal(span_cut(&wanted, '='), key) && value_matches(value, wanted))
			return true;
	}
	return false;
}

struct profile *profile_where(const struct profile *profile, const text_vec *conditions)
{
	uint32_t set_count = interner_count(&profile->label_sets);
	AUTO(free) bool *fails = xcalloc(set_count, sizeof(bool));
	SCOPED(copier_deinit) struct copier copier;

	vec_foreach (condition, conditions) {
		struct span rest = span_of(*condition);
		struct span key = span_cut(&rest, '=');

		for (labels_id id = 0; id < set_count; id++)
			fails[id] = fails[id] || !key_holds(profile, id, conditions, key);
	}
	copier_start(&copier, profile);
	vec_foreach (sample, &profile->samples)
		if (!fails[sample->labels])
			copy_sample(&copier, sample, copier_stack(&copier, sample->stack));
	return copier.to;
}

/* For each stack, its part that ends in its outermost marked frame, or EMPTY_STACK. */
static stack_id *find_outermost(const struct profile *profile, const bool *marks)
{
	stack_id *outermost = xcalloc(profile->nodes.count, sizeof(*outermost));

	for (stack_id id = 1; id < profile->nodes.count; id++) {
		const struct stack_node *node = &profile->nodes.items[id];

		outermost[id] = outermost[node->caller];
		if (!outermost[id] && marks[node->frame])
			outermost[id] = id;
	}
	return outermost;
}

enum selection { THROUGH, AVOIDING, FROM, UP_TO };

static stack_id skip_until_marked(struct copier *copier, stack_id caller, frame_id frame)
{
	const bool *marks = copier->context;

	if (caller == EMPTY_STACK && !marks[frame])
		return caller;
	return profile_push(copier->to, caller, copier_frame(copier, frame));
}

static struct profile *select_stacks(const struct profile *profile, const bool *marks,
				     enum selection selection)
{
	AUTO(free) stack_id *outermost = find_outermost(profile, marks);
	SCOPED(copier_deinit) struct copier copier;

	copier_start(&copier, profile);
	copier.rewrite = selection == FROM ? skip_until_marked : NULL;
	copier.context = (void *)marks;
	vec_foreach (sample, &profile->samples) {
		stack_id match = outermost[sample->stack];

		if ((match == EMPTY_STACK) == (selection == AVOIDING))
			copy_sample(
				&copier, sample,
				copier_stack(&copier, selection == UP_TO ? match : sample->stack));
	}
	return copier.to;
}

struct profile *profile_through(const struct profile *profile, const bool *marks)
{
	return select_stacks(profile, marks, THROUGH);
}

struct profile *profile_avoiding(const struct profile *profile, const bool *marks)
{
	return select_stacks(profile, marks, AVOIDING);
}

struct profile *profile_from_frame(const struct profile *profile, const bool *marks)
{
	return select_stacks(profile, marks, FROM);
}

struct profile *profile_up_to_frame(const struct profile *profile, const bool *marks)
{
	return select_stacks(profile, marks, UP_TO);
}

static stack_id skip_marked(struct copier *copier, stack_id caller, frame_id frame)
{
	const bool *marks = copier->context;

	return marks[frame] ? caller
			    : profile_push(copier->to, caller, copier_frame(copier, frame));
}

struct profile *profile_without_frames(const struct profile *profile, const bool *marks)
{
	SCOPED(copier_deinit) struct copier copier;
	struct profile *result = copier_start(&copier, profile);

	copier.rewrite = skip_marked;
	copier.context = (void *)marks;
	vec_foreach (sample, &profile->samples) {
		stack_id stack = copier_stack(&copier, sample->stack);

		if (stack == EMPTY_STACK && sample->stack != EMPTY_STACK)
			stack = profile_push(
				result, stack,
				profile_named_frame(result, SPAN("[hidden]"), FRAME_NATIVE));
		copy_sample(&copier, sample, stack);
	}
	return result;
}

struct error *error_of_too_many_reversed(void)
{
	return error_new("the reversed stacks have more than %s distinct frames",
			 format_count(MAX_REVERSED_NODES).text);
}

struct error *profile_reversed(const struct profile *profile, struct profile **ret)
{
	const struct stack_node *nodes = profile->nodes.items;
	AUTO(profile_free) struct profile *result = profile_new_like(profile);
	AUTO(free) stack_id *reversed = xcalloc(profile->nodes.count, sizeof(*reversed));
	SCOPED(copier_deinit) struct copier copier;

	copier_init(&copier, profile, result);
	vec_foreach (sample, &profile->samples) {
		stack_id *stack = &reversed[sample->stack];

		if (*stack == EMPTY_STACK)
			for (stack_id id = sample->stack; id != EMPTY_STACK; id = nodes[id].caller)
				*stack = profile_push(result, *stack,
						      copier_frame(&copier, nodes[id].frame));
		if (result->nodes.count > MAX_REVERSED_NODES)
			return error_of_too_many_reversed();
		copy_sample(&copier, sample, *stack);
	}
	*ret = TAKE(result);
	return NULL;
}

struct folding {
	bool lines;
	u64_vec filters; /* by stack of the copy: a Bloom filter of its frames' identities */
};

static uint64_t identity(const struct copier *copier, frame_id id)
{
	const struct folding *folding = copier->context;
	const struct frame *frame = profile_frame(copier->to, id);

	return idmap_pair(frame->name,
			  (folding->lines ? frame->line << 1 : 0) | (frame->kind == FRAME_KERNEL));
}

/* The caller has no repeat in it, so a new one can only end at this frame. */
static stack_id push_unless_repeat(struct copier *copier, stack_id caller, frame_id frame)
{
	const struct stack_node *nodes = copier->to->nodes.items;
	frame_id copy = copier_frame(copier, frame);
	uint64_t pushed = identity(copier, copy);
	u64_vec *filters = &((struct folding *)copier->context)->filters;
	uint64_t hash = hash_u64(pushed);
	uint64_t bits = UINT64_C(1) << hash % 64 | UINT64_C(1) << hash / 64 % 64;
	size_t longest = (filters->items[caller] & bits) == bits ? LONGEST_CYCLE : 0;
	stack_id earlier = caller;

	for (size_t length = 1; length <= longest && nodes[earlier].depth >= length;
	     length++, earlier = nodes[earlier].caller) {
		if (identity(copier, nodes[earlier].frame) != pushed)
			continue;

		stack_id first = nodes[earlier].caller;
		stack_id second = caller;
		while (second != earlier && identity(copier, nodes[first].frame) ==
						    identity(copier, nodes[second].frame)) {
			first = nodes[first].caller;
			second = nodes[second].caller;
		}
		if (second == earlier)
			return earlier;
	}

	stack_id stack = profile_push(copier->to, caller, copy);
	if (stack == filters->count)
		vec_push(filters, filters->items[caller] | bits);
	return stack;
}

struct profile *profile_without_recursion(const struct profile *profile, bool lines)
{
	struct folding folding = {lines};
	SCOPED(copier_deinit) struct copier copier;

	copier_start(&copier, profile);
	copier.rewrite = push_unless_repeat;
	copier.context = &folding;
	vec_reserve(&folding.filters, profile->nodes.count);
	vec_push(&folding.filters, 0);
	copier_add_samples(&copier, 1);
	vec_deinit(&folding.filters);
	return copier.to;
}
