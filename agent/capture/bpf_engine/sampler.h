/* The BPF object, loaded into the kernel with its maps sized for one capture. */
#pragma once

#include "agent/capture/engine.h"

struct bpf_object;
struct sampler_bpf;

struct sampler {
	struct sampler_bpf *skeleton;
	const struct bpf_object *object;
	struct slot_statistics *statistics;  /* mapped from the kernel */
	uint32_t first_slot[KIND_COUNT + 1]; /* the last is past the end */
	uint32_t slot_count;
	bool times_waits;
	uint32_t counts_alarm;
	const struct logged_time *time_logs; /* of each count map in turn; mapped from the kernel */
	uint32_t time_log_size;
	uint64_t cgroup_id;   /* of the target */
	uint64_t fixed_bytes; /* of kernel memory, whatever the maps hold */

	int tick_program_fd;
	struct sampler_ring {
		int fd;
		size_t size;
	} stack_ring, copy_ring;
	int counts_fds[2];
	int targets_fd, layouts_fd, interpreters_fd, chunks_fd, waits_fd;

	/* The kernel side's globals, mapped likewise. */
	__u32 *phase, *live_keys, *live_times, *has_runtime_programs, *is_ring_polled;
	__u64 *last_cut_ns;
	struct unwind_rule *rules;
	__u8 *use_marks;
};

/* Loads it, and starts following the target's processes. Nothing is sampled yet. */
struct error *sampler_load(struct sampler *sampler, const struct engine_setup *setup);

/* Starts recording waits, those under way included. */
struct error *sampler_start_waits(struct sampler *sampler);

/* Returns once every run of our programs that is under way now has ended. */
void sampler_wait_for_programs(const struct sampler *sampler);

/* The statistics of a kind of profile, summed over the CPUs. Safe from any thread. */
struct slot_statistics sampler_statistics(const struct sampler *sampler, enum profile_kind kind);

typedef void map_entry_visitor(void *context, const void *key, const void *value);

struct map_scan {
	int fd;
	size_t key_size, value_size;
	bool removes;
	map_entry_visitor *visit;
	void *context;
};

/* Visits every entry of a hash map, fetching many at a time. False if it had to stop early. */
bool map_scan(struct map_scan scan);

/* All zeros is fine. */
void sampler_deinit(struct sampler *sampler);
