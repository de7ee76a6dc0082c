#include "agent/push/pusher.h"

#include <errno.h>
#include <inttypes.h>
#include <semaphore.h>
#include <sys/param.h>

#include "agent/push/place.h"
#include "agent/push/sender.h"
#include "agent/store/reader.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/thread.h"
#include "profile/times.h"

#define LAST_TRY_NS (1000 * NS_PER_MS)

/* A warning of one kind is repeated no sooner than this. */
#define WARNING_GAP_NS (3600 * NS_PER_SECOND)

/* What became of an interval, or of samples. An interval's is the worst of its parts'. */
enum fate { FATE_SENT, FATE_REFUSED, FATE_TOO_OLD, FATE_UNREADABLE, FATE_REMOVED, FATE_COUNT };

static const char *const fate_names[FATE_COUNT] = {"sent", "refused", "too_old", "unreadable",
						   "removed"};

/* Past this, new intervals wait in the store alone. */
enum { MAX_QUEUED = 100000 };

/* Kinds of warning. A refusal's kind is its HTTP status. */
enum { WARNING_PLACE, WARNING_LIST, WARNING_UNIT };

struct pusher {
	const struct push_settings *settings;
	char *store_dir;
	char *place_path;
	struct sender *sender;

	pthread_t thread;
	bool has_thread;
	sem_t wakes;
	_Atomic bool stopping;

	/* The thread's own. */
	struct place place;
	store_interval_vec queue; /* so that those which the store loses meanwhile are counted */
	size_t head;		  /* those before it are done with */
	struct idmap warned_ns;	  /* by kind */

	_Atomic uint64_t intervals[FATE_COUNT], samples[FATE_COUNT];
	_Atomic uint64_t queued;
};

/* Frees `err`, which may be NULL. */
static void warn_once(struct pusher *pusher, uint64_t kind, struct error *err)
{
	AUTO(error_free) struct error *warning = err;
	if (!warning)
		return;

	uint64_t *last_ns = idmap_slot(&pusher->warned_ns, kind);
	if (!*last_ns || monotonic_ns() - *last_ns > WARNING_GAP_NS) {
		*last_ns = monotonic_ns();
		log_warning("%s", warning->text);
	}
}

static void move_to(struct pusher *pusher, struct place place, bool sync)
{
	pusher->place = place;
	warn_once(pusher, WARNING_PLACE,
		  error_advise(place_write(pusher->place_path, place, sync),
			       "after a restart, intervals may be pushed again"));
}

/* False if we were stopped first. */
static bool push_parts(struct pusher *pusher, const struct profile *profile, uint64_t start_ns,
		       enum fate *ret)
{
	const struct push_settings *settings = pusher->settings;
	struct parts_options options = {settings, protocol_of(settings->format)->limits, "unknown"};
	AUTO(parts_free) struct parts *parts = parts_new(profile, &options);
	uint64_t done = pusher->place.start_ns == start_ns ? pusher->place.parts : 0;
	uint64_t number = 0;

	*ret = FATE_SENT;
	for (const struct part *part; (part = parts_next(parts));) {
		if (++number <= done)
			continue;

		enum delivery delivery = sender_deliver(pusher->sender, part);
		enum fate fate = delivery == DELIVERY_TOO_OLD ? FATE_TOO_OLD : FATE_SENT;
		if (delivery == DELIVERY_GIVEN_UP)
			return false;
		if (delivery == DELIVERY_REFUSED) {
			fate = FATE_REFUSED;
			warn_once(pusher, (uint64_t)sender_status(pusher->sender),
				  error_new("a profile was refused by %s",
					    sender_reason(pusher->sender)));
		}
		pusher->samples[fate] += part->total;
		*ret = fate > *ret ? fate : *ret;
		move_to(pusher, (struct place){start_ns, number}, false);
	}
	return true;
}

/* False if we were stopped first. */
static bool push_interval(struct pusher *pusher, const struct store_interval *interval,
			  enum fate *ret)
{
	struct store_range store = {pusher->store_dir};
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(error_free) struct error *err = NULL;

