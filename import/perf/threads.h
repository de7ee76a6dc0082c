/* The names that a recording's threads have at each moment, and the labels that follow from them.
 */
#pragma once

#include "profile/profile.h"
#include "symbolize/process/perf_record.h"

struct perf_thread {
	string_id name; /* 0 until a record gives one */

	/* Its labels, and what they were made from. */
	labels_id labels;
	uint32_t pid;
	string_id process_name;
};

/* All zeros, but for the profile, is an empty one. */
struct perf_threads {
	struct profile *profile;
	VEC(struct perf_thread) all;
	struct idmap numbers; /* by tid: the number plus one */
};

/* Takes COMM and FORK records in order of time, and ignores the rest. */
void perf_threads_apply(struct perf_threads *threads, const struct perf_record *record);

labels_id perf_threads_labels(struct perf_threads *threads, uint32_t pid, uint32_t tid);

void perf_threads_deinit(struct perf_threads *threads);
