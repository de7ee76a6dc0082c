#include "import/cut_stacks.h"

#include "base/log.h"

enum { LEAST_PERCENT = 2 };

/*
 * The kernel's default limit, and V8's. Each also counts with one frame more: folded files have a
 * process name at the root, and V8 logs the program counter apart from the callers.
 */
static const uint32_t usual_limits[] = {127, 128, 255, 256};

/* For each stack, the frames that its recorder saw; 0 for one that is marked as truncated. */
static uint32_t *recorded_depths(const struct profile *profile)
{
	uint32_t *depths = xcalloc(profile->nodes.count, sizeof(*depths));
	AUTO(free) bool *is_marked = xcalloc(profile->nodes.count, sizeof(*is_marked));

	for (size_t id = 1; id < profile->nodes.count; id++) {
		const struct stack_node *node = &profile->nodes.items[id];
		enum frame_kind kind = profile_frame(profile, node->frame)->kind;

		is_marked[id] = is_marked[node->caller] || kind == FRAME_TRUNCATED;
		if (!is_marked[id])
			depths[id] = depths[node->caller] + (kind != FRAME_INLINED);
	}
	return depths;
}

void cut_stacks_warn(const struct profile *profile, const char *name)
{
	AUTO(free) uint32_t *depths = recorded_depths(profile);

	for (size_t i = 0; i < ARRAY_SIZE(usual_limits); i++) {
		uint64_t at_limit = 0;
		uint64_t deeper = 0;

		vec_foreach (sample, &profile->samples) {
			if (depths[sample->stack] == usual_limits[i])
				at_limit += sample->value;
			else if (depths[sample->stack] > usual_limits[i])
				deeper += sample->value;
		}
		if (at_limit <= deeper)
			continue;

		double percent = 100 * (double)at_limit / (double)profile->total;
		if (percent < LEAST_PERCENT)
			continue;
		log_warning("%s: %.0f%% of the stacks stop at exactly %u frames, so the recorder "
			    "probably cut off their roots; --root-at REGEX merges them from the "
			    "middle out",
			    name, percent, usual_limits[i]);
		return;
	}
}
