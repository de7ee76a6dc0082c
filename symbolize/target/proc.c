#include "symbolize/target/proc.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/words.h"
#include "symbolize/target/job.h"

enum { MAX_PROC_FILE_SIZE = 256 * 1024 * 1024 };

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	STAT_STATE = 3,
	STAT_PARENT,
	STAT_FLAGS = 9,
	STAT_UTIME = 14,
	STAT_STIME,
	STAT_START_TIME = 22
};

/* The kernel's PF_EXITING and PF_KTHREAD. */
enum { TASK_IS_EXITING = 0x4, TASK_IS_KERNEL_THREAD = 0x200000 };

struct process_path process_path(pid_t tid, const char *entry)
{
	struct process_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", tid, entry);
	return path;
}

struct span process_read(pid_t tid, const char *entry, struct buffer *buffer)
{
	buffer->size = 0;

	AUTO(error_free)
	struct error *err =
		buffer_read_file(buffer, process_path(tid, entry).text, MAX_PROC_FILE_SIZE);
	if (err)
		buffer->size = 0;
	return buffer_span(buffer);
}

void process_read_command(pid_t pid, char *ret, size_t size)
{
	SCOPED(buffer_deinit) struct buffer command = {0};

	process_read(pid, "cmdline", &command);
	for (size_t i = 0; i < command.size; i++)
		if (!command.data[i])
			command.data[i] = ' ';
	snprintf(ret, size, "%.*s", SPAN_ARG(span_trim(buffer_span(&command))));
}

static void list_numbered_entries(const char *path, u32_vec *numbers)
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

void process_list_all(u32_vec *pids)
{
	list_numbered_entries("/proc", pids);
}

void process_list_threads(pid_t pid, u32_vec *tids)
{
	list_numbered_entries(process_path(pid, "task").text, tids);
}

bool process_exists(pid_t pid)
{
	return pid > 0 && (!kill(pid, 0) || errno != ESRCH);
}

bool process_read_stat(pid_t tid, struct process_stat *ret)
{
	SCOPED(buffer_deinit) struct buffer text = {0};
	struct span rest = process_read(tid, "stat", &text);
	uint64_t fields[STAT_START_TIME + 1] = {0};

	/* The name may hold anything, parentheses too. */
	span_cut(&rest, '(');
	const char *name_end = memrchr(rest.data, ')', rest.size);
	if (!name_end)
		return false;

	struct span name = {rest.data, (size_t)(name_end - rest.data)};
	rest = span_trim(span_skip(rest, name.size + 1));
	*ret = (struct process_stat){.is_runnable = span_starts_with(rest, SPAN("R")),
				     .is_stopped = span_starts_with(rest, SPAN("T")) ||
						   span_starts_with(rest, SPAN("t")),
				     .is_zombie = span_starts_with(rest, SPAN("Z"))};
	snprintf(ret->name, sizeof(ret->name), "%.*s", SPAN_ARG(name));
	for (size_t i = STAT_STATE; i < ARRAY_SIZE(fields); i++)
		parse_decimal(span_cut(&rest, ' '), &fields[i]);
	ret->is_exiting = fields[STAT_FLAGS] & TASK_IS_EXITING;
	ret->is_kernel_thread = fields[STAT_FLAGS] & TASK_IS_KERNEL_THREAD;
	ret->parent = (pid_t)fields[STAT_PARENT];
	ret->cpu_ticks = fields[STAT_UTIME] + fields[STAT_STIME];
	ret->start_ticks = fields[STAT_START_TIME];
	return true;
}

static bool thread_is_live(pid_t tid)
{
	struct process_stat stat;

	return process_read_stat(tid, &stat) && !stat.is_exiting;
}

pid_t process_live_thread(pid_t pid)
{
	SCOPED(vec_deinit) u32_vec tids = {0};

	if (thread_is_live(pid))
		return pid;
	process_list_threads(pid, &tids);
	vec_foreach (tid, &tids)
		if (thread_is_live((pid_t)*tid))
			return (pid_t)*tid;
	return 0;
}

