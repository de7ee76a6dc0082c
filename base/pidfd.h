/* Descriptors of processes. glibc has these calls only from 2.36. */
#pragma once

#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

/* Both return -1 and set errno on failure. */
static inline int pidfd_of(pid_t pid)
{
	return (int)syscall(SYS_pidfd_open, pid, 0);
}

static inline int pidfd_signal(int pidfd, int signal_number)
{
	return (int)syscall(SYS_pidfd_send_signal, pidfd, signal_number, NULL, 0);
}
