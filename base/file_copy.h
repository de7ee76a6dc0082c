/* Copies between descriptors, inside the kernel. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/sendfile.h>

/* What is left to read of `from_fd`, a regular file. On failure, errno says why. */
static inline bool file_copy_rest(int from_fd, int to_fd)
{
	ssize_t sent;

	do
		sent = sendfile(to_fd, from_fd, NULL, INT_MAX);
	while (sent > 0);
	return sent == 0;
}
