#include "profile/relabel.h"

void profile_set_label(struct profile *profile, struct span key, struct span value)
{
	AUTO(free) struct sample *old = profile->samples.items;
	size_t count = profile->samples.count;
	/* By old id: the new one plus one, or 0. */
	AUTO(free)
	labels_id *changed = xcalloc(interner_count(&profile->label_sets), sizeof(*changed));
	AUTO(free) uint32_t *moved = xcalloc(count, sizeof(*moved));

	memset(&profile->samples, 0, sizeof(profile->samples));
	idmap_deinit(&profile->sample_index);
	memset(profile->first_samples.items, 0, profile->first_samples.count * sizeof(uint32_t));
	profile->total = 0;
	for (size_t i = 0; i < count; i++) {
		labels_id *labels = &changed[old[i].labels];

		if (!*labels)
			*labels = profile_with_label(profile, old[i].labels, key, value) + 1;
		moved[i] = profile_add(profile, old[i].stack, *labels - 1, old[i].value);
	}
	vec_foreach (time, &profile->times)
		time->sample = moved[time->sample];
}
