/*
 * Tells the kernel side which processes run an interpreter. An interpreter's frames cannot be
 * recovered from a copy of the stack, so where its path gives it away, it is announced as soon as
 * it is mapped. Any other is announced once a walk has run into it.
 */
#pragma once

#include "agent/capture/bpf_engine/runtime_programs.h"
#include "symbolize/runtimes/interpreter.h"

struct interpreter_map {
	const struct sampler *sampler;
	struct tracker *tracker;
	struct runtime_programs *programs;
	struct interpreters known;
};

/* Announces the interpreter in a mapping that has been sampled, if there is one. */
void interpreter_map_add_sampled(struct interpreter_map *map, uint32_t pid,
				 const struct mapping *mapping);

/* Announces the interpreter of a process that runs already, or that it has none. */
void interpreter_map_add_process(struct interpreter_map *map, uint32_t pid);

/* What the kernel side has been told of a process. */
bool interpreter_map_find(const struct interpreter_map *map, uint32_t pid,
			  struct interpreter_layout *ret);

/* Follows side-band records; NULL is a gap in them. */
void interpreter_map_observe(struct interpreter_map *map, const struct perf_record *record);
