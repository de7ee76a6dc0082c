/* The end of what a program writes to its standard error, which tells why it crashed. */
#pragma once

#include "base/buffer.h"

/* All zeros is that of no program. */
struct stderr_tail {
	bool is_open;
	int fd;
	struct buffer bytes;
	bool is_cut;
};

/* `ret_fd` is for the program, and the caller closes it. */
struct error *stderr_tail_open(struct stderr_tail *tail, int *ret_fd);
void stderr_tail_deinit(struct stderr_tail *tail);

/* Waits for `fd` to be readable, and returns whether it is. Meanwhile it reads, or the program
 * would block. */
bool stderr_tail_await(struct stderr_tail *tail, int fd, uint64_t deadline_ns);

/* The last lines, which the caller frees, or NULL if there are none. */
char *stderr_tail_text(const struct stderr_tail *tail);
