#include "agent/web/api/capture_jobs.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/param.h>

#include "agent/web/http/token.h"
#include "base/clock.h"
#include "base/locked.h"

enum { MAX_RUNNING = 2, MAX_REMEMBERED = 64 };

#define PROGRESS_STEP_NS (100 * NS_PER_MS)

enum job_state { JOB_RUNNING, JOB_FINISHING, JOB_DONE, JOB_FAILED, JOB_CANCELLED };

static const char *const state_names[] = {"running", "finishing", "done", "failed", "cancelled"};

/* How a job's thread tells the request that started it whether sampling began. */
struct launch {
	sem_t decided;
	struct error *failure;
};

struct job {
	struct capture_jobs *all;
	char id[HISTORY_ID_SIZE];
	struct capture_order order;
	struct launch *launch; /* until it is decided */
	pthread_t thread;

	/* Under the lock. */
	enum job_state state;
	bool is_cancelled;
	uint64_t elapsed_ns, samples;
	char profile_id[HISTORY_ID_SIZE];
	struct error *failure;
	char *last_errors; /* the end of the program's standard error, or NULL */
};

struct capture_jobs {
	struct history *history;
	pthread_mutex_t lock;
	VEC(struct job *) list; /* oldest first */
};

struct capture_jobs *capture_jobs_new(struct history *history)
{
	struct capture_jobs *jobs = xmalloc(sizeof(*jobs));

	*jobs = (struct capture_jobs){history, PTHREAD_MUTEX_INITIALIZER};
	return jobs;
}

/* Returns whether the job is still wanted. */
static bool report_progress(struct job *job, enum job_state state, uint64_t elapsed_ns,
			    uint64_t samples)
{
	LOCKED(&job->all->lock);
	job->state = state;
	job->elapsed_ns = MIN(elapsed_ns, job->order.duration_ns);
	job->samples = samples;
	return !job->is_cancelled;
}

/* Until the time is up or the target exits. False if it is cancelled first. */
static bool watch(struct job *job, struct capture_run *run)
{
	uint64_t start_ns = monotonic_ns();
	uint64_t end_ns = start_ns + job->order.duration_ns;

	for (;;) {
		bool has_exited =
			stderr_tail_await(&run->stderr_tail, capture_exit_fd(run->capture),
					  MIN(end_ns, monotonic_ns() + PROGRESS_STEP_NS));
		uint64_t now_ns = monotonic_ns();
		bool is_over = has_exited || now_ns >= end_ns;
		bool is_wanted =
			report_progress(job, is_over ? JOB_FINISHING : JOB_RUNNING,
					now_ns - start_ns, capture_status(run->capture).samples);
		if (is_over || !is_wanted)
			return is_wanted;
	}
}

static void *run_job(void *context)
{
	struct job *job = context;
	struct capture_run run = {0};
	char profile_id[HISTORY_ID_SIZE] = "";
	struct error *failure = NULL;
	struct launch *launch = TAKE(job->launch);

	launch->failure = capture_run_start(&run, &job->order);
	if (!launch->failure) {
		sem_post(&TAKE(launch)->decided);
		if (watch(job, &run))
			failure = capture_run_keep(&run, job->all->history, profile_id);
	}

	char *last_errors = failure ? stderr_tail_text(&run.stderr_tail) : NULL;
	capture_run_deinit(&run);

	LOCKED(&job->all->lock);
	if (job->is_cancelled && *profile_id)
		failure = history_remove(job->all->history, profile_id);
	else
		memcpy(job->profile_id, profile_id, sizeof(profile_id));
	job->failure = failure;
	job->last_errors = last_errors;
	job->state = failure || launch ? JOB_FAILED : job->is_cancelled ? JOB_CANCELLED : JOB_DONE;
	if (launch)
		sem_post(&launch->decided);
	return NULL;
}

static void job_free(struct job *job)
{
	pthread_join(job->thread, NULL);
	capture_order_deinit(&job->order);
	error_free(job->failure);
	free(job->last_errors);
	free(job);
}

static bool has_ended(const struct job *job)
{
	return job->state >= JOB_DONE;
}

