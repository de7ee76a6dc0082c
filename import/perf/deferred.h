/* Holds samples back until the user parts of their call chains arrive: `--call-graph fp,defer`. */
#pragma once

#include "base/idmap.h"
#include "symbolize/process/perf_record.h"

/* All zeros, but for the first two, is an empty one. */
struct perf_deferred {
	/* Gets each sample that was held, with its chain joined or, failing that, as it came. */
	void (*release)(void *context, uint32_t event, struct perf_record *sample);
	void *context;

	struct idmap threads; /* by tid: the samples that wait */
	size_t size;	      /* of all those */
};

/* False if the sample waits for nothing. */
bool perf_deferred_hold(struct perf_deferred *deferred, uint32_t event,
			const struct perf_record *sample);

/* Takes a PERF_RECORD_USER_CALLCHAIN. */
void perf_deferred_join(struct perf_deferred *deferred, const struct perf_record *record);

/* Gives up on all that still wait. */
void perf_deferred_flush(struct perf_deferred *deferred);

void perf_deferred_deinit(struct perf_deferred *deferred);
