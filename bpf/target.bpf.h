/* Which tasks are sampled, and what they are called. */
#pragma once

#include "bpf/state.bpf.h"

enum { MAX_NAMESPACE_DEPTH = 32, MAX_CGROUP_DEPTH = 32 };

/* `address` is that of a struct pid. Global, so that the verifier goes through the loop once. */
__noinline int translate_pid(__u64 address)
{
	struct pid *pid = (struct pid *)address;
	unsigned int deepest = BPF_CORE_READ(pid, level);
	void *numbers = (void *)pid + bpf_core_field_offset(pid->numbers);

	for (unsigned int level = 1; level <= MAX_NAMESPACE_DEPTH && level <= deepest; level++) {
		struct upid *number = numbers + level * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* The thread's id as the agent sees it; 0 for the idle task and for tasks outside our namespace. */
static __always_inline __u32 thread_id(struct task_struct *task)
{
	if (!settings.pid_namespace)
		return task->pid;
	return translate_pid((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline __u32 process_id(struct task_struct *task)
{
	return settings.pid_namespace ? thread_id(task->group_leader) : (__u32)task->tgid;
}

static __always_inline bool is_under_cgroup(struct task_struct *task)
{
	struct cgroup *cgroup = task->cgroups->dfl_cgrp;

	for (int i = 0; i < MAX_CGROUP_DEPTH; i++) {
		if (cgroup->kn->id == settings.cgroup_id)
			return true;

		struct cgroup_subsys_state *parent = cgroup->self.parent;
		if (!parent)
			break;
		cgroup = parent->cgroup;
	}
	return false;
}

static __always_inline void read_name(struct task_struct *task, __u64 *ret)
{
	/* Old kernels leave the tail of a longer, earlier name behind the NUL. */
	ret[0] = ret[1] = 0;
	bpf_probe_read_kernel_str(ret, TASK_NAME_SIZE, task->comm);
}

/* Quicker, but with whatever follows the NUL. */
static __always_inline void copy_name(struct task_struct *task, __u64 *ret)
{
	const __u64 *name = (const __u64 *)task->comm;

	OPAQUE(name); /* or clang would load it byte by byte */
	ret[0] = name[0];
	ret[1] = name[1];
}

/* The task's process id if it is to be sampled, else 0. */
static __always_inline __u32 target_process_id(struct task_struct *task)
{
	__u32 pid = process_id(task);

	if (!pid)
		return 0;
	if (settings.target_kind == TARGET_PIDS) {
		__u32 *state = bpf_map_lookup_elem(&targets, &pid);

		if (!state || *state == TARGET_ONLY_WAKES ||
		    (*state == TARGET_AWAITS_EXEC && (task->group_leader->flags & PF_FORKNOEXEC)))
			return 0;
	} else if (settings.target_kind == TARGET_NAME) {
		__u64 name[TASK_NAME_SIZE / 8];

		read_name(task->group_leader, name);
		if (name[0] != settings.name[0] || name[1] != settings.name[1])
			return 0;
	} else if (settings.target_kind == TARGET_CGROUP && !is_under_cgroup(task)) {
		return 0;
	}
	return pid;
}

/* All of the key but the stack. */
static __always_inline void describe_task(struct task_struct *task, __u32 pid, __u32 kind,
					  struct count_key *key)
{
	key->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
	key->blocked_since_ns = 0;
	key->pid = pid;
	key->tid = thread_id(task);
	key->kind = kind;
	key->state = STATE_RUNNING;
	key->waker = (struct waker){0};
	copy_name(task->group_leader, key->process_name);
	copy_name(task, key->thread_name);
}

static __always_inline void inherit_target(__u32 parent_pid, __u32 child_pid)
{
	__u32 state = TARGET_SAMPLED;
	__u32 slot = 0;
	const __u32 *parent = bpf_map_lookup_elem(&targets, &parent_pid);

	if (!parent || *parent == TARGET_ONLY_WAKES) {
		bpf_map_delete_elem(&targets, &child_pid);
	} else if (bpf_map_update_elem(&targets, &child_pid, &state, BPF_ANY)) {
		struct slot_statistics *counted = bpf_map_lookup_elem(&statistics, &slot);

		if (counted)
			__sync_fetch_and_add(&counted->untracked, 1);
	}
}

/* Every new process passes here, so a reused pid is right even if its last owner's entry stayed. */
static __always_inline void follow_fork(struct task_struct *parent, struct task_struct *child)
{
	__u32 parent_pid = process_id(parent);
	__u32 child_pid = process_id(child);

	if (child_pid == parent_pid)
		return;
	if (settings.target_kind == TARGET_PIDS)
		inherit_target(parent_pid, child_pid);

	const struct interpreter_layout *layout = bpf_map_lookup_elem(&interpreters, &parent_pid);
	if (layout)
		bpf_map_update_elem(&interpreters, &child_pid, layout, BPF_ANY);
}
