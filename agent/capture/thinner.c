#include "agent/capture/thinner.h"

#include <sys/param.h>

#include "symbolize/budget.h"

/* Naming a draft and writing the result take about twice its size again. */
enum { PARTS = 16, FREE_PARTS = 4, MOST_DOUBLINGS = 20 };

static uint64_t grain_at(const struct thinner *thinner, size_t draft_bytes)
{
	uint64_t parts = draft_bytes / (budget_bytes(BUDGET_STACKS) / PARTS);
	uint64_t mean = MIN(thinner->sum / thinner->count, UINT32_MAX);

	return parts < FREE_PARTS ? 0 : mean << MIN(parts - FREE_PARTS + 1, MOST_DOUBLINGS);
}

uint64_t thinner_admit(struct thinner *thinner, struct profile *profile, size_t draft_bytes,
		       labels_id labels, uint64_t value)
{
	thinner->count++;
	thinner->sum += value;
	while (thinner->sets.count <= labels)
		vec_push(&thinner->sets, (struct thinned_labels){0});

	struct thinned_labels *set = &thinner->sets.items[labels];
	uint64_t grain = grain_at(thinner, draft_bytes);
	if (value >= grain || !set->has_stack)
		return value;
	if (!profile->resolution.grain)
		budget_bind(BUDGET_STACKS);
	profile->resolution.grain = MAX(profile->resolution.grain, grain);

	set->owed += value;
	if (set->owed < grain)
		return 0;
	set->owed -= grain;
	return grain;
}

void thinner_note_kept(struct thinner *thinner, labels_id labels, stack_id stack)
{
	thinner->sets.items[labels].stack = stack;
	thinner->sets.items[labels].has_stack = true;
}

void thinner_settle(struct thinner *thinner, struct profile *profile)
{
	for (labels_id labels = 0; labels < thinner->sets.count; labels++)
		profile_add(profile, thinner->sets.items[labels].stack, labels,
			    thinner->sets.items[labels].owed);
	vec_deinit(&thinner->sets);
	*thinner = (struct thinner){0};
}
