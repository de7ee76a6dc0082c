/*
 * Puts records in order of time. perf writes out one CPU's ring after another, so a file is a
 * series of runs that are each in order, and merging those is all that it takes.
 */
#pragma once

#include "base/span.h"
#include "base/vec.h"

struct perf_run;

/* All zeros is an empty queue. */
struct perf_queue {
	VEC(struct perf_run *) heap; /* by the time of each run's next record */
	struct perf_run *open;	     /* being added to, and not in the heap yet */
	struct perf_run *spent;	     /* holds the record that was taken last */
	uint64_t run_count;
	size_t size; /* of the memory held, roughly */
};

struct perf_queued {
	uint64_t time_ns;
	uint32_t event;
	struct span bytes;
};

/* Copies the bytes. */
void perf_queue_add(struct perf_queue *queue, struct perf_queued record);

/*
 * Takes the earliest record, if it is no later than `until_ns`; of equals, the first added. Its
 * bytes last until the next call.
 */
bool perf_queue_take(struct perf_queue *queue, uint64_t until_ns, struct perf_queued *ret);

void perf_queue_deinit(struct perf_queue *queue);
