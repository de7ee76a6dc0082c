/* Finds the processes that a user means: by id, by name or by descent. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/span.h"
#include "base/vec.h"
#include "bpf/shared/sampler.h"

struct task_name {
	char text[TASK_NAME_SIZE]; /* zeros to the end */
};

/* As the kernel would keep it: cut to 15 bytes. */
struct task_name task_name_of(struct span name);

/* Of a process or a thread; empty if it is gone. */
struct task_name task_read_name(pid_t tid);

/* The process that `id` is or is a thread of. Refuses one that does not exist or has exited. */
struct error *process_resolve(pid_t id, pid_t *ret_pid);

/* Adds to `pids` the descendants of those in it. */
void processes_add_descendants(u32_vec *pids);

/* Appends the processes of that name. */
void processes_add_named(const char *name, u32_vec *pids);
