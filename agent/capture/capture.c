/*
 * Two threads serve a capture. One drains the kernel and never waits on anything else. The other
 * takes its batches, and owns the binaries: it compiles tables, finishes walks and names frames.
 * Each has a worker for what touches a target's files or memory (symbolize/target/job.h).
 */
#include "agent/capture/capture.h"

#include <errno.h>

#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "agent/capture/engine.h"
#include "agent/capture/host.h"
#include "base/clock.h"
#include "base/locked.h"
#include "base/log.h"
#include "base/pidfd.h"
#include "base/thread.h"
#include "symbolize/budget.h"
#include "symbolize/target/job.h"
#include "symbolize/unwind/table_cache.h"

#define ROUND_NS NS_PER_SECOND

/* How long the tracker remembers the past. Nothing in the kernel is older than a round. */
#define HISTORY_NS (2 * ROUND_NS)

#define SHORTEST_POLL_NS (4 * NS_PER_MS)
#define LONGEST_POLL_NS (20 * NS_PER_MS)
#define LONGEST_PATIENCE_NS (200 * NS_PER_MS)
#define USUAL_MIN_BLOCK_NS (50 * NS_PER_US)

enum { DRAIN_NICENESS = -10, RECORDER_NICENESS_STEP = -10 };

enum { MOST_EVENTS = 16, SETTLED_TIME_DIVISOR = 100 };

enum { PROMPT_WAKEUPS = 100 /* in a round */, STORM_PAUSE_US = 1000, LONGEST_PAUSE_US = 5000 };

/* In epoll's data. The engine's descriptors have 0. */
enum wakeup { WAKEUP_ENGINE, WAKEUP_REQUEST, WAKEUP_EXIT };

struct capture {
	struct capture_settings settings;
	struct event event;
	u32_vec pids;
	struct engine_setup setup;
	struct engine *engine;
	struct recorder recorder;
	struct batch_queue queue;

	int epoll_fd, request_fd, exit_fd;
	VEC(int) pidfds;
	size_t exit_count;

	bool is_running;
	pthread_t drain_thread, record_thread;
	_Atomic enum drain_depth request;

	_Atomic uint64_t naming_deadline_ns; /* 0 unless a cut is waiting */
	unsigned stalled_count, retry_count; /* at the last round */
	pthread_mutex_t cut_lock;	     /* one cut at a time */
	pthread_barrier_t result_is_ready;
	struct kind_profiles result;

	/* The recorder's. */
	struct buffer batch;
	struct span unread; /* in that */
	uint64_t next_pause_ns;
	bool has_ended;
};

static void wait_for_wakeup(struct capture *capture, uint64_t deadline_ns)
{
	struct epoll_event events[MOST_EVENTS];
	int count =
		epoll_wait(capture->epoll_fd, events, MOST_EVENTS, poll_timeout_until(deadline_ns));

	for (int i = 0; i < count; i++)
		if (events[i].data.u32 == WAKEUP_EXIT &&
		    ++capture->exit_count == capture->pidfds.count)
			eventfd_write(capture->exit_fd, 1);
}

/*
 * A process's start writes a dozen records, and waking for each would cost more than its samples.
 * So they are taken together: in a storm, and where half the time between samples is long enough.
 */
static void pause_for_more(const struct event *event, const struct drain *drain, unsigned wakeups)
{
	uint64_t half_tick_us = event->is_clock ? event->attr.sample_period / NS_PER_US / 2 : 0;

	if (wakeups > PROMPT_WAKEUPS && !drain->is_flooded)
		usleep(STORM_PAUSE_US);
	else if (wakeups <= PROMPT_WAKEUPS && drain->saw_start && half_tick_us >= STORM_PAUSE_US)
		usleep((useconds_t)MIN(half_tick_us, LONGEST_PAUSE_US));
}

/* Two samples' time, so that waking costs less than those. */
static uint64_t poll_gap_ns(const struct event *event)
{
	uint64_t two_ticks_ns = event->is_clock ? 2 * event->attr.sample_period : 0;

	return MIN(MAX(two_ticks_ns, SHORTEST_POLL_NS), LONGEST_POLL_NS);
}

/*
 * A name is lost if its code is freed or its process ends first. So the daemon waits for a small
 * part of the time for which no runtime has started and no name has been lost.
 */
static uint64_t patience_ns(const struct capture *capture)
{
	uint64_t unsettled_ns = capture->recorder.runtimes.unsettled_ns;
	uint64_t settled_ns = capture->settings.is_continuous ? monotonic_ns() - unsettled_ns : 0;

	return MAX(poll_gap_ns(&capture->event),
		   MIN(settled_ns / SETTLED_TIME_DIVISOR, LONGEST_PATIENCE_NS));
}

