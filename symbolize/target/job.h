/*
 * Work on what others control. Any touch of a target's files or memory can block for ever, as on a
 * dead NFS mount, and a thread that is blocked there cannot be woken. So threads that must go on
 * hand such work to a worker thread, and leave that behind if it stalls.
 *
 * A job that was left behind may resume at any time. It must therefore use only what it owns, and
 * what its `busy` flag reserves for it.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The first member of a struct from malloc(), which is freed with the last reference. */
struct job {
	void (*run)(struct job *job);
	void (*deinit)(
		struct job *job); /* optional; on either thread, so files go to job_dispose() */

	/* Optional. No job starts while this is set, and it is set until the job has run. */
	atomic_bool *busy;

	/* What it depends on: a device or a process. After a few stalls on one, its jobs are
	 * refused. 0 never is. */
	uint64_t resource;

	/* The rest is private, and starts as zeros. */
	atomic_uint extra_references;
	struct job *next;
	bool is_done;
};

/* Takes the address of a pointer to any struct that starts with a job. For SCOPED(). */
void job_release(void *pointer);

static inline uint64_t resource_of_process(int pid)
{
	return UINT64_C(1) << 63 | (uint32_t)pid;
}

/*
 * From now until job_stop_worker(), this thread's jobs run on a worker. Otherwise they run in
 * place. Calls give up at the monotonic time in `deadline_ns`, even on a job that is working. Any
 * thread may change that. NULL and 0 mean never.
 */
void job_start_worker(const _Atomic uint64_t *deadline_ns);
void job_stop_worker(void);

/* False if it was refused, has stalled or is late. Then the caller may only release it. */
bool job_call(struct job *job);

/* With one wake-up for all. Any may have been left behind, so the caller reads only atomic fields.
 */
void job_call_all(struct job *const *jobs, size_t count);

/* Queues it, or drops it if too many wait. Takes over the caller's reference, and never waits. */
void job_post(struct job *job);

/* Posts a job that lets go of something, since closing a file can block too. It is never dropped.
 */
void job_dispose(void (*dispose)(void *thing), void *thing);

/* Rises whenever what has failed may now succeed: a stalled job has ended, or a call came too late.
 */
unsigned job_retry_count(void);
void job_ask_for_retry(void);

/* How many jobs of this process are left behind now. */
unsigned job_stalled_count(void);
