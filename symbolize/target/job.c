#include "symbolize/target/job.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/idmap.h"
#include "base/locked.h"
#include "base/thread.h"
#include "symbolize/target/proc.h"

/* A job has stalled once it has slept this long at a time. A slow disk still wakes it now and then.
 */
#define STALL_NS NS_PER_SECOND
#define LOOK_EVERY_NS (100 * NS_PER_MS)

enum {
	MOST_STALLED = 32,
	MOST_STALLED_FOR_PROCESSES = 16,
	MOST_STALLED_ON_ONE = 2,
	MOST_QUEUED = 4096
};

/* A thread and its queue. It frees itself once it is told to end. */
struct worker {
	pthread_cond_t has_work, has_finished;
	struct job *first, *last, *running;
	unsigned queued_count;
	bool is_ending, is_left_behind;

	pid_t tid;
	clockid_t cpu_clock;
	uint64_t cpu_ns,
		progress_ns; /* its CPU time when we last saw it advance, and when that was */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all workers, and for `stalls` */
static struct idmap stalls;				 /* how many, by resource */
static atomic_uint stalled_count, retry_count;

static _Thread_local struct {
	bool uses_worker;
	struct worker *worker; /* NULL until needed */
	const _Atomic uint64_t *deadline_ns;
} own;

void job_release(void *pointer)
{
	struct job *job = *(struct job **)pointer;

	if (!job || job->extra_references--)
		return;
	if (job->deinit)
		job->deinit(job);
	free(job);
}

static void free_up(struct job *job)
{
	if (job->busy)
		*job->busy = false;
}

static bool is_hopeless(uint64_t resource)
{
	const uint64_t *count = idmap_find(&stalls, resource);

	/* Many processes can hang on one mount, and must leave room for the other devices. */
	unsigned most =
		resource >= resource_of_process(0) ? MOST_STALLED_FOR_PROCESSES : MOST_STALLED;
	return resource && (stalled_count >= most || (count && *count >= MOST_STALLED_ON_ONE));
}

/* NULL when it is time to end. */
static struct job *take_job(struct worker *worker, bool *ret_is_refused)
{
	LOCKED(&lock);
	worker->tid = gettid();
	while (!worker->first && !worker->is_ending)
		pthread_cond_wait(&worker->has_work, &lock);
	worker->running = worker->first;
	if (worker->running) {
		worker->first = worker->running->next;
		worker->queued_count--;
		worker->progress_ns = monotonic_ns();
		*ret_is_refused = is_hopeless(worker->running->resource);
	}
	return worker->running;
}

/* True if it was the last in the queue. */
static bool mark_finished(struct worker *worker, bool has_run)
{
	LOCKED(&lock);
	struct job *job = TAKE(worker->running);

	job->is_done = has_run;
	free_up(job);
	if (worker->is_left_behind) {
		retry_count++;
		stalled_count--;
		if (!--*idmap_slot(&stalls, job->resource))
			idmap_remove(&stalls, job->resource);
	}
	return !worker->first;
}

static void *work(void *context)
{
	AUTO(free) struct worker *worker = context;
	sigset_t bus;
	bool is_refused;

	thread_name("worker");

	/* A mapped file that has shrunk raises it, and mapped_file.c handles that. */
	sigemptyset(&bus);
	sigaddset(&bus, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &bus, NULL);

	for (struct job *job; (job = take_job(worker, &is_refused)); job_release(&job)) {
		if (!is_refused)
			job->run(job);
		if (mark_finished(worker, !is_refused))
			pthread_cond_signal(&worker->has_finished);
	}
	return NULL;
}

static struct worker *worker_new(void)
{
	struct worker *worker = xmalloc(sizeof(*worker));
	pthread_t thread;

