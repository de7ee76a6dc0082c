/*
 * The samples of a perf recording, kept apart by event until all are read and one event can be
 * chosen. perf.data and `perf script` text share it, and so give the same profile.
 */
#pragma once

#include "import/format.h"

struct perf_event_sample {
	uint32_t event;
	stack_id stack; /* of the profile that perf_events_finish() will get, like the labels */
	labels_id labels;
	uint64_t period; /* 0 when the input gives none */
	uint64_t time_ns;
	bool has_time;
	bool has_callchain; /* else the stack is just the sampled address */
};

struct perf_events;

struct perf_events *perf_events_new(bool keeps_times);
void perf_events_free(struct perf_events *events);
DEFINE_AUTO(struct perf_events, perf_events_free)

/* Adds an event. They are numbered from 0, and the first wins a tie. */
uint32_t perf_events_add(struct perf_events *events, struct span name);

/* The event that this call added under that name, adding it if there is none. It may be empty. */
uint32_t perf_events_by_name(struct perf_events *events, struct span name);

void perf_events_rename(struct perf_events *events, uint32_t event, struct span name);

void perf_events_count(struct perf_events *events, const struct perf_event_sample *sample);

/*
 * Chooses the event and the weight by the job's options, adds that event's samples to `profile`,
 * and sets its metric. Warns of events left out and of missing call chains. Fails if the event
 * that was asked for has no samples. Times count from the first sample of any event.
 */
struct error *perf_events_finish(struct perf_events *events, const struct import_job *job,
				 struct profile *profile);
