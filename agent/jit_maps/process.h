/* What we need to know of a process that hosts a runtime, held so that it outlasts the process. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

struct runtime_process {
	pid_t pid;
	pid_t inner_pid; /* in its own pid namespace */
	uid_t uid;
	gid_t gid;
	int pidfd, root_fd;
};

/* False if it is gone. Needs runtime_process_deinit() either way. */
bool runtime_process_init(struct runtime_process *process, pid_t pid);
void runtime_process_deinit(struct runtime_process *process);

bool runtime_process_is_alive(const struct runtime_process *process);

/* An exiting process loses its arguments and environment first. Ask after reading those. */
bool runtime_process_is_readable(const struct runtime_process *process);
bool runtime_process_catches(const struct runtime_process *process, int signal_number);
bool runtime_process_has_thread(const struct runtime_process *process, const char *name);
bool runtime_process_shares_our_users(const struct runtime_process *process);

/* Appends one of its files in /proc, such as "cmdline". Nothing if it cannot be read. */
void runtime_process_read(const struct runtime_process *process, const char *name,
			  struct buffer *out);

/* Appends the value that an environment variable had when it started. */
void runtime_process_read_variable(const struct runtime_process *process, const char *name,
				   struct buffer *out);

/* Its /tmp, as an O_PATH descriptor; or -1. */
int runtime_process_open_tmp(const struct runtime_process *process);
