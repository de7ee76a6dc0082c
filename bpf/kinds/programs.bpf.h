/* The program of each kind of profile. */
#pragma once

#include "bpf/kinds/off_cpu.bpf.h"
#include "bpf/kinds/on_cpu.bpf.h"
#include "bpf/kinds/wakers.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("perf_event")
int on_tick(struct bpf_perf_event_data *event)
{
	sample_tick(event);
	return 0; /* so perf writes no sample of its own */
}

/* The tests' stand-in for a kernel that runs no program while certain tasks are on the CPU. */
static __always_inline bool is_untraced(void)
{
	return settings.untraced_pid &&
	       process_id(bpf_get_current_task_btf()) == settings.untraced_pid;
}

/* The arguments are preempt, prev, next and prev_state. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	if (!is_untraced())
		switch_tasks(arguments, arguments[0] & 1, (struct task_struct *)arguments[2],
			     (unsigned int)arguments[3]);
	return 0;
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
	if (!is_untraced())
		wake_task(arguments, (struct task_struct *)arguments[0]);
	return 0;
}
