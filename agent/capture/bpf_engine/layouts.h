/*
 * Tells the kernel side where a process's code is. That waits until a walk has run into it, so a
 * process that is never sampled costs nothing, and only sampled binaries are compiled.
 */
#pragma once

#include "agent/capture/bpf_engine/interpreter_map.h"
#include "agent/capture/bpf_engine/runtime_programs.h"
#include "agent/capture/bpf_engine/tables.h"

struct layouts {
	const struct sampler *sampler;
	struct tracker *tracker;
	struct runtimes *runtimes;
	struct runtime_programs programs;
	struct kernel_tables tables;
	struct interpreter_map interpreters;
	struct idmap pids; /* that may have a layout */
	_Atomic uint64_t count;
	uint32_t last_id;
	uint64_t next_fresh_start_ns;
};

void layouts_init(struct layouts *layouts, const struct sampler *sampler,
		  struct recorder *recorder);
void layouts_deinit(struct layouts *layouts);

/* Adds the code at `addresses` to the layout of the process whose walk ended in `end`. */
void layouts_describe(struct layouts *layouts, const struct stack_end *end, struct space *space,
		      const uint64_t *addresses, size_t count);

/* Drops the layouts that a side-band record outdates; for NULL, all. */
void layouts_observe(struct layouts *layouts, const struct perf_record *record);

/*
 * Drops a layout in which a new mapping replaces code. Safe from any thread: the drain calls it
 * too, so that stale rules are not used while the recorder is busy. True if it did.
 */
bool layout_drop_if_replaced(const struct sampler *sampler, const struct perf_record *mmap);