/* When to look again unasked. */
static uint64_t next_poll_ns(const struct event *event, const struct drain *drain)
{
	if (drain->is_flooded)
		return drain->now_ns +
		       (drain->saw_start ? STORM_PAUSE_US * NS_PER_US : SHORTEST_POLL_NS);
	return drain->polls ? drain->now_ns + poll_gap_ns(event) : drain->names_due_ns ?: UINT64_MAX;
}

static void *drain_kernel(void *context)
{
	struct capture *capture = context;
	SCOPED(buffer_deinit) struct buffer batch = {0};
	struct drain drain = {.batch = &batch};
	unsigned wakeups = 0;

	thread_name("drain");

	/* It does little, but on a saturated host that must be prompt. Needs CAP_SYS_NICE. */
	setpriority(PRIO_PROCESS, (id_t)gettid(), DRAIN_NICENESS);
	job_start_worker(NULL);

	for (uint64_t round_ns = monotonic_ns() + ROUND_NS; drain.depth != DRAIN_LAST;) {
		wait_for_wakeup(capture, MIN(round_ns, next_poll_ns(&capture->event, &drain)));
		drain.depth = atomic_exchange(&capture->request, DRAIN_URGENT);
		drain.now_ns = monotonic_ns();

		/* Sample times go by both clocks, so nothing that can wait may come between them.
		 */
		struct cut_message cut = {drain.now_ns, realtime_ns(), drain.depth == DRAIN_LAST};

		/* A recorder at work may be publishing what the records in this batch outdate. */
		enum reader_state recorder = batch_queue_reader(&capture->queue);
		drain.is_urgent = recorder != READER_SLEEPS;
		drain.saw_start = drain.polls = drain.is_flooded = false;
		drain.is_congested = recorder == READER_IS_BEHIND;
		drain.patience_ns = patience_ns(capture);
		if (drain.depth == DRAIN_URGENT && drain.now_ns >= round_ns)
			drain.depth = DRAIN_ROUND;

		capture->engine->drain(capture->engine, &drain);
		if (drain.depth >= DRAIN_CUT)
			batch_add(&batch, MESSAGE_CUT, SPAN_OF_OBJECT(cut));
		if (drain.depth >= DRAIN_ROUND) {
			batch_add(&batch, MESSAGE_ROUND, SPAN_OF_OBJECT(drain.now_ns));
			round_ns = drain.now_ns + ROUND_NS;
			wakeups = 0;
		}
		batch_queue_push(&capture->queue, &batch,
				 drain.is_urgent || drain.depth >= DRAIN_ROUND);
		pause_for_more(&capture->event, &drain, ++wakeups);
	}
	job_stop_worker();
	return NULL;
}

static void take_side_band(struct capture *capture, struct message message)
{
	struct perf_record record;

	/* It decoded once already. */
	error_free(perf_record_decode(&capture->event.attr, message.bytes, &record));

	/* An empty address space names nothing wrongly, and /proc fills it if the process lives. */
	if (message.type == MESSAGE_POSSIBLE_EXEC)
		record =
			(struct perf_record){PERF_RECORD_COMM, .pid = record.pid, .tid = record.tid,
					     .time_ns = record.time_ns, .comm.is_exec = true};
	recorder_apply(&capture->recorder, &record);
	capture->engine->observe(capture->engine, &record);
}

static void distrust_all(struct capture *capture)
{
	tracker_distrust(capture->recorder.tracker);
	capture->engine->observe(capture->engine, NULL);
}

static void follow_stalls(struct capture *capture)
{
	unsigned count = job_stalled_count();

	if (count && !capture->stalled_count)
		log_warning(
			"a target's file or memory does not answer, as on a dead network mount; its frames have no names meanwhile");

	/* What was made do without it is found out again. */
	unsigned retry_count = job_retry_count();
	if (retry_count != capture->retry_count)
		distrust_all(capture);
	capture->retry_count = retry_count;
	capture->stalled_count = count;
}

static void take_messages(struct capture *capture, bool waits);

/*
 * Naming a large profile takes a second, in which each sample of a new process would queue up with
 * a copy of its stack. So recording goes on meanwhile, for at most half of the time.
 */
static void record_meanwhile(void *context)
{
	struct capture *capture = context;
	uint64_t start_ns = monotonic_ns();
	uint64_t deadline_ns = capture->naming_deadline_ns ?: UINT64_MAX;

	if (capture->has_ended || start_ns < capture->next_pause_ns || start_ns >= deadline_ns)
		return;
	take_messages(capture, false);
	capture->next_pause_ns = 2 * monotonic_ns() - start_ns;
}

