#include "agent/gather/perf_labels.h"

#include "base/quantity.h"
#include "profile/copier.h"

/* 0 when there is none. */
static uint64_t number_of(const struct profile *profile, labels_id labels, struct span key)
{
	uint64_t number;

	return parse_decimal(profile_label_value(profile, labels, key), &number) ? number : 0;
}

/* perf's timer also fires on a CPU that has nothing to do. */
static bool is_idle(const struct profile *profile, labels_id labels)
{
	return profile_cpu_ns_per_value(profile) &&
	       span_equal(profile_label_value(profile, labels, SPAN(LABEL_PID)), SPAN("0"));
}

/* Maps a pid to the labels of its main thread. */
static void find_main_threads(const struct profile *profile, struct idmap *ret)
{
	for (labels_id labels = 0; labels < interner_count(&profile->label_sets); labels++) {
		uint64_t pid = number_of(profile, labels, SPAN(LABEL_PID));

		if (pid && pid == number_of(profile, labels, SPAN(LABEL_TID)))
			*idmap_slot(ret, pid) = labels;
	}
}

struct profile *perf_labels_add_processes(const struct profile *profile, const char *wanted)
{
	struct profile *copy = profile_new_like(profile);
	SCOPED(idmap_deinit) struct idmap main_threads = {0};
	SCOPED(copier_deinit) struct copier copier;

	find_main_threads(profile, &main_threads);
	copy->group_by = profile_intern(copy, SPAN(LABEL_PROCESS));
	copier_init(&copier, profile, copy);
	vec_foreach (sample, &profile->samples) {
		if (is_idle(profile, sample->labels))
			continue;

		const uint64_t *main_thread = idmap_find(
			&main_threads, number_of(profile, sample->labels, SPAN(LABEL_PID)));
		labels_id named = main_thread ? (labels_id)*main_thread : sample->labels;
		struct span process =
			wanted && !main_thread
				? span_of(wanted)
				: profile_label_value(profile, named, SPAN(LABEL_THREAD));
		labels_id labels = profile_with_label(copy, copier_labels(&copier, sample->labels),
						      SPAN(LABEL_PROCESS), process);

		copier_add(&copier, sample, copier_stack(&copier, sample->stack), labels);
	}
	return copy;
}
