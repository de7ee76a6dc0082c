/*
 * The part of wall time that threads spend on a CPU; off_cpu.bpf.h has the rest.
 *
 * Switches time it exactly, and ticks only say where it went: each takes all that its thread has
 * run since the last one. What is left at an exit or a cut has no stack.
 */
#pragma once

#include "bpf/count.bpf.h"

/* Up to this much running time has the time of its tick. More is spread back to the last one. */
enum { MOST_UNSPREAD_NS = 20 * 1000 * 1000 };

static __always_inline bool records_wall_time(void)
{
	return settings.wait_kind == KIND_WALL;
}

static __always_inline struct wait *find_or_add_wait(struct slot slot, struct task_struct *task)
{
	__u32 tid = task->pid;
	struct wait *wait = bpf_map_lookup_elem(&waits, &tid);

	if (wait)
		return wait;
	bpf_map_update_elem(&waits, &tid, &slot.walker->new_wait, BPF_NOEXIST);
	wait = bpf_map_lookup_elem(&waits, &tid);
	if (!wait)
		__sync_fetch_and_add(&slot.statistics->lost_map_full, 1);
	return wait;
}

/* 0 on a kernel without CONFIG_SCHED_INFO. */
static __always_inline __u64 queued_ns(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
}

static __always_inline void note_counters(struct wait *wait, struct task_struct *task)
{
	wait->counters.ran_ns = task->se.sum_exec_runtime;
	wait->counters.queued_ns = queued_ns(task);
	wait->counters.blocks = task->nvcsw;
}

static __always_inline void start_running(struct run_time *run, __u64 now_ns)
{
	if (!run->owed_since_ns)
		run->owed_since_ns = now_ns;
	STORE_RELEASE(run->since_ns, now_ns);
}

/* Userspace may look meanwhile, and must not see this run twice. */
static __always_inline void stop_running(struct run_time *run, __u64 now_ns)
{
	__u64 since_ns = run->since_ns;

	READ_ONCE(run->since_ns) = 0;
	if (since_ns && since_ns < now_ns)
		STORE_RELEASE(run->owed_ns, run->owed_ns + now_ns - since_ns);
}

/* Counts what the thread has run under walker->key. */
static __always_inline void count_run(struct slot slot, struct run_time *run, __u64 now_ns)
{
	struct count_key *key = &slot.walker->key;

	key->kind = KIND_WALL;
	key->state = STATE_RUNNING;
	key->blocked_since_ns =
		run->owed_since_ns < READ_ONCE(last_cut_ns) ? run->owed_since_ns : 0;

	/* A tick wakes sleepers that are nearly due, so ticks can miss short bursts for long. */
	__u64 spread_ns = run->owed_ns > MOST_UNSPREAD_NS && run->owed_since_ns
				  ? now_ns - run->owed_since_ns
				  : 0;
	if (run->owed_ns)
		add_count(slot, (struct count_value){run->owed_ns, 1, now_ns, now_ns,
						     .spread_ns = spread_ns});
	READ_ONCE(run->owed_ns) = 0;
	READ_ONCE(run->owed_since_ns) = 0;
}

/* The tick's stack is in walker->key. */
static __always_inline void count_wall_tick(struct slot slot, struct task_struct *task,
					    __u64 now_ns)
{
	struct wait *wait = READ_ONCE(follows_switches) ? find_or_add_wait(slot, task) : 0;

	if (!wait)
		return;
	stop_running(&wait->run, now_ns);
	count_run(slot, &wait->run, now_ns);
	wait->key = slot.walker->key;
	note_counters(wait, task);
	start_running(&wait->run, now_ns);
}

/* Starts the clock of a thread that is new, or new as a target. */
static __always_inline void begin_life(struct task_struct *task, enum thread_state state)
{
	__u32 pid = target_process_id(task);
	struct slot slot;

	if (!pid || !find_slot(settings.iterator_slot, &slot))
		return;

	struct wait *wait = find_or_add_wait(slot, task);
	if (!wait || wait->key.tid)
		return;

	__u64 now_ns = bpf_ktime_get_ns();
	describe_task(task, pid, KIND_WALL, &wait->key);
	wait->key.state = state;
	note_counters(wait, task);
	if (state == STATE_RUNNING)
		start_running(&wait->run, now_ns);
	else
		STORE_RELEASE(wait->since_ns, now_ns);
}

static __always_inline void follow_exec(struct task_struct *task, __u32 old_tid)
{
	/* Any thread that calls exec takes the id of its process. */
	if (old_tid != (__u32)task->pid)
		bpf_map_delete_elem(&waits, &old_tid);
	begin_life(task, STATE_RUNNING);
}
