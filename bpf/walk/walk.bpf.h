/*
 * Turns a task's stacks into ids, sending userspace those that it does not have.
 *
 * The first walk only hashes, keeping the last buffer of frames. Most stacks are known, and that
 * is all. A new one is sent from the buffer, or if it outgrew that, walked again into the ring.
 * When the walk meets code that userspace has not described, the frames so far go out with the
 * registers and a copy of the remaining stack, under an id of their own, and userspace finishes.
 */
#pragma once

#include "bpf/runtimes/interpreter.bpf.h"
#include "bpf/shared/generated_code.h"
#include "bpf/shared/unwind_step.h"
#include "bpf/walk/message.bpf.h"
#include "bpf/walk/rules.bpf.h"

enum {
	FRAMES_PER_CALL = 16,
	WORD_IN_WINDOW = WINDOW_SIZE - 8, /* the bits of an address that choose it */
	NO_WINDOW = 8,			  /* what no address is without those */
};

/* One helper call for each page, rather than for each frame, is most of the walk's speed. */
UNWIND_INLINE bool unwind_read_word(struct unwind_memory *memory, __u64 address, __u64 *ret)
{
	__u64 base = address & ~(__u64)WORD_IN_WINDOW;

	if (base != memory->base) {
		if (base % 8)
			return false;
		memory->base = base;
		if (bpf_probe_read_user(memory->words, WINDOW_SIZE, (const void *)base)) {
			memory->base = NO_WINDOW;
			return false;
		}
	}
	*ret = memory->words[(address & WORD_IN_WINDOW) / 8];
	return true;
}

UNWIND_INLINE const struct signal_context *unwind_read_context(struct unwind_memory *memory,
							       __u64 address)
{
	struct signal_context *context = &memory->context;

	/* By its sign: Linux 6.1 learns nothing from "not zero", and then sees a NULL being read.
	 */
	if (bpf_probe_read_user(context, sizeof(*context), (const void *)address) < 0)
		return NULL;
	return context;
}

UNWIND_INLINE bool unwind_read_bytes(struct unwind_memory *memory, __u64 address, __u32 size,
				     void *ret)
{
	return !bpf_probe_read_user(ret, size, (const void *)address);
}

/* Verified once. */
__noinline int find_generated_rule(__u32 slot)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);

	if (walker)
		generated_code_rule(&walker->interpreter.layout, &walker->end.registers,
				    &walker->memory, &walker->rule);
	return 0;
}

#ifdef RUNTIME_STEP
#include "bpf/runtimes/step.bpf.h"
#else
/* Until the program with that runtime's step is loaded, userspace walks its frames. */
#define walk_runtime_frame(slot) WALK_NEEDS_TABLE
#endif

static __always_inline enum walk_end walk_frame(struct walker *walker)
{
	struct unwind_registers *registers = &walker->end.registers;
	const struct code_range *range = &walker->range;
	__u64 address = unwind_lookup_address(registers);

	/* In a recursion, the last frame's rule holds again. */
	if (address != walker->rule_address) {
		walker->rule_address = 0;
		if ((address < range->start || address >= range->end) &&
		    !enter_range(walker->slot, address))
			return WALK_NEEDS_TABLE;
		if (range->kind == RANGE_RUNTIME)
			return (enum walk_end)walk_runtime_frame(walker->slot);
		if (range->kind == RANGE_GENERATED)
			find_generated_rule(walker->slot);
		else if (!find_rule(walker, address))
			return WALK_NEEDS_TABLE;
	}
	emit(walker, unwind_frame_address(registers, &walker->rule));
	return unwind_step(registers, &walker->rule, &walker->memory);
}

/* Several to a call, since a kernel that guards its returns makes each cost half a frame. */
static long walk_frames(__u32 index, struct walker **context)
{
	struct walker *walker = *context;
	__u32 left = walker->max_depth - (word_count(walker) - walker->tagged_count);

#pragma nounroll
	for (__u32 i = 0; i < FRAMES_PER_CALL && i < left; i++) {
		enum walk_end end = walk_frame(walker);

		if (end != WALK_GOING) {
			walker->end.end = (__u16)end;
			return 1;
		}
	}
	return 0;
}

