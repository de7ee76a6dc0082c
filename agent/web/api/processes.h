/* The running processes, for someone who is choosing one to capture. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Watches them for a moment, and writes a JSON array with the busiest first. */
struct error *processes_write(struct buffer *out);

/* The name of a process, which the caller frees, or NULL if there is no such process. */
char *process_name(pid_t pid);
