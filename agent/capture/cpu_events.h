/*
 * Three perf events on each online CPU. One takes the samples, for our BPF program or into its
 * ring. The second, that ring's first guest, adds the side-band records, and can be turned off
 * alone. The third only wakes us when a record is written. Whoever wrote it pays for that with
 * an interrupt, so its ring is tiny: in a flood we let it fill, which silences it, and poll
 * instead.
 */
#pragma once

#include "agent/capture/engine.h"
#include "agent/capture/perf_rings.h"

struct cpu_events {
	const struct engine_setup *setup;
	int program_fd; /* below 0 when there are no ticks to sample */
	int uevent_count_fd;
	uint32_t sample_ring_size; /* 0 unless the samples go to the rings */
	struct perf_rings rings, wakeups;
	uint64_t second_ns, woken_bytes; /* since when, and for how much, we have been woken */
	struct idmap enabled_ns;	 /* by CPU, at the last check */
	uint64_t uevent_count;		 /* likewise */
	uint64_t next_check_ns;
};

/* Starts sampling on each online CPU. The first four fields must be set, the third to -1. */
struct error *cpu_events_start(struct cpu_events *events);

/* Before the rings are read: lets the next record wake us. True in a flood, when it will not. */
bool cpu_events_rearm(struct cpu_events *events, uint64_t now_ns);

/* While it does not, no side-band record is written, and nothing wakes us. */
void cpu_events_follow_side_band(struct cpu_events *events, bool follows);

/* Catches up with CPUs that came or went. True if one has run for a while unobserved. */
bool cpu_events_follow_hotplug(struct cpu_events *events);

void cpu_events_stop(struct cpu_events *events);
void cpu_events_deinit(struct cpu_events *events);
