/*
 * Appends an interpreter's frames to the walk. A language has a copy of the sampler to itself,
 * bpf/NAME.bpf.c, which defines INTERPRETER_KIND and INTERPRETER(); see step.bpf.h. All other
 * programs walk Python, which is so common that even its briefest runs should show their frames.
 */
#pragma once

#include "bpf/walk/message.bpf.h"

#ifdef INTERPRETER_KIND
#define WALKED_INTERPRETER INTERPRETER_KIND
#else
#include "bpf/shared/runtimes/python.h"

#define WALKED_INTERPRETER INTERPRETER_PYTHON
#define INTERPRETER(function) python_##function
#endif

UNWIND_INLINE bool read_memory(struct interpreter_walk *walk, __u64 address, __u64 size, void *ret)
{
	return !bpf_probe_read_user(ret, size, (const void *)address);
}

UNWIND_INLINE __u64 read_text_size(struct interpreter_walk *walk, __u64 address)
{
	long size = bpf_probe_read_user_str(walk->text, sizeof(walk->text), (const void *)address);

	return size > 0 ? (__u64)size - 1 : 0;
}

static __always_inline void send_code_if_new(struct walker *walker, __u32 tid)
{
	struct interpreter_walk *walk = &walker->interpreter;
	__u64 id = stack_id(walk->code_hash, walker->phase);

	if (!walk->code_hash || was_sent(id))
		return;
	begin_code(walk, tid);
	INTERPRETER(describe)(walk);
	walk->code.epoch = PHASE_EPOCH(walker->phase);
	((struct piece_header *)walk->header)->kind = PIECE_OF_CODE;

	__u64 size = code_size(&walk->code);
	OPAQUE(size);
	if (size > sizeof(walk->bytes) ||
	    send_to_stack_ring(walk->header, sizeof(walk->header) + sizeof(walk->code) + size,
			       walk->code.is_partial))
		walker->code_was_lost = true;
	else
		mark_sent(walker, stack_id(walk->code_hash, walker->phase));
}

static long start_interpreter_walk(__u32 index, struct walker **context)
{
	struct walker *walker = *context;

	walker->interpreter_step = INTERPRETER(start)(&walker->interpreter);
	return walker->interpreter_step != STEP_AGAIN;
}

static long walk_interpreted_frame(__u32 index, struct walker **context)
{
	struct walker *walker = *context;

	walker->interpreter_step = INTERPRETER(step)(&walker->interpreter);
	if (walker->interpreter_step != STEP_FRAME)
		return walker->interpreter_step != STEP_AGAIN;
	if (word_count(walker) - walker->end.native_count >= walker->max_depth)
		return 1;
	send_code_if_new(walker, 0);
	emit(walker, current_frame_word(&walker->interpreter));
	return 0;
}

__noinline int walk_interpreter(__u32 slot)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);

	if (!walker)
		return 0;

	struct walker *context = walker;
	struct interpreter_walk *walk = &walker->interpreter;
	__u64 *hint = &walker->thread_hints[walker->key.tid % CACHED_THREADS];

	begin_interpreter_walk(walk);
	walk->pid = walker->end.pid;
	walk->tid = walker->key.tid;
	walk->thread_pointer = ARCH_THREAD_POINTER(bpf_get_current_task_btf());
	ARCH_PINNED_REGISTERS(walk->pinned, &walker->user);
	walk->hint = *hint;
	bpf_loop(MOST_START_CALLS, start_interpreter_walk, &context, 0);
	*hint = walk->hint;
	if (walker->interpreter_step != STEP_FRAME)
		return 0;

	bpf_loop(MOST_INTERPRETER_STEPS(walker->max_depth), walk_interpreted_frame, &context, 0);
	if (walker->interpreter_step != STEP_END)
		emit(walker, FRAME_WORD_CUT);
	else if (turn_to_thread_name(walk))
		send_code_if_new(walker, walk->tid);
	return 0;
}