static void take_cut(struct capture *capture, struct cut_message cut)
{
	capture->has_ended = cut.is_last;
	recorder_cut(&capture->recorder, cut.monotonic_ns, cut.realtime_ns,
		     (struct draft_pause){record_meanwhile, capture}, &capture->result);
	capture->naming_deadline_ns = 0;
	follow_stalls(capture);
	pthread_barrier_wait(&capture->result_is_ready);
}

static void take_message(struct capture *capture, struct message message)
{
	struct recorder *recorder = &capture->recorder;
	const struct loss_message *loss = (const void *)message.bytes.data;
	const struct cut_message *cut = (const void *)message.bytes.data;
	const uint64_t *round_ns = (const void *)message.bytes.data;

	switch (message.type) {
	case MESSAGE_SIDE_BAND:
	case MESSAGE_POSSIBLE_EXEC:
		take_side_band(capture, message);
		break;
	case MESSAGE_GAP:
		distrust_all(capture);
		break;
	case MESSAGE_SKIPPED:
		tracker_distrust_process(recorder->tracker, *(const pid_t *)message.bytes.data);
		break;
	case MESSAGE_LOSS:
		recorder_lose(recorder, loss->kind, loss->loss, loss->count);
		break;
	case MESSAGE_ROUND:
		if (*round_ns > HISTORY_NS)
			recorder_forget(recorder, *round_ns - HISTORY_NS);
		follow_stalls(capture);
		break;
	case MESSAGE_CUT:
		take_cut(capture, *cut);
		break;
	default:
		capture->engine->digest(capture->engine, message);
	}
}

/* The rest of the batch, or the next one. */
static void take_messages(struct capture *capture, bool waits)
{
	struct message message;

	if (!capture->unread.size) {
		batch_queue_take(&capture->queue, &capture->batch, waits);
		capture->unread = buffer_span(&capture->batch);
	}
	while (!capture->has_ended && batch_next(&capture->unread, &message))
		take_message(capture, message);
	runtimes_learn(&capture->recorder.runtimes);
}

static void *record_samples(void *context)
{
	struct capture *capture = context;

	thread_name("recorder");

	/*
	 * To learn new programs, it and its worker wake each other thousands of times, and until
	 * then each sample brings a copy of its stack. On a saturated host each wake-up would wait
	 * for a CPU. The worker inherits this. Needs CAP_SYS_NICE.
	 */
	id_t tid = (id_t)gettid();
	setpriority(PRIO_PROCESS, tid, getpriority(PRIO_PROCESS, tid) + RECORDER_NICENESS_STEP);
	job_start_worker(&capture->naming_deadline_ns);
	while (!capture->has_ended)
		take_messages(capture, true);
	buffer_deinit(&capture->batch);
	job_stop_worker();
	return NULL;
}