static __always_inline void start_walk(struct walker *walker)
{
	ARCH_REGISTERS_LOAD(&walker->end.registers, &walker->user);
	walker->end.registers.address_mask = settings.address_mask;
	walker->end.registers.stack_switches = 0;

	/* Mixing in the first frame cancels its address here. The leaf is in the count key instead.
	 */
	walker->hash = mix(walker->layout_id, walker->end.pid) ^ ARCH_PC(&walker->user);
	walker->flushed = walker->buffered = walker->tagged_count = 0;
	walker->leaf.frame.count = 0;
	walker->rule_address = walker->range.end = 0;
	walker->memory.base = NO_WINDOW;
}

/* Until its language's program is loaded, userspace reads the frames of a thread that waits. */
static __always_inline bool awaits_interpreter_program(const struct walker *walker)
{
	__u16 kind = walker->interpreter.layout.kind;

	return kind && kind != WALKED_INTERPRETER && walker->end.kind != KIND_CPU;
}

/* Walks the current task from walker->user. Global, so that it is verified once for two calls. */
__noinline int walk_user_stack(__u32 slot)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);

	if (!walker)
		return 0;
	start_walk(walker);
	walker->end.end = WALK_TRUNCATED; /* unless it ends before the loop does */
	if (!ARCH_IS_64_BIT(&walker->user))
		emit(walker, ARCH_PC(&walker->user));
	else if (!walker->layout_id || awaits_interpreter_program(walker))
		walker->end.end = WALK_NEEDS_TABLE;
	else
		bpf_loop((walker->max_depth - 1) / FRAMES_PER_CALL + 1, walk_frames, &walker, 0);
	walker->end.native_count = word_count(walker);

	if (walker->interpreter.layout.kind == WALKED_INTERPRETER)
		walk_interpreter(slot);
	return 0;
}

/* Loads walker->user with what the task had when it entered the kernel. False if it has none. */
static __always_inline bool load_saved_registers(struct walker *walker, struct task_struct *task)
{
	struct pt_regs *user = &walker->user;

	if ((task->flags & (PF_KTHREAD | PF_EXITING)) || !task->mm ||
	    BPF_CORE_READ_BITFIELD(task, in_execve) ||
	    bpf_probe_read_kernel(user, sizeof(*user), (void *)bpf_task_pt_regs(task)))
		return false;

	/* In a system call, which may be the last instruction that its function has a rule for. */
	if (ARCH_IS_IN_SYSTEM_CALL(user) && ARCH_PC(user))
		ARCH_PC(user) -= ARCH_SYSTEM_CALL_SIZE(user);
	return ARCH_PC(user) != 0; /* io_uring's workers have none */
}

static __always_inline void identify_space(struct walker *walker, struct task_struct *task)
{
	struct space_identity *identity = &walker->end.identity;
	const struct layout *layout = bpf_map_lookup_elem(&layouts, &walker->end.pid);

	identity->leader_start_ns = task->group_leader->start_boottime;
	identity->exec_id = task->self_exec_id;
	walker->end.thread_pointer = ARCH_THREAD_POINTER(task);
	walker->end.tid = walker->key.tid;
	walker->end.task_id = task->pid;
	walker->layout_id = 0;
	if (!layout || layout->identity.leader_start_ns != identity->leader_start_ns ||
	    layout->identity.exec_id != identity->exec_id)
		return;
	walker->layout_id = layout->id;
#ifdef RUNTIME_STEP
	walker->runtime = layout->runtime;
#endif
}

/* Hashes the current task's user stack to that depth, and sends none of it. */
static __always_inline void hash_user_stack(struct walker *walker, struct task_struct *task,
					    __u32 max_depth)
{
	/* It may outlast an exec for a moment. Then no thread's state is found, and no harm done.
	 */
	const struct interpreter_layout *layout =
		bpf_map_lookup_elem(&interpreters, &walker->end.pid);

	walker->code_was_lost = false;
	walker->interpreter.layout.kind = INTERPRETER_NONE;
	walker->interpreter.layout.code_end = 0;
	if (layout)
		walker->interpreter.layout = *layout;
	identify_space(walker, task);
	walker->ring = RING_NONE;
	walker->max_depth = max_depth;
	walk_user_stack(walker->slot);
}

