/*
 * Counts a wait when it has ended, also if we were not there to see that.
 *
 * A kernel need not run our programs at every switch and wake-up: some run none while certain tasks
 * are on the CPU. The thread's next event shows the gap, and the scheduler's own counters of the
 * thread tell what happened in it.
 */
#pragma once

#include "bpf/kinds/wall.bpf.h"

enum { LONGEST_SCHEDULER_TICK_NS = 10 * 1000 * 1000 };

/* Counts that span under walker->key. */
static __always_inline void count_wait(struct slot slot, __u64 since_ns, __u64 until_ns,
				       __u64 woken_ns)
{
	bool spans_a_cut = since_ns < READ_ONCE(last_cut_ns);

	if (until_ns <= since_ns || (!spans_a_cut && until_ns - since_ns < settings.min_block_ns))
		return;
	slot.walker->key.blocked_since_ns = spans_a_cut ? since_ns : 0;
	add_count(slot, (struct count_value){until_ns - since_ns, 1, since_ns, since_ns,
					     .woken_ns = woken_ns});
}

static __always_inline void end_wait(struct slot slot, struct wait *wait, __u64 now_ns)
{
	struct count_key *key = &slot.walker->key;
	__u64 since_ns = wait->since_ns;
	__u64 woken_ns = wait->woken_ns;

	READ_ONCE(wait->since_ns) = 0;
	*key = wait->key;
	if (key->state == STATE_BLOCKED) {
		__u64 until_ns = records_wall_time() && woken_ns ? woken_ns : now_ns;

		if (settings.wakers && wait->waker.kind)
			key->waker = wait->waker;
		else if (settings.wakers && !woken_ns)
			key->waker.kind = WAKER_UNKNOWN;
		count_wait(slot, since_ns, until_ns, woken_ns);
		since_ns = until_ns > since_ns ? until_ns : since_ns;
	}
	READ_ONCE(wait->woken_ns) = 0;
	wait->waker.kind = WAKER_NONE;
	if (!records_wall_time())
		return;
	key->state = STATE_RUNNABLE;
	key->waker = (struct waker){0};
	count_wait(slot, since_ns, now_ns, 0);
	start_running(&wait->run, now_ns);
}

/* How far a counter has grown, within a span that it cannot have outgrown. */
static __always_inline __u64 growth(__u64 then_ns, __u64 now_ns, __u64 since_ns, __u64 until_ns)
{
	__u64 most_ns = until_ns > since_ns ? until_ns - since_ns : 0;

	return now_ns - then_ns < most_ns ? now_ns - then_ns : most_ns;
}

/*
 * When the current task got the CPU: as long ago as it has run since. At a tick that counter is
 * behind, by less than the scheduler's tick, so its time in the queue is preferred where they
 * agree.
 */
static __always_inline __u64 arrival_ns(const struct wait *wait, struct task_struct *task,
					__u64 now_ns)
{
	const struct task_counters *then = &wait->counters;
	__u64 latest_ns =
		now_ns - growth(then->ran_ns, task->se.sum_exec_runtime, wait->since_ns, now_ns);
	__u64 ready_ns = wait->key.state == STATE_RUNNABLE ? wait->since_ns : wait->woken_ns;
	__u64 queue_ns = queued_ns(task) - then->queued_ns;

	return queue_ns && latest_ns - (ready_ns + queue_ns) < LONGEST_SCHEDULER_TICK_NS
		       ? ready_ns + queue_ns
		       : latest_ns;
}

/*
 * If the current task seems to be waiting, it came back unseen.
 *
 * Global for the stack's sake, as add_walkers_count() is.
 */
__noinline int end_missed_wait(__u32 index, __u64 now_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 tid = task->pid;
	struct wait *wait = bpf_map_lookup_elem(&waits, &tid);
	struct slot slot;

	if (!wait || !wait->since_ns || !find_slot(index, &slot))
		return 0;

	const struct task_counters *then = &wait->counters;
	__u64 back_ns = arrival_ns(wait, task, now_ns);

	/* A later wake-up is that of the wait that is about to begin. */
	if (!wait->woken_ns || wait->woken_ns > back_ns) {
		wait->waker = (struct waker){.kind = WAKER_UNKNOWN};
		wait->woken_ns =
			back_ns - growth(then->queued_ns, queued_ns(task), wait->since_ns, back_ns);
	}
	slot.statistics->missed++;
	end_wait(slot, wait, back_ns);
	return 0;
}

/* The task comes back while its clock runs: it left unseen, from we know not where. */
static __always_inline void begin_missed_wait(struct wait *wait, struct task_struct *task,
					      __u64 now_ns)
{
	const struct task_counters *then = &wait->counters;
	__u64 since_ns = wait->run.since_ns;
	__u64 left_ns =
		since_ns + growth(then->ran_ns, task->se.sum_exec_runtime, since_ns, now_ns);

	stop_running(&wait->run, left_ns);
	wait->key.stack = (struct stack_ids){UNWALKED_STACK};
	wait->key.state = task->nvcsw == then->blocks ? STATE_RUNNABLE : STATE_BLOCKED;
	STORE_RELEASE(wait->since_ns, left_ns);
}

/* `task` is about to get the CPU. */
static __always_inline void resume_task(struct slot slot, struct wait *wait,
					struct task_struct *task, __u64 now_ns)
{
	bool follows_wakeups = records_wall_time() || settings.wakers;

	if (!wait->since_ns) {
		begin_missed_wait(wait, task, now_ns);
		slot.statistics->missed++;
	} else if (follows_wakeups && wait->key.state == STATE_BLOCKED && !wait->woken_ns) {
		/* Its time in the queue is not in its counters yet, so end_missed_wait() does it.
		 */
		if (records_wall_time())
			return;
		slot.statistics->missed++;
	}
	end_wait(slot, wait, now_ns);
	note_counters(wait, task);
}
