#include "profile/group.h"

#include "base/buffer.h"
#include "profile/copier.h"

static bool lists_key(struct span keys, struct span key)
{
	while (keys.size)
		if (span_equal(span_cut(&keys, ','), key))
			return true;
	return false;
}

/* A bare pid or tid says little, so it gets its name in front unless that is a root too. */
static struct span name_for_number(const struct profile *profile, labels_id labels,
				   struct span keys, struct span key)
{
	bool is_pid = span_equal(key, SPAN(LABEL_PID));

	if (!is_pid && !span_equal(key, SPAN(LABEL_TID)))
		return SPAN("");

	struct span name_key = is_pid ? SPAN(LABEL_PROCESS) : SPAN(LABEL_THREAD);
	return lists_key(keys, name_key) ? SPAN("")
					 : profile_label_value(profile, labels, name_key);
}

static void add_group_name(const struct profile *profile, labels_id labels, struct span keys,
			   struct span key, struct buffer *out)
{
	struct span value = profile_label_value(profile, labels, key);

	if (!value.size) {
		if (!span_equal(key, SPAN(LABEL_PROCESS)) && !span_equal(key, SPAN(LABEL_THREAD)))
			buffer_printf(out, "[no %.*s]", SPAN_ARG(key));
		return;
	}
	buffer_add(out, name_for_number(profile, labels, keys, key));
	if (out->size)
		buffer_add_char(out, '-');
	buffer_add(out, value);
	for (size_t i = 0; i < out->size; i++)
		if (out->data[i] == ' ')
			out->data[i] = '_';
}

static stack_id root_of(const struct copier *copier, labels_id labels, struct span keys)
{
	SCOPED(buffer_deinit) struct buffer name = {0};
	stack_id root = EMPTY_STACK;

	for (struct span rest = keys; rest.size; name.size = 0) {
		add_group_name(copier->from, labels, keys, span_cut(&rest, ','), &name);
		if (name.size)
			root = profile_push(
				copier->to, root,
				profile_named_frame(copier->to, buffer_span(&name), FRAME_GROUP));
	}
	return root;
}

struct rooted_sample {
	stack_id root;
	uint32_t index;
};

static int compare_roots(const void *left, const void *right)
{
	const struct rooted_sample *a = left;
	const struct rooted_sample *b = right;

	return a->root != b->root ? COMPARE(a->root, b->root) : COMPARE(a->index, b->index);
}

/* Makes the copier forget `stack` and its callers, so that it copies them anew. */
static void forget_stack(struct copier *copier, stack_id stack)
{
	for (; stack != EMPTY_STACK && copier->stacks[stack];
	     stack = copier->from->nodes.items[stack].caller)
		copier->stacks[stack] = 0;
}

struct profile *profile_grouped(const struct profile *profile, struct span keys)
{
	const struct sample *samples = profile->samples.items;
	AUTO(free) stack_id *roots = xcalloc(interner_count(&profile->label_sets), sizeof(*roots));
	SCOPED(vec_deinit) VEC(struct rooted_sample) order = {0};
	SCOPED(copier_deinit) struct copier copier;

	copier_start(&copier, profile);
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		labels_id labels = samples[i].labels;

		if (!roots[labels])
			roots[labels] = root_of(&copier, labels, keys) + 1;
		vec_push(&order, (struct rooted_sample){roots[labels] - 1, i});
	}

	/* One root at a time, so that each node is copied once for each root that it is under. */
	vec_sort(&order, compare_roots);
	size_t first = 0;
	for (size_t i = 0; i < order.count; i++) {
		const struct sample *sample = &samples[order.items[i].index];

		for (; order.items[first].root != order.items[i].root; first++)
			forget_stack(&copier, samples[order.items[first].index].stack);
		copier.stacks[EMPTY_STACK] = order.items[i].root + 1;
		copier_add(&copier, sample, copier_stack(&copier, sample->stack),
			   copier_labels(&copier, sample->labels));
	}
	return copier.to;
}

bool profile_has_label(const struct profile *profile, struct span key)
{
	vec_foreach (sample, &profile->samples)
		if (profile_label_value(profile, sample->labels, key).size)
			return true;
	return false;
}
