/*
 * Where threads block, and for how long. The stack is walked when a thread leaves the CPU, the only
 * moment at which its memory is the current one; the time is counted when it comes back.
 *
 * Every wait is timed. Only the walks are sampled: once a thread has had its share in a window, a
 * wait at the same place as an earlier one, going by its innermost frames and its stack pointer,
 * takes that one's stack. Dropping waits and scaling up the rest would now and then multiply a
 * long sleep by hundreds.
 *
 * This runs under the run queue's lock, so each CPU has a time budget for walks too. Past it, a
 * wait at a new place keeps only its leaf, and is marked as truncated.
 */
#pragma once

#include "bpf/count.bpf.h"
#include "bpf/runtimes/dispatch.bpf.h"
#include "bpf/walk/walk.bpf.h"

#define WAIT_WINDOW_NS 100000000ULL

/* About what it takes to time a wait, which is never skipped, and so is outside the budget. */
#define TIMING_NS 2000

enum {
	PLACE_DEPTH = 8,
	WALKS_PER_WINDOW = WALKED_WAITS_PER_SECOND / 10,

};

static __always_inline struct wait *find_or_add_wait(struct slot slot, struct task_struct *task)
{
	__u32 tid = task->pid;
	struct wait *wait = bpf_map_lookup_elem(&waits, &tid);

	if (wait)
		return wait;
	bpf_map_update_elem(&waits, &tid, &slot.walker->new_wait, BPF_NOEXIST);
	wait = bpf_map_lookup_elem(&waits, &tid);
	if (!wait)
		slot.statistics->lost_map_full++;
	return wait;
}

/* Includes the epoch, since userspace forgets the stacks of earlier ones. */
static __always_inline __u64 fingerprint_place(struct walker *walker, struct task_struct *task,
					       bool has_user_stack)
{
	if (!has_user_stack)
		return stack_id(0, walker->phase);
	hash_user_stack(walker, task, PLACE_DEPTH);
	return stack_id(mix(mix(walker->hash, walker->user.ip), walker->user.sp), walker->phase);
}

/* 0 within the budget, 1 past it, and more when far past. */
static __always_inline __u64 budgets_spent(struct walker *walker, __u64 now_ns)
{
	/* A walk that overdrew one window is paid for from the next ones. */
	__u64 allowance_ns = (now_ns - walker->window_start_ns) * BUDGET_PERCENT / 100;

	walker->window_busy_ns -=
		allowance_ns < walker->window_busy_ns ? allowance_ns : walker->window_busy_ns;
	walker->window_start_ns = now_ns;
	return walker->window_busy_ns / (BUDGET_WINDOW_NS * BUDGET_PERCENT / 100);
}

static __always_inline void begin_wait(void *context, struct slot slot, struct task_struct *task,
				       __u32 pid, __u64 now_ns)
{
	struct walker *walker = slot.walker;
	struct wait *wait = find_or_add_wait(slot, task);

	if (!wait)
		return;
	if (now_ns - wait->window_start_ns > WAIT_WINDOW_NS ||
	    wait->window_epoch != PHASE_EPOCH(walker->phase)) {
		wait->window_start_ns = now_ns;
		wait->window_epoch = PHASE_EPOCH(walker->phase);
		wait->window_walks = 0;
	}

	walker->end.pid = pid;
	walker->key.tid = wait->key.tid;

	bool has_user_stack = load_saved_registers(walker, task);
	__u64 must_save = budgets_spent(walker, now_ns);
	__u64 fingerprint =
		must_save > 1 ? UNWALKED_STACK : fingerprint_place(walker, task, has_user_stack);
	struct wait_place *place = &wait->places[fingerprint >> 62];

	if ((must_save || wait->window_walks >= WALKS_PER_WINDOW) &&
	    place->fingerprint == fingerprint) {
		wait->key.stack = place->stack;
		slot.statistics->reweighted++;
	} else if (must_save) {
		describe_task(task, pid, KIND_OFF_CPU, &wait->key);
		wait->key.stack =
			(struct stack_ids){UNWALKED_STACK, has_user_stack ? walker->user.ip : 0};
		slot.statistics->reweighted++;
	} else {
		begin_sample(walker, task, pid, KIND_OFF_CPU, now_ns);

		long size = bpf_get_stack(context, walker->piece.frames, MAX_KERNEL_FRAMES * 8, 0);
		if (!identify_kernel_stack(walker->slot, (int)size) ||
		    (has_user_stack && !identify_user_stack(walker->slot))) {
			slot.statistics->lost_ring_full++;
			return;
		}
		wait->window_walks++;
		wait->key = walker->key;
		*place = (struct wait_place){fingerprint, walker->key.stack};
	}
	READ_ONCE(wait->since_ns) = now_ns;
}
_Static_assert(WAIT_PLACES == 1 << (64 - 62), "begin_wait() takes the top bits");

