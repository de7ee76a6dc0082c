#include "agent/push/shorten.h"

#include "profile/copier.h"
#include "profile/reshape.h"

/* Of the frames that stay, one in this many is from the root's end. */
enum { ROOT_SHARE = 5 };

static stack_id copy_without_middle(struct copier *copier, const u32_vec *frames, uint32_t depth)
{
	size_t from_root = depth / ROOT_SHARE + 1;
	size_t from_leaf = depth - from_root - 1;
	stack_id stack = EMPTY_STACK;

	for (size_t i = 0; i < frames->count; i++) {
		if (i == from_root) {
			stack = profile_push(
				copier->to, stack,
				profile_named_frame(copier->to, SPAN(ELIDED_FRAME), FRAME_NATIVE));
			i = frames->count - from_leaf;
		}
		stack = profile_push(copier->to, stack, copier_frame(copier, frames->items[i]));
	}
	return stack;
}

/* Copies the samples that fit into `fitting`, and the others into `deep`. */
static void separate(const struct profile *profile, uint32_t depth, struct profile *fitting,
		     struct profile *deep)
{
	SCOPED(copier_deinit) struct copier to_fitting;
	SCOPED(copier_deinit) struct copier to_deep;

	copier_init(&to_fitting, profile, fitting);
	copier_init(&to_deep, profile, deep);
	vec_foreach (sample, &profile->samples) {
		bool fits = profile->nodes.items[sample->stack].depth <= depth;
		struct copier *copier = fits ? &to_fitting : &to_deep;

		profile_add(copier->to, copier_stack(copier, sample->stack),
			    copier_labels(copier, sample->labels), sample->value);
	}
}

static void add_elided(struct profile *to, const struct profile *from, uint32_t depth)
{
	SCOPED(copier_deinit) struct copier copier;
	SCOPED(vec_deinit) u32_vec frames = {0};

	copier_init(&copier, from, to);
	vec_foreach (sample, &from->samples) {
		profile_stack_frames(from, sample->stack, &frames);

		stack_id stack = frames.count > depth ? copy_without_middle(&copier, &frames, depth)
						      : copier_stack(&copier, sample->stack);
		profile_add(to, stack, copier_labels(&copier, sample->labels), sample->value);
	}
}

struct profile *profile_shortened(const struct profile *profile, uint32_t depth)
{
	struct profile *shortened = profile_new_like(profile);
	AUTO(profile_free) struct profile *deep = profile_new_like(profile);

	separate(profile, depth, shortened, deep);

	AUTO(profile_free) struct profile *folded = profile_without_recursion(deep, false);
	add_elided(shortened, folded, depth);
	return shortened;
}