	if (sender_is_too_old(pusher->sender, interval->start_ns)) {
		*ret = FATE_TOO_OLD;
	} else if ((err = store_read_interval(&store, interval->start_ns, &profile))) {
		*ret = err->code == ENOENT ? FATE_REMOVED : FATE_UNREADABLE;
		if (*ret == FATE_UNREADABLE)
			log_warning("an interval cannot be pushed: %s", err->text);
	} else if (profile->total && !profile_cpu_ns_per_value(profile)) {
		*ret = FATE_REFUSED;
		warn_once(pusher, WARNING_UNIT,
			  error_new("intervals are not pushed: they do not measure CPU time"));
	} else {
		sender_refresh_credentials(pusher->sender);
		return push_parts(pusher, profile, interval->start_ns, ret);
	}
	pusher->samples[*ret] += interval->total;
	return true;
}

/* Where pushing goes on after it. */
static uint64_t place_after(const struct store_interval *interval)
{
	return MAX(interval->start_ns + 1, interval->last_member_ns);
}

/*
 * Stands for the members from `from_ns` on, which cannot be told from those that were pushed. Like
 * any member it is gone from the store, and is counted so. Its samples are its share of the time.
 */
static struct store_interval rest_of_aged(const struct store_interval *aged, uint64_t from_ns)
{
	return (struct store_interval){
		.start_ns = aged->last_member_ns,
		.total = share_of_value(aged->total, aged->start_ns + aged->duration_ns - from_ns,
					aged->duration_ns)};
}

/* Adds the intervals that the store has gained. */
static void extend_queue(struct pusher *pusher)
{
	SCOPED(vec_deinit) store_interval_vec listed = {0};
	store_interval_vec *queue = &pusher->queue;
	uint64_t now_ns = realtime_ns();

	queue->count -= pusher->head;
	if (queue->count)
		memmove(queue->items, queue->items + pusher->head,
			queue->count * sizeof(*queue->items));
	pusher->head = 0;
	if (queue->count >= MAX_QUEUED)
		return;
	if (!queue->count && pusher->place.start_ns > now_ns) {
		log_warning("the clock was set back; pushing goes on with the next interval");
		move_to(pusher, (struct place){now_ns}, true);
	}

	uint64_t from_ns = queue->count ? place_after(&vec_last(queue)) : pusher->place.start_ns;
	struct store_range range = {pusher->store_dir, from_ns, now_ns};
	warn_once(pusher, WARNING_LIST, error_wrap(store_list(&range, &listed), "cannot push"));

	/* The range also holds the interval that its start lies in. */
	vec_foreach (interval, &listed)
		if (interval->start_ns >= from_ns)
			vec_push(queue, *interval);
		else if (interval->last_member_ns > from_ns)
			vec_push(queue, rest_of_aged(interval, from_ns));
	pusher->queued = queue->count;
}

static void heed_wakes(struct pusher *pusher)
{
	bool was_woken = false;

	while (sem_trywait(&pusher->wakes) == 0)
		was_woken = true;
	if (was_woken)
		extend_queue(pusher);
}

/* An outage may outlast both the credentials and what the store keeps. */
static void before_retry(void *context)
{
	struct pusher *pusher = context;

	sender_refresh_credentials(pusher->sender);
	heed_wakes(pusher);
}

static void warn_of_unsent(uint64_t count, const char *cause)
{
	if (count)
		log_warning("%s interval%s not pushed: %s", format_count(count).text,
			    count == 1 ? " was" : "s were", cause);
}

/* False if we were stopped first. */
static bool push_unsent(struct pusher *pusher)
{
	uint64_t counts[FATE_COUNT] = {0};
	bool going = true;

	extend_queue(pusher);
	while (pusher->head < pusher->queue.count) {
		/* A copy, since the queue moves as it grows. */
		struct store_interval interval = pusher->queue.items[pusher->head];
		enum fate fate;

		going = push_interval(pusher, &interval, &fate);
		if (!going)
			break;

		bool is_last = ++pusher->head == pusher->queue.count;
		move_to(pusher, (struct place){place_after(&interval)}, is_last);
		pusher->intervals[fate]++;
		pusher->queued--;
		counts[fate]++;
		if (!is_last)
			heed_wakes(pusher);
	}
	warn_of_unsent(counts[FATE_TOO_OLD], "too old for the server");
	warn_of_unsent(counts[FATE_REMOVED], "removed from the store while waiting");
	return going;
}

