/*
 * A running capture. It samples in the background, on threads of its own that block all signals,
 * and hands out what it has gathered as finished profiles, with no gap between one and the next.
 *
 * Samples are labelled with process, pid, thread, tid, cgroup, unit, container and pod, and
 * with the names in pods.h.
 */
#pragma once

#include "agent/capture/settings.h"
#include "agent/jit_maps/jit_maps.h"
#include "agent/kinds.h"
#include "profile/profile.h"

/* Totals since the start. */
struct capture_status {
	uint64_t samples; /* taken: in the end each is either in a profile or counted as lost */
	uint64_t lost;
	uint64_t bpf_ns;	/* CPU time spent in our BPF programs */
	uint64_t map_bytes;	/* kernel memory that our maps hold now, estimated */
	uint64_t table_bytes;	/* the part of that for unwind tables */
	uint64_t stalled_reads; /* of targets' files and memory, now */
	const char *engine;	/* "bpf" or "perf" */
};

struct capture;

/* All arguments must outlive the capture. `jit_maps` may be NULL. Errors carry their remedy. */
struct error *capture_start(const struct capture_settings *settings,
			    const struct capture_target *target, struct jit_maps *jit_maps,
			    struct capture **ret);

/* Ends the current profiles now, starts the next, and waits until the ended ones are named. */
void capture_cut(struct capture *capture, struct kind_profiles *ret);

/* The same, but sampling stops for good. */
void capture_finish(struct capture *capture, struct kind_profiles *ret);

/* Safe from any thread. */
struct capture_status capture_status(struct capture *capture);

/* Becomes readable once all of the target's pids have exited; never for other targets. */
int capture_exit_fd(const struct capture *capture);

void capture_free(struct capture *capture);
DEFINE_AUTO(struct capture, capture_free)
