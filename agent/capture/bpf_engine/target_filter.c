#include "agent/capture/bpf_engine/target_filter.h"

#include <bpf/bpf.h>

enum verdict { VERDICT_NONE, VERDICT_TARGET, VERDICT_BYSTANDER };

/* The last answer is kept, since a JIT that flips its pages' protection writes records in floods.
 */
static uint32_t state_of(struct target_filter *filter, uint32_t pid)
{
	if (pid != filter->last_pid &&
	    bpf_map_lookup_elem(filter->sampler->targets_fd, &pid, &filter->last_state) < 0)
		filter->last_state = 0;
	filter->last_pid = pid;
	return filter->last_state;
}

static bool is_followed(struct target_filter *filter, const struct perf_record *record)
{
	if (record->type != PERF_RECORD_FORK)
		return state_of(filter, record->pid);

	/* A child joins the targets only just after its record is written. A waker's never does. */
	uint32_t state = state_of(filter, record->task.parent_pid);
	return state && (state != TARGET_ONLY_WAKES || record->pid == record->task.parent_pid);
}

static enum verdict judge_name(const struct target_filter *filter, struct task_name name)
{
	struct task_name wanted = task_name_of(span_of(filter->setup->target->name));

	return !name.text[0]			? VERDICT_NONE
	       : strcmp(name.text, wanted.text) ? VERDICT_BYSTANDER
						: VERDICT_TARGET;
}

/* None if it is gone. */
static enum verdict judge_process(struct target_filter *filter, uint32_t pid)
{
	bool is_below;

	if (filter->setup->target->name)
		return judge_name(filter, task_read_name((pid_t)pid));
	filter->cgroups = filter->cgroups ?: cgroups_new();
	if (!cgroups_is_below(filter->cgroups, filter->sampler->cgroup_id, (pid_t)pid,
			      &filter->known_cgroups, &is_below))
		return VERDICT_NONE;
	return is_below ? VERDICT_TARGET : VERDICT_BYSTANDER;
}

static enum verdict verdict_on(struct target_filter *filter, uint32_t pid)
{
	uint64_t *verdict = idmap_slot(&filter->verdicts, pid);

	if (*verdict == VERDICT_NONE)
		*verdict = judge_process(filter, pid);
	return (enum verdict) * verdict;
}

/* A target that has left the cgroup costs only its records, until the next reset. */
static enum verdict judge_new_name(struct target_filter *filter, const struct perf_record *record)
{
	const uint64_t *known = idmap_find(&filter->verdicts, record->pid);

	if (filter->setup->target->name)
		return judge_name(filter, task_name_of(record->comm.name));
	return known && *known == VERDICT_TARGET ? VERDICT_TARGET
						 : judge_process(filter, record->pid);
}

static void follow(struct target_filter *filter, const struct perf_record *record)
{
	enum verdict verdict = VERDICT_NONE;

	if (record->type == PERF_RECORD_FORK && record->pid != record->task.parent_pid)
		verdict = verdict_on(filter, record->task.parent_pid);
	else if (record->type == PERF_RECORD_COMM && record->pid == record->tid)
		verdict = judge_new_name(filter, record);
	if (verdict != VERDICT_NONE)
		*idmap_slot(&filter->verdicts, record->pid) = verdict;
}

enum relevance target_filter_judge(struct target_filter *filter, const struct perf_record *record)
{
	const struct capture_target *target = filter->setup->target;

	if (!record->pid)
		return RECORD_IS_IGNORED;
	if (filter->setup->pids->count) {
		if (record->type != PERF_RECORD_MMAP)
			filter->last_pid = 0;
		return is_followed(filter, record) ? RECORD_IS_WANTED : RECORD_IS_IGNORED;
	}
	if (!target->name && !target->cgroup)
		return RECORD_IS_WANTED;
	follow(filter, record);
	return record->type == PERF_RECORD_MMAP &&
			       verdict_on(filter, record->pid) == VERDICT_BYSTANDER
		       ? RECORD_IS_SKIPPED
		       : RECORD_IS_WANTED;
}

void target_filter_reset(struct target_filter *filter)
{
	idmap_deinit(&filter->verdicts);
	idmap_deinit(&filter->known_cgroups);
	filter->last_pid = 0;
}

void target_filter_deinit(struct target_filter *filter)
{
	target_filter_reset(filter);
	cgroups_free(filter->cgroups);
}