bool process_status_number(struct span status, const char *key, enum status_column column,
			   uint64_t *ret)
{
	struct span numbers = value_after_key(status, '\n', key);
	struct span number = SPAN("");

	for (unsigned i = 0; i <= column && numbers.size; i++)
		number = take_first_word(&numbers);
	return parse_decimal(number, ret);
}

bool process_identify(pid_t pid, struct process_identity *ret)
{
	SCOPED(buffer_deinit) struct buffer status = {0};
	struct process_stat stat;
	uint64_t inner_pid, owner;

	if (!process_read(pid, "status", &status).size ||
	    !process_status_number(buffer_span(&status), "Uid:", STATUS_LAST, &owner) ||
	    !process_read_stat(pid, &stat))
		return false;
	if (!process_status_number(buffer_span(&status), "NStgid:", STATUS_LAST, &inner_pid))
		inner_pid = (uint64_t)pid;

	uint64_t boot_ns = realtime_ns() - clock_ns(CLOCK_BOOTTIME);
	*ret = (struct process_identity){
		.inner_pid = (pid_t)inner_pid,
		.owner = (uid_t)owner,
		.started_ns = boot_ns +
			      stat.start_ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)),
	};
	return true;
}

/* "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE   PATH" */
bool process_parse_mapping(struct span line, struct perf_mmap *ret)
{
	struct span start = span_cut(&line, '-');
	struct span end = span_cut(&line, ' ');
	uint64_t end_address, major, minor;

	*ret = (struct perf_mmap){.executable = span_contains(span_cut(&line, ' '), SPAN("x"))};
	if (!parse_hex(start, &ret->start) || !parse_hex(end, &end_address) ||
	    !parse_hex(span_cut(&line, ' '), &ret->file_offset) ||
	    !parse_hex(span_cut(&line, ':'), &major) || !parse_hex(span_cut(&line, ' '), &minor) ||
	    !parse_decimal(span_cut(&line, ' '), &ret->inode))
		return false;
	while (span_drop_prefix(&line, SPAN(" ")))
		continue;
	ret->size = end_address - ret->start;
	ret->device = minor << 32 | major; /* as the two lie in a record */
	ret->path = line;
	return true;
}

static bool read_maps(struct process_maps *maps, pid_t pid)
{
	maps->tid = pid;
	if (!process_read(pid, "maps", &maps->text).size) {
		/* A main thread that has exited has no memory, but its process may live on. */
		maps->tid = process_live_thread(pid);
		if (!maps->tid || maps->tid == pid ||
		    !process_read(maps->tid, "maps", &maps->text).size)
			return false;
	}

	char *rest = (char *)buffer_text(&maps->text);
	for (char *line; (line = strsep(&rest, "\n"));) {
		struct perf_mmap mmap;

		if (process_parse_mapping(span_of(line), &mmap))
			vec_push(&maps->mmaps, mmap);
	}
	return maps->mmaps.count > 0;
}

struct maps_job {
	struct job job;
	pid_t pid;
	struct process_maps maps;
};

static void run_maps_job(struct job *base)
{
	struct maps_job *job = (struct maps_job *)base;

	read_maps(&job->maps, job->pid);
}

static void maps_job_deinit(struct job *job)
{
	process_maps_deinit(&((struct maps_job *)job)->maps);
}

bool process_maps_read(struct process_maps *maps, pid_t pid)
{
	SCOPED(job_release) struct maps_job *job = xmalloc(sizeof(*job));

	*job = (struct maps_job){
		{run_maps_job, maps_job_deinit, .resource = resource_of_process(pid)}, pid};
	if (job_call(&job->job)) {
		*maps = job->maps;
		job->maps = (struct process_maps){0};
	}
	return maps->mmaps.count;
}

void process_maps_deinit(struct process_maps *maps)
{
	vec_deinit(&maps->mmaps);
	buffer_deinit(&maps->text);
}
