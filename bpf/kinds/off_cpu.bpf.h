/*
 * Where threads wait, and for how long. The stack is walked when a thread leaves the CPU, the only
 * moment at which its memory is the current one; the time is counted when it comes back.
 *
 * Off-CPU time has the waits of threads that block. Wall time also has those of threads that could
 * have run on, and splits the others where they were woken.
 */
#pragma once

#include "bpf/kinds/place.bpf.h"
#include "bpf/kinds/wait_end.bpf.h"
#include "bpf/runtimes/dispatch.bpf.h"

static __always_inline void begin_wait(void *context, struct slot slot, struct wait *wait,
				       enum thread_state state)
{
	struct walker *walker = slot.walker;
	bool has_user_stack = load_saved_registers(walker, bpf_get_current_task_btf());

	/* The frames of the interrupt that preempted it would say nothing. */
	struct place_request request = {has_user_stack,
					state == STATE_BLOCKED || !has_user_stack ||
						ARCH_IS_IN_SYSTEM_CALL(&walker->user),
					state};
	if (!identify_place(context, slot, &wait->places, request)) {
		if (!records_wall_time()) {
			slot.statistics->lost_ring_full++;
			return;
		}
		slot.statistics->reweighted++;
	}
	wait->key = walker->key;
	wait->key.state = state;
	note_counters(wait, bpf_get_current_task_btf());
	STORE_RELEASE(wait->since_ns, walker->end.time_ns);
}

/* For a task that has exited or is a target no more. */
static __always_inline void end_life(struct slot slot, struct wait *wait, __u32 tid, __u64 now_ns)
{
	if (records_wall_time()) {
		stop_running(&wait->run, now_ns);
		slot.walker->key = wait->key;
		slot.walker->key.stack = (struct stack_ids){0};
		count_run(slot, &wait->run, now_ns);
	}
	bpf_map_delete_elem(&waits, &tid);
}

static __always_inline void switch_tasks(void *context, bool is_preempted, struct task_struct *next,
					 unsigned int state)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 tid = task->pid;
	__u32 pid = 0;

	/* A pending signal keeps a task from blocking, which `state` need not show. */
	bool blocks = !is_preempted && state != TASK_RUNNING &&
		      (!records_wall_time() || READ_ONCE(task->__state) != TASK_RUNNING);
	if (!(state & TASK_DEAD) && (blocks || records_wall_time()))
		pid = target_process_id(task);

	dispatch_to_runtime(context, &on_switch_copies, pid);

	__u32 next_tid = next->pid;
	struct wait *own = tid ? bpf_map_lookup_elem(&waits, &tid) : 0;
	bool came_unseen = own && own->since_ns;
	bool has_left = own && !pid && (records_wall_time() || (state & TASK_DEAD));
	struct wait *ended = next_tid ? bpf_map_lookup_elem(&waits, &next_tid) : 0;
	if (ended && !ended->since_ns && !ended->run.since_ns)
		ended = 0;

	struct slot slot;
	if ((!pid && !ended && !has_left && !came_unseen) ||
	    !find_own_slot(settings.wait_kind, &slot))
		return;

	__u64 now_ns = bpf_ktime_get_ns();
	enter(slot);
	if (ended)
		resume_task(slot, ended, next, now_ns);
	if (came_unseen)
		end_missed_wait(slot.walker->slot, now_ns);
	if (own && has_left)
		end_life(slot, own, tid, now_ns);

	struct wait *begun = pid ? own ?: find_or_add_wait(slot, task) : 0;
	if (begun) {
		if (records_wall_time())
			stop_running(&begun->run, now_ns);
		begin_sample(slot.walker, task, pid, settings.wait_kind, now_ns);
		begin_wait(context, slot, begun, blocks ? STATE_BLOCKED : STATE_RUNNABLE);
	}
	leave_and_pay(slot, now_ns);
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
	walker->key.stack.user_leaf = ARCH_PC(&walker->user);
	walker->end.end = WALK_NEEDS_TABLE;
	walker->end.native_count = 0;
	walker->end.copy_was_cut = false;
	walker->end.read_until = find_stack_end(task, ARCH_SP(&walker->user));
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
	if (!wait || wait->places.window_start_ns)
		return;

	__u64 now_ns = bpf_ktime_get_ns();
	walker->phase = READ_ONCE(phase);
	begin_sample(walker, task, pid, settings.wait_kind, now_ns);
	walker->key.state = STATE_BLOCKED;

	long size = bpf_get_task_stack(task, walker->piece.frames, MAX_KERNEL_FRAMES * 8, 0);
	if (!identify_kernel_stack(walker->slot, (int)size) ||
	    (load_saved_registers(walker, task) && !send_registers(walker, task))) {
		if (!records_wall_time()) {
			slot.statistics->lost_ring_full++;
			return;
		}
		slot.statistics->reweighted++;
		walker->key.stack = (struct stack_ids){UNWALKED_STACK};
	}
	if (is_blocked(task) && !wait->places.window_start_ns) {
		wait->key = walker->key;
		note_counters(wait, task);
		STORE_RELEASE(wait->since_ns, now_ns);
	}
}

static __always_inline void adopt_task(struct task_struct *task)
{
	adopt_wait(task);
	if (!records_wall_time() || (task->flags & PF_EXITING))
		return;
	begin_life(task, READ_ONCE(task->on_cpu) ? STATE_RUNNING : STATE_RUNNABLE);

	/* Had it exited just before that, nothing would stop its clock. */
	__u32 tid = task->pid;
	if (READ_ONCE(task->__state) & TASK_DEAD)
		bpf_map_delete_elem(&waits, &tid);
}
