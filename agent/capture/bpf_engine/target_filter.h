/*
 * Whose side-band records matter. Every process's come through the same rings, and a bystander's
 * files are not ours to open.
 */
#pragma once

#include "agent/capture/bpf_engine/sampler.h"

/* Set the first two, and leave the rest zeros. It belongs to the drain's thread. */
struct target_filter {
	const struct engine_setup *setup;
	const struct sampler *sampler;
	struct cgroups *cgroups;
	struct idmap verdicts; /* by pid, for a name or a cgroup */
	struct idmap known_cgroups;
	uint32_t last_pid;
	uint32_t last_state; /* its value in the map of targets, or 0 */
};

enum relevance {
	RECORD_IS_IGNORED,
	RECORD_IS_WANTED,
	RECORD_IS_SKIPPED, /* a mapping of a process that is no target now, but may become one */
};

enum relevance target_filter_judge(struct target_filter *filter, const struct perf_record *record);

/* Forgets its verdicts, since processes move between cgroups unannounced. */
void target_filter_reset(struct target_filter *filter);

void target_filter_deinit(struct target_filter *filter);
