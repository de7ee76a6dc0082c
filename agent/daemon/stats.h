/* The daemon's account of itself: a line for each interval, and the totals for Prometheus. */
#pragma once

#include <pthread.h>

#include "agent/capture/capture.h"
#include "agent/store/writer.h"
#include "base/buffer.h"

struct daemon_stats {
	pthread_mutex_t lock;
	uint64_t losses[LOSS_COUNT];
	uint64_t lost, truncated;
	uint64_t last_end_ns;
	struct store_counts store;

	/* When the last line was written. */
	uint64_t line_ns, line_cost_ns;
};

void stats_init(struct daemon_stats *stats);

/* Counts an interval that the store has been given, and appends its line to `out`. */
void stats_add_interval(struct daemon_stats *stats, const struct kind_profiles *interval,
			struct capture_status status, struct store_counts store,
			struct buffer *out);

void stats_set_store(struct daemon_stats *stats, struct store_counts store);

/* Appends what became of all the samples. */
void stats_describe(struct daemon_stats *stats, struct capture_status status, struct buffer *out);

/* Appends the counters in Prometheus's text format. Safe from any thread. */
void stats_add_metrics(struct daemon_stats *stats, struct capture_status status,
		       struct buffer *out);
