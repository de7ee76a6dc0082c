/* Takes one host from its visit to its pack, and adds its profile to those of the others. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "agent/gather/report.h"
#include "agent/gather/visit.h"
#include "profile/profile.h"

struct collector {
	const struct visit_plan *plan;
	const char *folder;
	sem_t free_cpus; /* replies wait on disk, so that only a few are in memory at once */

	pthread_mutex_t lock;
	struct profile *merged; /* NULL at first */
	size_t merged_count;
};

void collector_init(struct collector *collector, const struct visit_plan *plan, const char *folder);

/* Fills in `result`, whose host is set. Several threads may call this at once. */
void collector_collect(struct collector *collector, struct host_result *result,
		       _Atomic uint64_t *sampling_since_ns);

void collector_deinit(struct collector *collector);