static void watch(struct capture *capture, int fd, uint32_t how, enum wakeup wakeup)
{
	struct epoll_event event = {.events = EPOLLIN | how, .data.u32 = wakeup};

	epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

static struct error *watch_pids(struct capture *capture, const struct capture_target *target)
{
	SCOPED(idmap_deinit) struct idmap seen = {0};

	vec_foreach (id, &target->pids) {
		pid_t pid;
		struct error *err = process_resolve(*id, &pid);

		if (err)
			return err;

		if ((*idmap_slot(&seen, (uint64_t)pid))++)
			continue;

		int pidfd = pidfd_of(pid);
		if (pidfd < 0)
			return error_system(errno, "process %d", pid);
		vec_push(&capture->pidfds, pidfd);
		vec_push(&capture->pids, (uint32_t)pid);
		watch(capture, pidfd, EPOLLONESHOT, WAKEUP_EXIT);
	}
	return NULL;
}

static struct error *start_engine(struct capture *capture)
{
	const struct engine_setup *setup = &capture->setup;
	enum capture_engine wanted = capture->settings.engine;

	if (wanted == ENGINE_PERF)
		return perf_engine_start(setup, &capture->engine);

	AUTO(error_free) struct error *no_bpf = host_check_bpf(wanted == ENGINE_BPF);
	if (!no_bpf)
		no_bpf = bpf_engine_start(setup, &capture->engine);
	if (!no_bpf || wanted == ENGINE_BPF || !perf_engine_serves(setup))
		return TAKE(no_bpf);

	struct error *err = perf_engine_start(setup, &capture->engine);
	if (!err)
		log_warning("using the perf engine, which loses %s: %s",
			    perf_engine_shortcomings(capture->engine), no_bpf->text);
	return err;
}

static struct capture_settings with_defaults(struct capture_settings settings)
{
	if (!settings.max_depth)
		settings.max_depth = USUAL_MAX_DEPTH;
	if (!settings.min_block_ns && settings.kind == KIND_OFF_CPU)
		settings.min_block_ns = USUAL_MIN_BLOCK_NS;
	return settings;
}

/* Each container's root is held open, and the perf engine has an event for each thread on each CPU.
 */
static void allow_more_open_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

struct error *capture_start(const struct capture_settings *settings,
			    const struct capture_target *target, struct jit_maps *jit_maps,
			    struct capture **ret)
{
	AUTO(capture_free) struct capture *capture = xcalloc(1, sizeof(*capture));

	allow_more_open_files();
	budget_set(settings->max_memory_bytes, settings->table_budget_bytes,
		   settings->is_continuous);
	if (settings->table_cache)
		log_warning_for(error_wrap(table_cache_open(settings->table_cache),
					   "unwind tables are not cached"));
	capture->settings = with_defaults(*settings);
	capture->retry_count = job_retry_count();
	batch_queue_init(&capture->queue);
	pthread_mutex_init(&capture->cut_lock, NULL);
	pthread_barrier_init(&capture->result_is_ready, NULL, 2);
	capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	capture->request_fd = eventfd(0, EFD_CLOEXEC);
	capture->exit_fd = eventfd(0, EFD_CLOEXEC);
	if (capture->epoll_fd < 0 || capture->request_fd < 0 || capture->exit_fd < 0)
		return error_system(errno, "cannot start a capture");
	watch(capture, capture->request_fd, EPOLLET, WAKEUP_REQUEST);

	struct error *err = event_choose(&capture->settings, &capture->event);
	if (!err)
		err = watch_pids(capture, target);
	if (err)
		return err;

	recorder_init(&capture->recorder, &capture->settings, &capture->event, jit_maps,
		      target->pids.count);
	capture->setup = (struct engine_setup){&capture->settings, target,
					       &capture->pids,	   &capture->event,
					       &capture->recorder, capture->epoll_fd};
	job_start_worker(NULL);
	err = start_engine(capture);
	job_stop_worker();
	if (err)
		return err;

	capture->recorder.start_monotonic_ns = monotonic_ns();
	capture->recorder.start_realtime_ns = realtime_ns();
	if (thread_start(&capture->drain_thread, drain_kernel, capture) ||
	    thread_start(&capture->record_thread, record_samples, capture))
		out_of_memory();
	capture->is_running = true;
	*ret = TAKE(capture);
	return NULL;
}

static void request_cut(struct capture *capture, enum drain_depth depth, struct kind_profiles *ret)
{
	LOCKED(&capture->cut_lock);
	if (capture->settings.naming_limit_ns)
		capture->naming_deadline_ns = monotonic_ns() + capture->settings.naming_limit_ns;
	capture->request = depth;
	eventfd_write(capture->request_fd, 1);
	pthread_barrier_wait(&capture->result_is_ready);
	*ret = capture->result;
}

void capture_cut(struct capture *capture, struct kind_profiles *ret)
{
	request_cut(capture, DRAIN_CUT, ret);
}

void capture_finish(struct capture *capture, struct kind_profiles *ret)
{
	request_cut(capture, DRAIN_LAST, ret);
	pthread_join(capture->drain_thread, NULL);
	pthread_join(capture->record_thread, NULL);
	capture->is_running = false;
}

struct capture_status capture_status(struct capture *capture)
{
	struct capture_status status = capture->engine->status(capture->engine);

	status.stalled_reads = job_stalled_count();
	return status;
}

int capture_exit_fd(const struct capture *capture)
{
	return capture->exit_fd;
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	if (capture->is_running) {
		SCOPED(kind_profiles_deinit) struct kind_profiles unwanted;

		capture_finish(capture, &unwanted);
	}
	if (capture->engine)
		capture->engine->free(capture->engine);
	job_start_worker(NULL);
	recorder_deinit(&capture->recorder);
	job_stop_worker();
	batch_queue_deinit(&capture->queue);
	vec_foreach (pidfd, &capture->pidfds)
		close(*pidfd);
	vec_deinit(&capture->pidfds);
	vec_deinit(&capture->pids);
	close_on_exit(&capture->epoll_fd);
	close_on_exit(&capture->request_fd);
	close_on_exit(&capture->exit_fd);
	free(capture);
}