static __always_inline void end_wait(struct slot slot, struct wait *wait, __u64 now_ns)
{
	__u64 since_ns = wait->since_ns;
	bool spans_a_cut = since_ns < READ_ONCE(last_cut_ns);

	READ_ONCE(wait->since_ns) = 0;
	if (!spans_a_cut && now_ns - since_ns < settings.min_block_ns)
		return;
	slot.walker->key = wait->key;
	slot.walker->key.blocked_since_ns = spans_a_cut ? since_ns : 0;
	add_count(slot, &slot.walker->key,
		  (struct count_value){now_ns - since_ns, 1, since_ns, since_ns});
}

static __always_inline void switch_tasks(void *context, bool is_preempted, struct task_struct *next,
					 unsigned int state)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 tid = task->pid;
	__u32 pid = 0;

	if (state & TASK_DEAD)
		bpf_map_delete_elem(&waits, &tid);
	else if (!is_preempted && state != TASK_RUNNING)
		pid = target_process_id(task);

	dispatch_to_runtime(context, &on_switch_copies, pid);

	tid = next->pid;
	struct wait *ended = tid ? bpf_map_lookup_elem(&waits, &tid) : 0;
	if (ended && !ended->since_ns)
		ended = 0;

	struct slot slot;
	if ((!pid && !ended) || !find_own_slot(KIND_OFF_CPU, &slot))
		return;

	__u64 now_ns = bpf_ktime_get_ns();
	enter(slot);
	if (ended)
		end_wait(slot, ended, now_ns);
	if (pid)
		begin_wait(context, slot, task, pid, now_ns);

	__u64 busy_ns = leave(slot, now_ns);
	if (busy_ns > TIMING_NS)
		slot.walker->window_busy_ns += busy_ns - TIMING_NS;
}

static __always_inline bool is_blocked(struct task_struct *task)
{
	unsigned int state = READ_ONCE(task->__state);

	return state != TASK_RUNNING && !(state & TASK_DEAD) && !READ_ONCE(task->on_cpu);
}

/* Another task's memory is out of reach here, so userspace gets its registers and reads it. */
static __always_inline bool send_registers(struct walker *walker, struct task_struct *task)
{
	identify_space(walker, task);
	start_walk(walker);
	begin_message(walker, RING_COPIES);
	walker->key.stack.user_callers = walker->end.id = unique_stack_id(walker);
	walker->key.stack.user_leaf = walker->user.ip;
	walker->end.end = WALK_NEEDS_TABLE;
	walker->end.native_count = 0;
	walker->end.copy_was_cut = false;
	walker->end.read_until = find_stack_end(task, walker->user.sp);
	return finish_message(walker->slot);
}

/* Starts the wait of a thread that blocked before we came. */
static __always_inline void adopt_wait(struct task_struct *task)
{
	__u32 pid = target_process_id(task);
	struct slot slot;

	if (!pid || !is_blocked(task) || !find_slot(settings.iterator_slot, &slot))
		return;

	struct walker *walker = slot.walker;
	struct wait *wait = find_or_add_wait(slot, task);
	if (!wait || wait->window_start_ns)
		return;

	__u64 now_ns = bpf_ktime_get_ns();
	walker->phase = READ_ONCE(phase);
	begin_sample(walker, task, pid, KIND_OFF_CPU, now_ns);

	long size = bpf_get_task_stack(task, walker->piece.frames, MAX_KERNEL_FRAMES * 8, 0);
	if (!identify_kernel_stack(walker->slot, (int)size) ||
	    (load_saved_registers(walker, task) && !send_registers(walker, task))) {
		slot.statistics->lost_ring_full++;
	} else if (is_blocked(task) && !wait->window_start_ns) {
		wait->key = walker->key;
		READ_ONCE(wait->since_ns) = now_ns;
	}
}
