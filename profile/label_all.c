#include "profile/label_all.h"

#include "profile/copier.h"

struct profile *profile_label_all(const struct profile *profile, struct span key, struct span value)
{
	struct profile *labelled = profile_new_like(profile);
	SCOPED(copier_deinit) struct copier copier;
	SCOPED(idmap_deinit) struct idmap relabelled = {0}; /* the new set's id plus one */

	copier_init(&copier, profile, labelled);
	vec_foreach (sample, &profile->samples) {
		uint64_t *labels = idmap_slot(&relabelled, sample->labels);

		if (!*labels)
			*labels = 1 + profile_with_label(labelled,
							 copier_labels(&copier, sample->labels),
							 key, value);
		profile_add(labelled, copier_stack(&copier, sample->stack),
			    (labels_id)(*labels - 1), sample->value);
	}
	return labelled;
}