static void forget_oldest(struct capture_jobs *jobs)
{
	vec_foreach (job, &jobs->list) {
		if (has_ended(*job)) {
			job_free(*job);
			memmove(job, job + 1,
				(size_t)(&vec_last(&jobs->list) - job) * sizeof(*job));
			jobs->list.count--;
			return;
		}
	}
}

static struct error *add_job(struct capture_jobs *jobs, struct capture_order *order,
			     struct launch *launch, char ret_id[static HISTORY_ID_SIZE])
{
	size_t running = 0;

	LOCKED(&jobs->lock);
	vec_foreach (job, &jobs->list)
		running += !has_ended(*job);
	if (running >= MAX_RUNNING) {
		struct error *err =
			error_new("%d captures are under way already; wait for one, or cancel it",
				  MAX_RUNNING);

		err->code = EBUSY;
		return err;
	}
	if (jobs->list.count >= MAX_REMEMBERED)
		forget_oldest(jobs);

	AUTO(free) struct job *job = xmalloc(sizeof(*job));
	*job = (struct job){.all = jobs, .order = *order, .launch = launch};
	random_hex(job->id, sizeof(job->id));

	int code = pthread_create(&job->thread, NULL, run_job, job);
	if (code)
		return error_system(code, "cannot start a thread");
	*order = (struct capture_order){0};
	memcpy(ret_id, job->id, HISTORY_ID_SIZE);
	vec_push(&jobs->list, TAKE(job));
	return NULL;
}

struct error *capture_jobs_start(struct capture_jobs *jobs, struct capture_order *order,
				 char ret_id[static HISTORY_ID_SIZE])
{
	struct launch launch = {0};

	sem_init(&launch.decided, 0, 0);

	struct error *err = add_job(jobs, order, &launch, ret_id);
	if (err)
		return err;
	TEMP_FAILURE_RETRY(sem_wait(&launch.decided));
	return launch.failure;
}

static struct job *find_job(const struct capture_jobs *jobs, const char *id)
{
	vec_foreach (job, &jobs->list)
		if (!strcmp((*job)->id, id))
			return *job;
	return NULL;
}

static void write_status(const struct job *job, struct json_writer *out)
{
	json_open(out, NULL, '{');
	json_put_text(out, "id", job->id);
	json_put_text(out, "name", job->order.name);
	json_put_text(out, "state", state_names[job->state]);
	json_put_real(out, "seconds", (double)job->order.duration_ns / (double)NS_PER_SECOND);
	json_put_real(out, "elapsed", (double)job->elapsed_ns / (double)NS_PER_SECOND);
	json_put_u64(out, "samples", job->samples);
	if (*job->profile_id)
		json_put_text(out, "profile", job->profile_id);
	if (job->failure)
		json_put_text(out, "error", job->failure->text);
	if (job->last_errors)
		json_put_text(out, "stderr", job->last_errors);
	json_close(out, '}');
}

void capture_jobs_write_all(struct capture_jobs *jobs, struct json_writer *out)
{
	LOCKED(&jobs->lock);
	json_open(out, NULL, '[');
	for (size_t i = jobs->list.count; i > 0; i--)
		write_status(jobs->list.items[i - 1], out);
	json_close(out, ']');
}

bool capture_jobs_write_status(struct capture_jobs *jobs, const char *id, struct json_writer *out)
{
	LOCKED(&jobs->lock);
	const struct job *job = find_job(jobs, id);

	if (job)
		write_status(job, out);
	return job;
}

bool capture_jobs_cancel(struct capture_jobs *jobs, const char *id)
{
	LOCKED(&jobs->lock);
	struct job *job = find_job(jobs, id);

	if (job)
		job->is_cancelled = true;
	return job;
}

void capture_jobs_free(struct capture_jobs *jobs)
{
	if (!jobs)
		return;
	vec_foreach (job, &jobs->list)
		capture_jobs_cancel(jobs, (*job)->id);
	vec_foreach (job, &jobs->list)
		job_free(*job);
	vec_deinit(&jobs->list);
	free(jobs);
}
