/* The half of the BPF engine that empties the kernel's rings and maps, on the drain's thread. */
#pragma once

#include "agent/capture/bpf_engine/page_mirror.h"
#include "agent/capture/bpf_engine/sampler.h"
#include "agent/capture/bpf_engine/target_filter.h"
#include "agent/capture/bpf_engine/thread_events.h"
#include "agent/capture/cpu_events.h"

struct ring_buffer;

struct ring_reader {
	struct bpf_drain *drain;
	enum message_type type;
	size_t size, read_bytes;
	struct ring_buffer *ring;
};

struct bpf_drain {
	const struct engine_setup *setup;
	const struct sampler *sampler;
	struct cpu_events events;
	struct thread_events thread_events;
	struct target_filter filter;
	uint32_t skipped_pid; /* the last in this batch */
	struct ring_reader readers[2];

	struct drain *now;
	struct buffer pieces; /* held back until the side-band records before them are passed on */
	struct page_mirror_keys sent_pages;
	struct slot_statistics reported[KIND_COUNT];
	size_t exits_since_sweep;
};

/* Starts the sampling events. */
struct error *bpf_drain_start(struct bpf_drain *drain, const struct engine_setup *setup,
			      const struct sampler *sampler);

/* True if it began a new epoch, as it does when asked to and at every cut. */
bool bpf_drain_run(struct bpf_drain *drain, struct drain *now, bool wants_new_epoch);

/* All zeros is fine. */
void bpf_drain_deinit(struct bpf_drain *drain);
