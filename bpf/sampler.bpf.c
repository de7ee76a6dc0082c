/* The kernel side's entry points. shared/sampler.h says how it talks to userspace. */
#include "bpf/kinds/programs.bpf.h"

SEC("tp_btf/sched_process_fork")
int on_fork(const __u64 *arguments)
{
	follow_fork((struct task_struct *)arguments[0], (struct task_struct *)arguments[1]);
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int on_birth(const __u64 *arguments)
{
	begin_life((struct task_struct *)arguments[0], STATE_RUNNABLE);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(const __u64 *arguments)
{
	follow_exec((struct task_struct *)arguments[0], (__u32)arguments[1]);
	return 0;
}

SEC("iter/task")
int for_each_task(struct bpf_iter__task *iterator)
{
	struct task_struct *task = iterator->task;

	if (task)
		adopt_task(task);
	return 0;
}
