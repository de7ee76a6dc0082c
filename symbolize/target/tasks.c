#include "symbolize/target/tasks.h"

#include <dirent.h>
#include <sys/param.h>

#include "base/buffer.h"
#include "base/quantity.h"
#include "base/words.h"
#include "symbolize/target/proc.h"

enum { PROC_FILE_LIMIT = 1024 * 1024 };

struct task_name task_name_of(struct span name)
{
	struct task_name kept = {0};

	memcpy(kept.text, name.data, strnlen(name.data, MIN(name.size, sizeof(kept.text) - 1)));
	return kept;
}

/* Empty if the task is gone. */
static struct span read_task_file(pid_t tid, const char *name, struct buffer *buffer)
{
	error_free(buffer_read_file(buffer, process_path(tid, name).text, PROC_FILE_LIMIT));
	return buffer_span(buffer);
}

struct task_name task_read_name(pid_t tid)
{
	SCOPED(buffer_deinit) struct buffer buffer = {0};
	struct span name = read_task_file(tid, "comm", &buffer);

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
	struct span status = read_task_file(id, "status", &buffer);

	*ret_pid = (pid_t)status_number(status, "Tgid:");
	if (!*ret_pid)
		return error_new("no such process: %d; find its pid with ps, or use --name", id);
	if (span_starts_with(span_trim(value_after_key(status, '\n', "State:")), SPAN("Z")) &&
	    status_number(status, "Threads:") <= 1)
		return error_new("process %d has exited, and only waits for its parent", id);
	return NULL;
}

static void add_numbered_entries(const char *path, u32_vec *numbers)
{
	DIR *folder = opendir(path);

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		uint64_t number;

		if (parse_decimal(span_of(entry->d_name), &number))
			vec_push(numbers, (uint32_t)number);
	}
	closedir(folder);
}

void processes_add_descendants(u32_vec *pids)
{
	SCOPED(vec_deinit) u32_vec all = {0};
	SCOPED(idmap_deinit) struct idmap parents = {0};
	SCOPED(idmap_deinit) struct idmap roots = {0};

	vec_foreach (pid, pids)
		idmap_slot(&roots, *pid);
	add_numbered_entries("/proc", &all);
	vec_foreach (pid, &all) {
		SCOPED(buffer_deinit) struct buffer buffer = {0};

		*idmap_slot(&parents, *pid) =
			status_number(read_task_file((pid_t)*pid, "status", &buffer), "PPid:");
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

	add_numbered_entries("/proc", &all);
	vec_foreach (pid, &all)
		if (!strcmp(task_read_name((pid_t)*pid).text, wanted.text))
			vec_push(pids, *pid);
}

void process_add_threads(pid_t pid, u32_vec *tids)
{
	add_numbered_entries(process_path(pid, "task").text, tids);
}
