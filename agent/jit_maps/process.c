#include "agent/jit_maps/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "base/quantity.h"
#include "base/words.h"
#include "symbolize/target/proc.h"
#include "symbolize/target/target_root.h"

enum { MAX_PROC_FILE_SIZE = 4 * 1024 * 1024 };

void runtime_process_read(const struct runtime_process *process, const char *name,
			  struct buffer *out)
{
	AUTO(close) int fd = openat(process->proc_fd, name, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		error_free(buffer_read_fd(out, fd, MAX_PROC_FILE_SIZE));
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
	process->pidfd = pidfd_open(pid, 0);
	process->proc_fd = open(process_path(pid, "").text, O_PATH | O_CLOEXEC);
	process->root_fd = openat(process->proc_fd, "root", O_PATH | O_CLOEXEC);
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
	close_on_exit(&process->proc_fd);
	close_on_exit(&process->root_fd);
}

bool runtime_process_is_alive(const struct runtime_process *process)
{
	struct pollfd exited = {.fd = process->pidfd, .events = POLLIN};

	return process->pidfd >= 0 && poll(&exited, 1, 0) == 0;
}

bool runtime_process_is_readable(const struct runtime_process *process)
{
	AUTO(close) int fd = openat(process->proc_fd, "cmdline", O_RDONLY | O_CLOEXEC);
	char first;

	return fd >= 0 && read(fd, &first, 1) == 1;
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
	DIR *threads = fdopendir(openat(process->proc_fd, "task", O_RDONLY | O_CLOEXEC));
	SCOPED(buffer_deinit) struct buffer comm = {0};
	bool found = false;

	if (!threads)
		return false;
	for (const struct dirent *entry; !found && (entry = readdir(threads));) {
		AUTO(free) char *path = xasprintf("task/%s/comm", entry->d_name);

		comm.size = 0;
		runtime_process_read(process, path, &comm);
		found = span_equal(span_trim(buffer_span(&comm)), span_of(name));
	}
	closedir(threads);
	return found;
}

bool runtime_process_shares_our_users(const struct runtime_process *process)
{
	struct stat ours;
	struct stat theirs;

	return stat("/proc/self/ns/user", &ours) < 0 ||
	       fstatat(process->proc_fd, "ns/user", &theirs, 0) < 0 || ours.st_ino == theirs.st_ino;
}

int runtime_process_open_tmp(const struct runtime_process *process)
{
	return target_root_locate(process->root_fd, "/tmp", O_DIRECTORY);
}
