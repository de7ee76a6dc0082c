#include "agent/web/api/processes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>

#include "agent/web/http/json_builder.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "base/vec.h"
#include "symbolize/target/proc.h"

#define WATCH_NS (300 * NS_PER_MS)

enum { MOST_LISTED = 2000, PROC_TEXT_BYTES = 1024, NAME_BYTES = 64 };

/* The fields of /proc/PID/stat, numbered as in proc(5), and PF_KTHREAD among its flags. */
enum { STAT_STATE = 3, STAT_FLAGS = 9, STAT_UTIME = 14, STAT_STIME = 15 };
enum { KERNEL_THREAD_FLAG = 0x00200000 };

struct process {
	pid_t pid;
	char name[NAME_BYTES];
	uint64_t ticks;	       /* of CPU time, since it started */
	uint64_t recent_ticks; /* while we watched */
	bool runs_a_program;   /* not a kernel thread, nor a zombie */
};

typedef VEC(struct process) process_vec;

/* The start of a file in /proc/PID; empty if the process is gone. */
static struct span read_start(pid_t pid, const char *file, char bytes[static PROC_TEXT_BYTES])
{
	AUTO(close) int fd = open(process_path(pid, file).text, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, bytes, PROC_TEXT_BYTES);

	return (struct span){bytes, size > 0 ? (size_t)size : 0};
}

static bool read_process(pid_t pid, struct process *ret)
{
	char bytes[PROC_TEXT_BYTES];
	struct span rest = read_start(pid, "stat", bytes);

	span_cut(&rest, '(');

	const char *name_end = memrchr(rest.data, ')', rest.size);
	if (!name_end)
		return false;
	*ret = (struct process){.pid = pid};
	snprintf(ret->name, sizeof(ret->name), "%.*s", (int)(name_end - rest.data), rest.data);
	rest = span_trim(span_skip(rest, (size_t)(name_end + 1 - rest.data)));

	uint64_t fields[STAT_STIME + 1] = {0};
	bool is_zombie = span_starts_with(rest, SPAN("Z"));
	for (size_t i = STAT_STATE; i < ARRAY_SIZE(fields); i++)
		parse_decimal(span_cut(&rest, ' '), &fields[i]);
	ret->ticks = fields[STAT_UTIME] + fields[STAT_STIME];
	ret->runs_a_program = !is_zombie && !(fields[STAT_FLAGS] & KERNEL_THREAD_FLAG);
	return true;
}

char *process_name(pid_t pid)
{
	struct process process;

	return read_process(pid, &process) ? xstrdup(process.name) : NULL;
}

static struct error *list_processes(process_vec *ret)
{
	DIR *proc = opendir("/proc");
	if (!proc)
		return error_system(errno, "/proc");

	for (struct dirent *entry; (entry = readdir(proc));) {
		struct process process;
		uint64_t pid;

		if (parse_decimal(span_of(entry->d_name), &pid) &&
		    read_process((pid_t)pid, &process) && process.runs_a_program)
			vec_push(ret, process);
	}
	closedir(proc);
	return NULL;
}

static int busiest_first(const void *left, const void *right)
{
	const struct process *a = left;
	const struct process *b = right;

	return COMPARE(b->recent_ticks, a->recent_ticks) ?: COMPARE(b->ticks, a->ticks);
}

static void put_command(struct buffer *out, pid_t pid)
{
	char bytes[PROC_TEXT_BYTES];
	struct span command = read_start(pid, "cmdline", bytes);

	for (size_t i = 0; i < command.size; i++)
		if (!bytes[i])
			bytes[i] = ' ';
	json_put_span(out, "command", span_trim(command));
}

static void put_user(struct buffer *out, pid_t pid)
{
	char text[PROC_TEXT_BYTES] = "";
	struct passwd account;
	struct passwd *found = NULL;
	struct stat folder;

	if (stat(process_path(pid, "").text, &folder) == 0) {
		getpwuid_r(folder.st_uid, &account, text, sizeof(text), &found);
		if (!found)
			snprintf(text, sizeof(text), "%u", folder.st_uid);
	}
	json_put_text(out, "user", found ? found->pw_name : text);
}

struct error *processes_write(struct buffer *out)
{
	SCOPED(vec_deinit) process_vec processes = {0};
	uint64_t start_ns = monotonic_ns();
	struct error *err = list_processes(&processes);
	if (err)
		return err;

	struct timespec pause = timespec_from_ns(WATCH_NS);
	nanosleep(&pause, NULL);

	double ticks_per_cpu = (double)(monotonic_ns() - start_ns) / (double)NS_PER_SECOND *
			       (double)sysconf(_SC_CLK_TCK);
	vec_foreach (process, &processes) {
		struct process later;

		if (read_process(process->pid, &later) && later.ticks > process->ticks)
			process->recent_ticks = later.ticks - process->ticks;
	}
	vec_sort(&processes, busiest_first);

	json_open(out, NULL, '[');
	for (size_t i = 0; i < processes.count && i < MOST_LISTED; i++) {
		const struct process *process = &processes.items[i];

		json_open(out, NULL, '{');
		json_put_u64(out, "pid", (uint64_t)process->pid);
		json_put_text(out, "name", process->name);
		put_command(out, process->pid);
		put_user(out, process->pid);
		json_put_real(out, "cpu", 100 * (double)process->recent_ticks / ticks_per_cpu);
		json_close(out, '}');
	}
	json_close(out, ']');
	return NULL;
}
