/*
 * Tells the kernel side where a process's code is. That waits until a walk has run into it, so a
 * process that is never sampled costs nothing, and only the sampled parts of binaries are compiled.
 */
#pragma once

#include "agent/capture/bpf_engine/interpreter_map.h"
#include "agent/capture/bpf_engine/layout_map.h"
#include "agent/capture/bpf_engine/runtime_programs.h"
#include "agent/capture/bpf_engine/tables.h"

struct layouts {
	const struct sampler *sampler;
	struct tracker *tracker;
	struct runtimes *runtimes;
	struct runtime_programs programs;
	struct kernel_tables tables;
	struct interpreter_map interpreters;
	struct layout_map map;
	uint32_t last_id;
	uint64_t next_fresh_start_ns;
};

void layouts_init(struct layouts *layouts, const struct sampler *sampler,
		  struct recorder *recorder);
void layouts_deinit(struct layouts *layouts);

/* A walk that the kernel side could not finish. */
struct missed_walk {
	const struct stack_end *end;
	struct space *space;
	const uint64_t *addresses; /* that userspace has found since */
	size_t count;
	bool was_costly; /* its copy was large, or did not fit */
	bool was_cut;
};

/* Adds its code to the layout of its process, and loads the rules for it. */
void layouts_describe(struct layouts *layouts, const struct missed_walk *walk);

/* Drops the layouts that a side-band record outdates; for NULL, all. */
void layouts_observe(struct layouts *layouts, const struct perf_record *record);
