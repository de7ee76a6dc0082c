/* The kernel side's entry points. shared/sampler.h says how it talks to userspace. */
#include "bpf/kinds/programs.bpf.h"

SEC("tp_btf/sched_process_fork")
int on_fork(const __u64 *arguments)
{
	follow_fork((struct task_struct *)arguments[0], (struct task_struct *)arguments[1]);
	return 0;
}

SEC("iter/task")
int for_each_task(struct bpf_iter__task *iterator)
{
	struct task_struct *task = iterator->task;

	if (task)
		adopt_wait(task);
	return 0;
}
