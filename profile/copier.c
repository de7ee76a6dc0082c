#include "profile/copier.h"

void copier_init(struct copier *copier, const struct profile *from, struct profile *to)
{
	*copier = (struct copier){
		.from = from,
		.to = to,
		.strings = xcalloc(interner_count(&from->strings), sizeof(uint32_t)),
		.frames = xcalloc(profile_frame_count(from), sizeof(uint32_t)),
		.stacks = xcalloc(from->nodes.count, sizeof(uint32_t)),
		.label_sets = xcalloc(interner_count(&from->label_sets), sizeof(uint32_t)),
	};
	copier->stacks[EMPTY_STACK] = EMPTY_STACK + 1;
}

struct profile *copier_start(struct copier *copier, const struct profile *from)
{
	bool borrows = from->lent_strings > 0;

	copier_init(copier, from, borrows ? profile_new_borrowing(from) : profile_new_like(from));
	for (string_id id = 0; borrows && id < interner_count(&from->strings); id++)
		copier->strings[id] = id + 1;
	for (frame_id id = 0; borrows && id < profile_frame_count(from); id++)
		copier->frames[id] = id + 1;
	return copier->to;
}

void copier_deinit(struct copier *copier)
{
	free(copier->strings);
	free(copier->frames);
	free(copier->stacks);
	free(copier->label_sets);
	vec_deinit(&copier->pending);
	time_index_deinit(&copier->times);
}

string_id copier_string(struct copier *copier, string_id id)
{
	if (!copier->strings[id])
		copier->strings[id] =
			profile_intern(copier->to, profile_string(copier->from, id)) + 1;
	return copier->strings[id] - 1;
}

frame_id copier_changed_frame(struct copier *copier, frame_id id, struct frame frame)
{
	if (!copier->frames[id]) {
		frame.name = copier_string(copier, frame.name);
		frame.module = copier_string(copier, frame.module);
		frame.build_id = copier_string(copier, frame.build_id);
		frame.file = copier_string(copier, frame.file);
		frame.segment = copier_string(copier, frame.segment);
		copier->frames[id] = profile_intern_frame(copier->to, frame) + 1;
	}
	return copier->frames[id] - 1;
}

frame_id copier_frame(struct copier *copier, frame_id id)
{
	return copier->frames[id]
		       ? copier->frames[id] - 1
		       : copier_changed_frame(copier, id, *profile_frame(copier->from, id));
}

stack_id copier_stack(struct copier *copier, stack_id id)
{
	const struct stack_node *nodes = copier->from->nodes.items;

	for (; !copier->stacks[id]; id = nodes[id].caller)
		vec_push(&copier->pending, id);

	stack_id copy = copier->stacks[id] - 1;
	while (copier->pending.count) {
		id = copier->pending.items[--copier->pending.count];
		if (copier->rewrite)
			copy = copier->rewrite(copier, copy, nodes[id].frame);
		else
			copy = profile_push(copier->to, copy,
					    copier_frame(copier, nodes[id].frame));
		copier->stacks[id] = copy + 1;
	}
	return copy;
}

labels_id copier_labels(struct copier *copier, labels_id id)
{
	if (!copier->label_sets[id]) {
		struct label_set set = profile_labels(copier->from, id);
		AUTO(free) struct label *labels = xcalloc(set.count, sizeof(*labels));

		for (size_t i = 0; i < set.count; i++) {
			labels[i].key = copier_string(copier, set.items[i].key);
			labels[i].value = copier_string(copier, set.items[i].value);
		}
		copier->label_sets[id] = profile_intern_labels(copier->to, labels, set.count) + 1;
	}
	return copier->label_sets[id] - 1;
}

static void add_scaled(struct copier *copier, const struct sample *sample, stack_id stack,
		       labels_id labels, uint64_t factor)
{
	const struct profile *from = copier->from;
	uint32_t copy = profile_add(copier->to, stack, labels, sample->value * factor);

	if (!from->times.count || copier->drops_times)
		return;
	if (!copier->times.firsts)
		time_index_init(&copier->times, from);

	const uint32_t *first = &copier->times.firsts[sample - from->samples.items];
	for (uint32_t i = first[0]; i < first[1]; i++) {
		const struct sample_time *time = &from->times.items[copier->times.order[i]];

		profile_add_time(copier->to, copy, time->ms + copier->delay_ms, time->more_ms,
				 time->value * factor);
	}
}

void copier_add(struct copier *copier, const struct sample *sample, stack_id stack,
		labels_id labels)
{
	add_scaled(copier, sample, stack, labels, 1);
}

void copier_add_samples(struct copier *copier, uint64_t factor)
{
	copier->to->overflowed |= copier->from->overflowed;
	vec_foreach (sample, &copier->from->samples) {
		stack_id stack = copier_stack(copier, sample->stack);
		uint64_t value;

		if (__builtin_mul_overflow(sample->value, factor, &value))
			copier->to->overflowed = true;
		else
			add_scaled(copier, sample, stack, copier_labels(copier, sample->labels),
				   factor);
	}
}
