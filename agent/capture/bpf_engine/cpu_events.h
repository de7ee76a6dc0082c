/* One perf event on each online CPU: it runs our program, and its ring carries side-band records.
 */
#pragma once

#include "agent/capture/engine.h"
#include "agent/capture/perf_rings.h"

struct cpu_events {
	const struct engine_setup *setup;
	int program_fd; /* below 0 when there are no ticks to sample */
	int uevent_count_fd;
	struct perf_rings rings;
	struct idmap enabled_ns; /* by CPU, at the last check */
	uint64_t uevent_count;	 /* likewise */
	uint64_t next_check_ns;
};

/* Starts sampling on each online CPU. The first three fields must be set, the third to -1. */
struct error *cpu_events_start(struct cpu_events *events);

/* Catches up with CPUs that came or went. True if one has run for a while unobserved. */
bool cpu_events_follow_hotplug(struct cpu_events *events);

void cpu_events_stop(struct cpu_events *events);
void cpu_events_deinit(struct cpu_events *events);
