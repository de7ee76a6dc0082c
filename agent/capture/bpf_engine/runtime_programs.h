/* The copies of the sampler that walk a runtime, loaded when first needed. See
 * bpf/runtimes/step.bpf.h. */
#pragma once

#include "agent/capture/bpf_engine/sampler.h"

struct bpf_object;

/* All zeros is an empty one. */
struct runtime_programs {
	struct bpf_object *objects[RUNTIME_COUNT];
	bool was_tried[RUNTIME_COUNT];
	_Atomic uint64_t map_bytes;
};

/* Tries once. If the kernel refuses it, userspace goes on walking those frames, with a warning. */
void runtime_programs_load(struct runtime_programs *programs, const struct sampler *sampler,
			   enum runtime_kind runtime);

void runtime_programs_deinit(struct runtime_programs *programs);
