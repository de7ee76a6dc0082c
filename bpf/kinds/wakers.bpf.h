/*
 * When a wait is ended, and by whom. The waker is the current task, unless this is an interrupt:
 * userspace tells that from the kernel's frames.
 *
 * The scheduler calls this with interrupts off, as it does switch_tasks(), so the two never nest,
 * and share a slot and its time budget.
 */
#pragma once

#include "bpf/kinds/place.bpf.h"
#include "bpf/runtimes/dispatch.bpf.h"

static __always_inline bool may_profile_bystander(struct task_struct *task, __u32 pid)
{
	if (!pid || settings.wakers == WAKERS_OF_TARGETS)
		return false;
	if (settings.wakers == WAKERS_OF_USER &&
	    (task->cred->uid.val != settings.uid || task->cred->euid.val != settings.uid))
		return false;

	/* So that userspace hears of its mappings from now on. */
	__u32 state = TARGET_ONLY_WAKES;
	return settings.target_kind != TARGET_PIDS || bpf_map_lookup_elem(&targets, &pid) ||
	       !bpf_map_update_elem(&targets, &pid, &state, BPF_NOEXIST);
}

/* Nonzero if it has user registers. Global for the stack's sake, as add_walkers_count() is. */
__noinline int begin_waker_sample(__u32 slot, __u32 pid, __u64 now_ns)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);
	struct task_struct *task = bpf_get_current_task_btf();

	if (!walker)
		return 0;
	begin_sample(walker, task, pid, settings.wait_kind, now_ns);
	return pid && load_saved_registers(walker, task);
}

/* `pid` is 0 if only its name may be shown. */
static __always_inline void identify_waker(void *context, struct slot slot, struct wait *wait,
					   __u32 pid, __u64 now_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct walker *walker = slot.walker;
	struct waker *waker = &wait->waker;
	const struct stack_ids *woken = &wait->key.stack;

	/* Outside a system call it is nearly always an interrupt, and the task has no part in it.
	 */
	bool has_registers = begin_waker_sample(walker->slot, pid, now_ns);
	struct place_request request = {
		has_registers && ARCH_IS_IN_SYSTEM_CALL(&walker->user), true,
		mix(mix(woken->user_callers, woken->kernel_callers), task->pid)};
	if (!identify_place(context, slot, &wait->waker_places, request))
		slot.statistics->reweighted++;

	waker->stack = walker->key.stack;
	if (has_registers && !request.has_user_stack)
		waker->stack.user_callers = UNWALKED_STACK;
	waker->name[0] = walker->key.process_name[0];
	waker->name[1] = walker->key.process_name[1];
	waker->pid = pid;
	waker->kind = task->pid ? WAKER_TASK : WAKER_IDLE_CPU;
}

/* It can come just before the switch that begins the wait. */
static __always_inline void wake_task(void *context, struct task_struct *woken)
{
	__u32 tid = woken->pid;
	struct wait *wait = bpf_map_lookup_elem(&waits, &tid);

	if (!wait)
		return;

	struct task_struct *task = bpf_get_current_task_btf();
	__u64 now_ns = bpf_ktime_get_ns();
	struct slot slot;
	if (settings.wakers && tid != (__u32)task->pid &&
	    find_own_slot(settings.wait_kind, &slot)) {
		__u32 pid = process_id(task);

		if (!target_process_id(task) && !may_profile_bystander(task, pid))
			pid = 0;
		dispatch_to_runtime(context, &on_waking_copies, pid);
		enter(slot);
		identify_waker(context, slot, wait, pid, now_ns);
		leave_and_pay(slot, now_ns);
	}
	READ_ONCE(wait->woken_ns) = now_ns;
}
