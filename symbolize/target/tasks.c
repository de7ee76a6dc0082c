#include "symbolize/target/tasks.h"

#include <sys/param.h>

#include "base/buffer.h"
#include "base/idmap.h"
#include "base/quantity.h"
#include "base/words.h"
#include "symbolize/target/proc.h"

struct task_name task_name_of(struct span name)
{
	struct task_name kept = {0};

	memcpy(kept.text, name.data, strnlen(name.data, MIN(name.size, sizeof(kept.text) - 1)));
	return kept;
}

struct task_name task_read_name(pid_t tid)
{
	SCOPED(buffer_deinit) struct buffer buffer = {0};
	struct span name = process_read(tid, "comm", &buffer);

	span_drop_suffix(&name, SPAN("\n"));
	return task_name_of(name);
}

static uint32_t status_number(struct span status, const char *key)
{
	uint64_t number;

	return process_status_number(status, key, STATUS_LAST, &number) ? (uint32_t)number : 0;
}

struct error *process_resolve(pid_t id, pid_t *ret_pid)
{
	SCOPED(buffer_deinit) struct buffer buffer = {0};
	struct span status = process_read(id, "status", &buffer);

	*ret_pid = (pid_t)status_number(status, "Tgid:");
	if (!*ret_pid)
		return error_new("no such process: %d; find its pid with ps, or use --name", id);
	if (span_starts_with(span_trim(value_after_key(status, '\n', "State:")), SPAN("Z")) &&
	    status_number(status, "Threads:") <= 1)
		return error_new("process %d has exited, and only waits for its parent", id);
	return NULL;
}

void processes_add_descendants(u32_vec *pids)
{
	SCOPED(vec_deinit) u32_vec all = {0};
	SCOPED(idmap_deinit) struct idmap parents = {0};
	SCOPED(idmap_deinit) struct idmap roots = {0};

	vec_foreach (pid, pids)
		idmap_slot(&roots, *pid);
	process_list_all(&all);
	vec_foreach (pid, &all) {
		struct process_stat stat;

		if (process_read_stat((pid_t)*pid, &stat))
			*idmap_slot(&parents, *pid) = (uint64_t)stat.parent;
	}

	vec_foreach (pid, &all) {
		if (idmap_find(&roots, *pid))
			continue;

		/* Counted, since pids reused during the scan could make a cycle. */
		const uint64_t *ancestor = idmap_find(&parents, *pid);
		for (size_t left = all.count; left && ancestor && !idmap_find(&roots, *ancestor);
		     left--)
			ancestor = idmap_find(&parents, *ancestor);
		if (ancestor && idmap_find(&roots, *ancestor))
			vec_push(pids, *pid);
	}
}

void processes_add_named(const char *name, u32_vec *pids)
{
	SCOPED(vec_deinit) u32_vec all = {0};
	struct task_name wanted = task_name_of(span_of(name));

	process_list_all(&all);
	vec_foreach (pid, &all)
		if (!strcmp(task_read_name((pid_t)*pid).text, wanted.text))
			vec_push(pids, *pid);
}
