#include "agent/web/api/processes.h"

#include <pwd.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/vec.h"
#include "symbolize/target/proc.h"

#define WATCH_NS (300 * NS_PER_MS)

enum { MOST_LISTED = 2000, LONGEST_TEXT = 1024 };

struct process {
	pid_t pid;
	struct process_stat stat;
	uint64_t recent_ticks; /* of CPU time, while we watched */
};

typedef VEC(struct process) process_vec;

static void list_processes(process_vec *ret)
{
	SCOPED(vec_deinit) u32_vec pids = {0};

	process_list_all(&pids);
	vec_foreach (pid, &pids) {
		struct process process = {(pid_t)*pid};

		if (process_read_stat(process.pid, &process.stat) && !process.stat.is_zombie &&
		    !process.stat.is_kernel_thread)
			vec_push(ret, process);
	}
}

static int busiest_first(const void *left, const void *right)
{
	const struct process *a = left;
	const struct process *b = right;

	return COMPARE(b->recent_ticks, a->recent_ticks)
		       ?: COMPARE(b->stat.cpu_ticks, a->stat.cpu_ticks);
}

static void put_command(struct json_writer *out, pid_t pid)
{
	char command[LONGEST_TEXT + 1];

	process_read_command(pid, command, sizeof(command));
	json_put_text(out, "command", command);
}

static void put_user(struct json_writer *out, pid_t pid)
{
	char text[LONGEST_TEXT] = "";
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

void processes_write(struct json_writer *out)
{
	SCOPED(vec_deinit) process_vec processes = {0};
	uint64_t start_ns = monotonic_ns();
	list_processes(&processes);

	struct timespec pause = timespec_from_ns(WATCH_NS);
	nanosleep(&pause, NULL);

	double ticks_per_cpu = (double)(monotonic_ns() - start_ns) / (double)NS_PER_SECOND *
			       (double)sysconf(_SC_CLK_TCK);
	vec_foreach (process, &processes) {
		struct process_stat later;

		if (process_read_stat(process->pid, &later) &&
		    later.cpu_ticks > process->stat.cpu_ticks)
			process->recent_ticks = later.cpu_ticks - process->stat.cpu_ticks;
	}
	vec_sort(&processes, busiest_first);

	json_open(out, NULL, '[');
	for (size_t i = 0; i < processes.count && i < MOST_LISTED; i++) {
		const struct process *process = &processes.items[i];

		json_open(out, NULL, '{');
		json_put_u64(out, "pid", (uint64_t)process->pid);
		json_put_text(out, "name", process->stat.name);
		put_command(out, process->pid);
		put_user(out, process->pid);
		json_put_real(out, "cpu", 100 * (double)process->recent_ticks / ticks_per_cpu);
		json_close(out, '}');
	}
	json_close(out, ']');
}
