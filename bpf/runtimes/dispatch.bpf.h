/* Hands a sample over to the copy of the sampler that walks its process's runtime. See step.bpf.h.
 */
#pragma once

#include "bpf/state.bpf.h"

#if defined(RUNTIME_STEP) || defined(INTERPRETER_KIND)
#define dispatch_to_runtime(context, copies, pid)
#else
/* One array takes only programs of one type. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, COPY_COUNT);
	__type(key, __u32);
	__type(value, __u32);
} on_tick_copies SEC(".maps"), on_switch_copies SEC(".maps"), on_waking_copies SEC(".maps");

/* Returns only if there is no such copy. */
static __always_inline void dispatch_to_runtime(void *context, void *copies, __u32 pid)
{
	if (!pid || !READ_ONCE(has_runtime_programs))
		return;

	const struct layout *layout = bpf_map_lookup_elem(&layouts, &pid);
	if (layout && layout->runtime.kind)
		bpf_tail_call(context, copies, layout->runtime.kind);

	const struct interpreter_layout *interpreter = bpf_map_lookup_elem(&interpreters, &pid);
	if (interpreter)
		bpf_tail_call(context, copies, INTERPRETER_COPY(interpreter->kind));
}
#endif