	*worker = (struct worker){PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};
	if (thread_start(&thread, work, worker))
		out_of_memory();
	pthread_getcpuclockid(thread, &worker->cpu_clock);
	pthread_detach(thread);
	return worker;
}

/* With no job running, it may still be letting go of the last one. */
static bool is_occupied(const struct worker *worker)
{
	return worker->running || worker->first;
}

/* One that only waits for a CPU has not. */
static bool has_stalled(struct worker *worker)
{
	uint64_t now_ns = monotonic_ns();
	struct process_stat stat;

	if (!is_occupied(worker) || now_ns < worker->progress_ns + LOOK_EVERY_NS)
		return false;

	uint64_t cpu_ns = clock_ns(worker->cpu_clock);
	if (cpu_ns != worker->cpu_ns ||
	    (process_read_stat(worker->tid, &stat) && stat.is_runnable)) {
		worker->cpu_ns = cpu_ns;
		worker->progress_ns = now_ns;
	}
	return now_ns >= worker->progress_ns + STALL_NS;
}

/* A new worker takes over the queue. */
static void leave_worker_behind(void)
{
	struct worker *old = own.worker;

	own.worker = worker_new();
	own.worker->first = TAKE(old->first);
	own.worker->last = old->last;
	own.worker->queued_count = old->queued_count;
	old->is_ending = true;
	if (!old->running)
		return;
	old->is_left_behind = true;
	++*idmap_slot(&stalls, old->running->resource);
	stalled_count++;
}

static void enqueue(struct job *job)
{
	if (!own.worker)
		own.worker = worker_new();

	struct worker *worker = own.worker;
	if (!is_occupied(worker))
		worker->progress_ns = monotonic_ns();
	*(worker->first ? &worker->last->next : &worker->first) = job;
	worker->last = job;
	worker->queued_count++;
}

/* Without the lock, or it would wake only to wait for that. */
static void wake_worker(void)
{
	pthread_cond_signal(&own.worker->has_work);
}

static bool is_late(void)
{
	uint64_t deadline_ns = own.deadline_ns ? *own.deadline_ns : 0;

	return deadline_ns && monotonic_ns() >= deadline_ns;
}

/* Until the worker has nothing left to do. False if it had to leave the last job behind. */
static bool wait_for_worker(void)
{
	while (is_occupied(own.worker)) {
		struct timespec next_look = timespec_from_ns(monotonic_ns() + LOOK_EVERY_NS);

		pthread_cond_clockwait(&own.worker->has_finished, &lock, CLOCK_MONOTONIC,
				       &next_look);
		if ((own.worker->running && is_late()) || has_stalled(own.worker)) {
			leave_worker_behind();
			if (!own.worker->first)
				return false;
		}
	}
	return true;
}

/* False if it is refused. Without a worker it has run by then. */
static bool submit(struct job *job)
{
	if (is_late()) {
		retry_count++;
		return false;
	}
	if (job->busy && atomic_exchange(job->busy, true))
		return false;
	if (!own.uses_worker) {
		job->run(job);
		free_up(job);
		return true;
	}
	job->extra_references++;

	LOCKED(&lock);
	enqueue(job);
	return true;
}

static bool run_queue(void)
{
	wake_worker();

	LOCKED(&lock);
	return wait_for_worker();
}

bool job_call(struct job *job)
{
	return submit(job) && (!own.uses_worker || (run_queue() && job->is_done));
}

void job_call_all(struct job *const *jobs, size_t count)
{
	bool has_any = false;

	for (size_t i = 0; i < count; i++)
		has_any |= submit(jobs[i]);
	if (has_any && own.uses_worker)
		run_queue();
}

static bool try_to_post(struct job *job)
{
	LOCKED(&lock);
	if (own.worker && has_stalled(own.worker))
		leave_worker_behind();
	if ((job->resource && own.worker && own.worker->queued_count >= MOST_QUEUED) ||
	    (job->busy && atomic_exchange(job->busy, true)))
		return false;
	enqueue(job);
	return true;
}

void job_post(struct job *job)
{
	if (own.uses_worker && try_to_post(job)) {
		wake_worker();
		return;
	}
	if (!own.uses_worker)
		job_call(job);
	job_release(&job);
}

struct disposal {
	struct job job;
	void (*dispose)(void *thing);
	void *thing;
};

static void run_disposal(struct job *job)
{
	const struct disposal *disposal = (struct disposal *)job;

	disposal->dispose(disposal->thing);
}

void job_dispose(void (*dispose)(void *thing), void *thing)
{
	struct disposal disposal = {{run_disposal}, dispose, thing};

	job_post(xmemdup(&disposal, sizeof(disposal)));
}

void job_start_worker(const _Atomic uint64_t *deadline_ns)
{
	own.deadline_ns = deadline_ns;
	own.uses_worker = true;
}

void job_stop_worker(void)
{
	LOCKED(&lock);
	own.uses_worker = false;
	own.deadline_ns = NULL;
	if (!own.worker)
		return;
	wait_for_worker();
	own.worker->is_ending = true;
	pthread_cond_signal(&TAKE(own.worker)->has_work);
}

unsigned job_retry_count(void)
{
	return retry_count;
}

void job_ask_for_retry(void)
{
	retry_count++;
}

unsigned job_stalled_count(void)
{
	return stalled_count;
}