static void *run(void *context)
{
	struct pusher *pusher = context;

	for (;;) {
		bool is_last = pusher->stopping;

		if (!push_unsent(pusher) || is_last)
			return NULL;

		/* heed_wakes() may have taken the wake that came with the stop. */
		if (!pusher->stopping)
			TEMP_FAILURE_RETRY(sem_wait(&pusher->wakes));
	}
}

struct error *pusher_start(const struct push_settings *settings, const char *store_dir,
			   struct pusher **ret)
{
	AUTO(pusher_free) struct pusher *pusher = xcalloc(1, sizeof(*pusher));

	pusher->settings = settings;
	pusher->store_dir = xstrdup(store_dir);
	sem_init(&pusher->wakes, 0, 0);

	struct error *err = sender_new(settings, 0, &pusher->sender);
	if (!err)
		err = place_prepare(store_dir, &pusher->place_path);
	if (err)
		return err;

	sender_on_retry(pusher->sender, before_retry, pusher);
	log_warning_for(error_advise(place_read(pusher->place_path, &pusher->place),
				     "pushing the store from its beginning"));

	int code = thread_start(&pusher->thread, run, pusher);
	if (code)
		return error_system(code, "cannot start the thread that pushes");
	pusher->has_thread = true;
	*ret = TAKE(pusher);
	return NULL;
}

void pusher_wake(struct pusher *pusher)
{
	pusher->queued++;
	sem_post(&pusher->wakes);
}

static void add_heading(struct buffer *out, const char *name, const char *help)
{
	buffer_printf(out, "# HELP flameagent_push_%s %s\n# TYPE flameagent_push_%s %s\n", name,
		      help, name, strstr(name, "_total") ? "counter" : "gauge");
}

static void add_metric(struct buffer *out, const char *name, const char *help, uint64_t value)
{
	add_heading(out, name, help);
	buffer_printf(out, "flameagent_push_%s %" PRIu64 "\n", name, value);
}

static void add_result(struct buffer *out, const char *name, const char *result, uint64_t value)
{
	buffer_printf(out, "flameagent_push_%s{result=\"%s\"} %" PRIu64 "\n", name, result, value);
}

void pusher_add_metrics(struct pusher *pusher, struct buffer *out)
{
	const struct sender_counters *requests = sender_counters(pusher->sender);

	add_heading(out, "intervals_total", "Intervals that left the queue.");
	for (size_t i = 0; i < FATE_COUNT; i++)
		add_result(out, "intervals_total", fate_names[i], pusher->intervals[i]);
	add_heading(out, "samples_total", "Samples that left the queue.");
	for (size_t i = 0; i < FATE_COUNT; i++)
		add_result(out, "samples_total", fate_names[i], pusher->samples[i]);
	add_heading(out, "requests_total", "Requests. Those that failed are tried again.");
	add_result(out, "requests_total", "accepted", requests->accepted);
	add_result(out, "requests_total", "refused", requests->refused);
	add_result(out, "requests_total", "failed", requests->failed);
	add_metric(out, "bytes_total", "Bytes in the bodies of accepted requests.",
		   requests->bytes);
	add_metric(out, "queued_intervals", "Intervals that wait to be pushed.", pusher->queued);
	add_metric(out, "last_success_timestamp_seconds", "When a request was last accepted.",
		   requests->last_accepted_ns / NS_PER_SECOND);
}

void pusher_free(struct pusher *pusher)
{
	if (!pusher)
		return;
	if (pusher->has_thread) {
		sender_stop(pusher->sender, LAST_TRY_NS);
		pusher->stopping = true;
		sem_post(&pusher->wakes);
		pthread_join(pusher->thread, NULL);
	}
	sem_destroy(&pusher->wakes);
	sender_free(pusher->sender);
	vec_deinit(&pusher->queue);
	idmap_deinit(&pusher->warned_ns);
	free(pusher->place_path);
	free(pusher->store_dir);
	free(pusher);
}
