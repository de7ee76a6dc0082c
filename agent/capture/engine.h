/*
 * A way of taking samples. An engine has two halves: `drain` empties the kernel's buffers into a
 * batch and must never wait; `digest` turns those messages into samples, on the recorder's thread.
 */
#pragma once

#include "agent/capture/batch.h"
#include "agent/capture/recorder.h"

/* All of it outlives the engine. */
struct engine_setup {
	const struct capture_settings *settings; /* with the defaults filled in */
	const struct capture_target *target;
	const u32_vec *pids; /* the target's, checked, and resolved from threads to processes */
	struct event *event;
	struct recorder *recorder;
	int epoll_fd; /* what the engine adds here wakes the drain */
};

enum drain_depth {
	DRAIN_URGENT, /* woken by the kernel */
	DRAIN_ROUND,  /* about once a second: all samples so far */
	DRAIN_CUT,    /* also what is still under way, such as waits */
	DRAIN_LAST,   /* and stop sampling first */
};

struct drain {
	enum drain_depth depth;
	uint64_t now_ns;
	bool is_congested;    /* leave out copies of stacks */
	uint64_t patience_ns; /* how long new frames of a runtime may wait for their names */
	struct buffer *batch;
	/* The engine sets these. */
	uint64_t names_due_ns; /* until then, such frames do not wake us; or 0 */
	bool is_urgent;	       /* samples suffer until the recorder has seen the batch */
	bool saw_start;	       /* a process has just forked or called exec */
	bool polls; /* more is likely to come that will not wake us, and should not wait long */
	bool is_flooded; /* likewise, and it is side-band records */
};

struct engine {
	void (*drain)(struct engine *engine, struct drain *drain);
	void (*digest)(struct engine *engine, struct message message);

	/* Sees each side-band record after the tracker has, and NULL for a gap in them. */
	void (*observe)(struct engine *engine, const struct perf_record *record);

	/* Safe from any thread. */
	struct capture_status (*status)(struct engine *engine);

	void (*free)(struct engine *engine);
};

/* Both start sampling at once. */
struct error *bpf_engine_start(const struct engine_setup *setup, struct engine **ret);
struct error *perf_engine_start(const struct engine_setup *setup, struct engine **ret);

/* Whether the perf engine can do what is asked: CPU time, of targets that our rights reach. */
bool perf_engine_serves(const struct engine_setup *setup);

/* What the perf engine gives up, as a phrase. */
const char *perf_engine_shortcomings(const struct engine *base);

/* For `drain`: passes on a side-band record, or the loss that it reports. */
void engine_pass_side_band(const struct engine_setup *setup, struct buffer *batch,
			   const struct perf_record *record, struct span bytes, enum loss lost_as);