/* A stack that userspace must finish is like no other. */
static __always_inline __u64 unique_stack_id(struct walker *walker)
{
	return stack_id(mix(walker->end.time_ns, (__u64)walker->slot << 32 | walker->key.tid), 0);
}

static __always_inline bool send_user_stack(struct walker *walker, struct task_struct *task)
{
	bool is_unfinished = walker->end.end == WALK_NEEDS_TABLE;
	bool copies = is_unfinished &&
		      ring_room(&copy_ring) >= (__s64)word_count(walker) * 9 + COPY_RING_RESERVE;

	/* With no room for a copy the frames so far still go out, and ask for the table. */
	begin_message(walker, copies ? RING_COPIES : RING_STACKS);
	if (walker->flushed)
		walk_user_stack(walker->slot);
	walker->end.read_until = 0;
	walker->end.copy_was_cut = true;
	if (copies) {
		flush_frames(walker->slot);
		copy_stack(walker, task);
	}
	return finish_message(walker->slot);
}

static __always_inline void announce_leaf(struct walker *walker)
{
	struct leaf_piece *leaf = &walker->leaf;
	__u64 hash = mix(walker->layout_id, leaf->frame.address);

#pragma unroll
	for (int i = 0; i < MAX_TAGGED_WORDS; i++)
		hash = mix(hash, leaf->frame.words[i]);

	__u64 id = stack_id(hash, walker->phase);
	if (was_sent(id))
		return;
	leaf->header.kind = PIECE_OF_LEAF;
	leaf->time_ns = walker->end.time_ns;
	leaf->pid = walker->end.pid;
	if (!send_to_stack_ring(leaf, sizeof(*leaf), should_wake_for_names()))
		mark_sent(walker, id);
}

/*
 * Fills in the user half of walker->key.stack for the current task. Zero if the stack is new and
 * the ring is full.
 */
__noinline int identify_user_stack(__u32 slot)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);
	struct task_struct *task = bpf_get_current_task_btf();

	if (!walker)
		return 0;
	hash_user_stack(walker, task, settings.max_depth);
	if (walker->code_was_lost)
		return 0;
	if (walker->leaf.frame.count)
		announce_leaf(walker);

	bool is_unfinished = walker->end.end == WALK_NEEDS_TABLE;
	__u64 id = is_unfinished ? unique_stack_id(walker)
				 : stack_id(mix(walker->hash, walker->end.end), walker->phase);
	walker->key.stack.user_callers = walker->end.id = id;
	walker->key.stack.user_leaf = ARCH_PC(&walker->user);
	if (!is_unfinished && was_sent(id))
		return 1;
	if (!send_user_stack(walker, task))
		return 0;
	if (walker->end.end != WALK_NEEDS_TABLE)
		mark_sent(walker, id);
	return 1;
}

static long hash_kernel_frame(__u32 index, struct walker **context)
{
	struct walker *walker = *context;

	walker->hash = mix(walker->hash, walker->piece.frames[(index + 1) & (PIECE_FRAMES - 1)]);
	return 0;
}

/* The same for the kernel half, whose `size` bytes of frames are in the buffer. */
__noinline int identify_kernel_stack(__u32 slot, int size)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);

	if (!walker || size < 8)
		return 1;

	struct walker *context = walker;
	__u32 count = (__u32)size / 8;
	walker->hash = count;
	bpf_loop(count - 1, hash_kernel_frame, &context, 0);

	__u64 id = stack_id(walker->hash, walker->phase);
	walker->key.stack.kernel_callers = walker->end.id = id;
	walker->key.stack.kernel_leaf = walker->piece.frames[0];
	if (was_sent(id))
		return 1;

	begin_message(walker, RING_STACKS);
	walker->buffered = walker->end.native_count = count;
	walker->tagged_count = 0;
	walker->end.end = WALK_COMPLETE;
	if (!finish_message(slot))
		return 0;
	mark_sent(walker, id);
	return 1;
}
