/*
 * A tick of the sampling event.
 *
 * A walk runs with interrupts off, so each CPU has a budget for them. Over it, only every n-th
 * tick is walked, and carries the weight of those skipped before it. n follows the cost in the
 * last window and not the cost of the last stack, which would shift weight from deep stacks to
 * whatever runs after them.
 */
#pragma once

#include "bpf/kinds/wait_end.bpf.h"
#include "bpf/runtimes/dispatch.bpf.h"
#include "bpf/walk/walk.bpf.h"

#define MAX_STRIDE 1024

static __always_inline void spend_budget(struct walker *walker, __u64 now_ns, __u64 busy_ns)
{
	__u64 elapsed_ns = now_ns + busy_ns - walker->window_start_ns;

	walker->window_busy_ns += busy_ns;
	if (elapsed_ns < BUDGET_WINDOW_NS &&
	    walker->window_busy_ns < 2 * BUDGET_WINDOW_NS * BUDGET_PERCENT / 100)
		return;

	/* At most doubled: one walk that the hypervisor paused says little. */
	__u64 old = walker->stride ? walker->stride : 1;
	__u64 stride = old * walker->window_busy_ns * 100 / (elapsed_ns * BUDGET_PERCENT + 1) + 1;
	stride = stride > 2 * old ? 2 * old : stride;
	walker->stride = stride > MAX_STRIDE ? MAX_STRIDE : stride;
	walker->window_start_ns = now_ns + busy_ns;
	walker->window_busy_ns = 0;
}

static __always_inline bool identify_stacks(struct bpf_perf_event_data *event,
					    struct walker *walker, struct task_struct *task)
{
	if (ARCH_IS_USER_MODE(&event->regs)) {
		/* Word by word, which is the only way that the verifier lets a context be read. */
#pragma unroll
		for (unsigned int i = 0; i < sizeof(event->regs) / 8; i++)
			((__u64 *)&walker->user)[i] = ((const volatile __u64 *)&event->regs)[i];
		return identify_user_stack(walker->slot);
	}

	long size = bpf_get_stack(event, walker->piece.frames, MAX_KERNEL_FRAMES * 8, 0);
	return identify_kernel_stack(walker->slot, (int)size) &&
	       (!load_saved_registers(walker, task) || identify_user_stack(walker->slot));
}

static __always_inline void sample_tick(struct bpf_perf_event_data *event)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = target_process_id(task);
	struct slot slot;

	dispatch_to_runtime(event, &on_tick_copies, pid);
	if (!pid || !find_own_slot(KIND_CPU, &slot))
		return;

	struct walker *walker = slot.walker;
	walker->pending.amount += settings.weigh_by_period ? event->sample_period : 1;
	if (++walker->pending.samples < walker->stride)
		return;

	struct count_value value = walker->pending;
	walker->pending = (struct count_value){0};
	value.first_ns = value.last_ns = bpf_ktime_get_ns();

	enter(slot);
	if (records_wall_time())
		end_missed_wait(walker->slot, value.first_ns);
	begin_sample(walker, task, pid, KIND_CPU, value.first_ns);

	bool is_identified = identify_stacks(event, walker, task);

	/* The timer drops the ticks that fall due while a walk outlasts its period. */
	if (settings.tick_ns) {
		value.samples += (bpf_ktime_get_ns() - value.first_ns) / settings.tick_ns;
		value.amount = value.samples;
	}
	slot.statistics->taken += value.samples;
	slot.statistics->reweighted += value.samples - 1;
	if (settings.counts_ticks && is_identified)
		add_count(slot, value);
	else if (settings.counts_ticks)
		slot.statistics->lost_ring_full += value.samples;
	if (records_wall_time() && is_identified)
		count_wall_tick(slot, task, value.first_ns);
	spend_budget(walker, value.first_ns, leave(slot, value.first_ns));
}
