#include "agent/jit_maps/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/pidfd.h"
#include "base/quantity.h"
#include "base/words.h"
#include "symbolize/target/proc.h"
#include "symbolize/target/target_root.h"
#include "symbolize/target/tasks.h"

void runtime_process_read(const struct runtime_process *process, const char *name,
			  struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer buffer = {0};
	struct span text = process_read(process->pid, name, &buffer);

	/* While it lives, its pid cannot have passed to another. */
	if (runtime_process_is_alive(process))
		buffer_add(out, text);
}

void runtime_process_read_variable(const struct runtime_process *process, const char *name,
				   struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer environment = {0};
	AUTO(free) char *key = xasprintf("%s=", name);

	runtime_process_read(process, "environ", &environment);
	buffer_add(out, value_after_key(buffer_span(&environment), '\0', key));
}

bool runtime_process_init(struct runtime_process *process, pid_t pid)
{
	SCOPED(buffer_deinit) struct buffer status = {0};
	uint64_t inner_pid;
	uint64_t uid;
	uint64_t gid;

	*process = (struct runtime_process){.pid = pid, .inner_pid = pid};
	process->pidfd = pidfd_of(pid);
	process->root_fd = open(process_path(pid, "root").text, O_PATH | O_CLOEXEC);
	runtime_process_read(process, "status", &status);
	if (!process_status_number(buffer_span(&status), "NSpid:", STATUS_LAST, &inner_pid) ||
	    !process_status_number(buffer_span(&status), "Uid:", STATUS_EFFECTIVE_ID, &uid) ||
	    !process_status_number(buffer_span(&status), "Gid:", STATUS_EFFECTIVE_ID, &gid))
		return false;
	process->inner_pid = (pid_t)inner_pid;
	process->uid = (uid_t)uid;
	process->gid = (gid_t)gid;
	return process->root_fd >= 0 && runtime_process_is_alive(process);
}

void runtime_process_deinit(struct runtime_process *process)
{
	close_on_exit(&process->pidfd);
	close_on_exit(&process->root_fd);
}

bool runtime_process_is_alive(const struct runtime_process *process)
{
	struct pollfd exited = {.fd = process->pidfd, .events = POLLIN};

	return process->pidfd >= 0 && poll(&exited, 1, 0) == 0;
}

bool runtime_process_is_readable(const struct runtime_process *process)
{
	SCOPED(buffer_deinit) struct buffer arguments = {0};

	runtime_process_read(process, "cmdline", &arguments);
	return arguments.size;
}

bool runtime_process_catches(const struct runtime_process *process, int signal_number)
{
	SCOPED(buffer_deinit) struct buffer status = {0};
	uint64_t caught;

	runtime_process_read(process, "status", &status);
	return parse_hex(span_trim(value_after_key(buffer_span(&status), '\n', "SigCgt:")),
			 &caught) &&
	       (caught >> (signal_number - 1) & 1);
}

bool runtime_process_has_thread(const struct runtime_process *process, const char *name)
{
	SCOPED(vec_deinit) u32_vec tids = {0};

	process_list_threads(process->pid, &tids);
	vec_foreach (tid, &tids)
		if (!strcmp(task_read_name((pid_t)*tid).text, name))
			return true;
	return false;
}

bool runtime_process_shares_our_users(const struct runtime_process *process)
{
	struct stat ours;
	struct stat theirs;

	return stat("/proc/self/ns/user", &ours) < 0 ||
	       stat(process_path(process->pid, "ns/user").text, &theirs) < 0 ||
	       ours.st_ino == theirs.st_ino;
}

int runtime_process_open_tmp(const struct runtime_process *process)
{
	return target_root_locate(process->root_fd, "/tmp", O_DIRECTORY);
}
