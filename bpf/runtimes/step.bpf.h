/*
 * Puts a runtime's step function into the walk. Each runtime has a copy of the sampler to itself,
 * bpf/NAME.bpf.c, which defines RUNTIME_KIND, RUNTIME_STATE and RUNTIME_STEP. The copy is loaded
 * when the runtime is first met, shares the sampler's maps, and is entered by a tail call. So a
 * host pays only for the runtimes that it runs, and each has the verifier's limits to itself.
 */
#pragma once

#include "bpf/walk/message.bpf.h"

DEFINE_MAP(runtime_states, BPF_MAP_TYPE_ARRAY, 0, __u32, RUNTIME_STATE);

/* Global, so that it is not verified again for each path through the step. */
__noinline int emit_runtime_frame(__u32 slot)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);

	if (!walker)
		return 0;

	const struct runtime_frame *frame = &walker->frame;
	if (!word_count(walker))
		walker->leaf.frame = *frame;
	emit(walker, frame->address);
#pragma unroll
	for (__u32 i = 0; i < MAX_TAGGED_WORDS; i++) {
		if (i >= frame->count)
			break;
		emit(walker, frame->words[i]);
		walker->tagged_count++;
	}
	return 0;
}

/* Returns an enum walk_end. Verified once. */
__noinline int walk_runtime_frame(__u32 slot)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);
	RUNTIME_STATE *state = bpf_map_lookup_elem(&runtime_states, &slot);

	if (!walker || !state || walker->runtime.kind != RUNTIME_KIND)
		return WALK_NEEDS_TABLE;

	struct runtime_frame *frame = &walker->frame;
	*frame = (struct runtime_frame){unwind_lookup_address(&walker->end.registers),
					.shift = walker->range.bias};

	enum walk_end end = RUNTIME_STEP(&walker->runtime, state, &walker->end.registers,
					 &walker->memory, frame);
	emit_runtime_frame(slot);
	return (int)end;
}
