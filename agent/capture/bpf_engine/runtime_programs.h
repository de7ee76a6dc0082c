/* The copies of the sampler that walk a runtime, loaded when first needed. See
 * bpf/runtimes/step.bpf.h. */
#pragma once

#include <pthread.h>

#include "agent/capture/bpf_engine/sampler.h"

struct bpf_object;

/* All zeros is an empty one. */
struct runtime_programs {
	struct runtime_program {
		struct runtime_programs *programs; /* NULL until it is tried */
		const struct sampler *sampler;
		struct bpf_object *object;
		pthread_t loader;
		bool has_loader;
	} of[COPY_COUNT];
	_Atomic uint64_t map_bytes;
};

/*
 * Tries once, on a thread of its own: the verifier is slow, and a copied stack that waited for it
 * could be walked through code that has since been replaced. If the kernel refuses it, userspace
 * goes on walking those frames, with a warning. `runtime` is an enum runtime_kind or an
 * INTERPRETER_COPY().
 */
void runtime_programs_load(struct runtime_programs *programs, const struct sampler *sampler,
			   uint32_t runtime);

/* Returns once all that were asked for are loaded. */
void runtime_programs_await(struct runtime_programs *programs);

void runtime_programs_deinit(struct runtime_programs *programs);
