#include "agent/daemon/daemon.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>

#include <sys/utsname.h>

#include "agent/capture/limits.h"
#include "agent/daemon/notify.h"
#include "agent/daemon/schedule.h"
#include "agent/daemon/scrapes.h"
#include "agent/daemon/stats.h"
#include "agent/push/pusher.h"
#include "agent/view/advice.h"
#include "agent/web/server.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/signals.h"
#include "profile/merge.h"
#include "profile/relabel.h"
#include "profile/times.h"

/* How soon a step of the wall clock is noticed. */
#define LONGEST_SLEEP_NS NS_PER_SECOND

/* How long roll-ups and ageing may hold up a stop. */
#define LONGEST_SETTLING_NS (NS_PER_SECOND / 2)

/* Larger blocks are mapped apart, and so go back to the kernel as soon as they are freed. */
enum { LARGEST_HEAP_BLOCK = 512 * 1024 };

struct daemon {
	const struct daemon_settings *settings;
	int signal_fd;
	struct notifier notifier;
	struct store_writer *store;
	struct jit_maps *jit_maps;
	struct capture *capture;
	struct pusher *pusher;
	struct scrapes *scrapes;
	struct web_daemon web_daemon;
	struct web_server *web;

	_Atomic uint64_t awake_ns; /* when its loop last came round */
	struct schedule schedule;
	struct kind_profiles interval; /* the pieces cut from the open interval so far */
	struct daemon_stats stats;
	struct interner told_gaps;
};

static void daemon_deinit(struct daemon *daemon)
{
	if (daemon->scrapes)
		scrapes_close(daemon->scrapes);
	web_server_free(daemon->web);
	scrapes_free(daemon->scrapes);
	kind_profiles_deinit(&daemon->interval);
	interner_deinit(&daemon->told_gaps);
	capture_free(daemon->capture);
	jit_maps_free(daemon->jit_maps);
	pusher_free(daemon->pusher);
	store_writer_free(daemon->store);
	notifier_deinit(&daemon->notifier);
	close_on_exit(&daemon->signal_fd);
}

static struct error *profile_next(void *context, uint64_t duration_ns, struct profile **ret)
{
	const struct daemon *daemon = context;

	return scrapes_wait(daemon->scrapes, duration_ns, ret);
}

static void add_metrics(void *context, struct buffer *out)
{
	struct daemon *daemon = context;

	stats_add_metrics(&daemon->stats, capture_status(daemon->capture), out);
	if (daemon->pusher)
		pusher_add_metrics(daemon->pusher, out);
}

static struct error *check_health(void *context)
{
	const struct daemon *daemon = context;
	uint64_t awake_ns = daemon->awake_ns;
	uint64_t stuck_ns = monotonic_ns() - awake_ns;

	if (stuck_ns < 2 * (daemon->settings->capture.naming_limit_ns + LONGEST_SLEEP_NS))
		return NULL;
	return error_new("the daemon has been storing one interval for %s",
			 format_duration(stuck_ns).text);
}

static struct error *catch_signals(struct daemon *daemon)
{
	/* A closed log or a limit on file size is a failed write, not the end. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	daemon->signal_fd = signals_catch_ending();
	return daemon->signal_fd < 0 ? error_system(errno, "cannot catch signals") : NULL;
}

static struct error *start(struct daemon *daemon)
{
	const struct daemon_settings *settings = daemon->settings;
	const char *dir = store_settings_dir(&settings->store);
	struct error *err = catch_signals(daemon);

	if (err || (err = scrapes_new(&daemon->scrapes)) ||
	    (err = store_writer_open(&settings->store, &settings->view, &daemon->store)))
		return err;
	if (settings->push.url && (err = pusher_start(&settings->push, dir, &daemon->pusher)))
		return err;

	daemon->jit_maps = jit_maps_new(
		(struct jit_map_settings){.ask_jvms = settings->asks_jvms, .advise = true});
	err = capture_start(&settings->capture, &settings->target, daemon->jit_maps,
			    &daemon->capture);
	if (err)
		return err;
	daemon->schedule = schedule_begin(settings->interval_ns, moment_now());
	stats_init(&daemon->stats);

	daemon->web_daemon = (struct web_daemon){daemon, profile_next, add_metrics, check_health};
	daemon->awake_ns = monotonic_ns();
	if (settings->web.listen &&
	    (err = web_server_start(&settings->web, dir, &daemon->web_daemon, &daemon->web)))
		return err;
	log_note("sampling with %s; a profile every %s in %s",
		 capture_status(daemon->capture).engine,
		 format_duration(settings->interval_ns).text, dir);
	notifier_send(&daemon->notifier, "READY=1");
	return NULL;
}

static void label_with_host(const struct daemon *daemon, struct profile *profile)
{
	const char *given = push_settings_label(&daemon->settings->push, LABEL_HOST);
	struct utsname system = {0};

	uname(&system);
	profile_set_label(profile, SPAN(LABEL_HOST), span_of(given ? given : system.nodename));
}

/* Takes `*piece` over if it is the first. */
static void add_piece(const struct daemon *daemon, struct profile **sum, struct profile **piece)
{
	if (!*piece)
		return;
	label_with_host(daemon, *piece);
	if (*sum)
		log_warning_for(profile_merge(sum, *piece));
	else
		*sum = TAKE(*piece);
}

static void cut(struct daemon *daemon, bool is_last)
{
	SCOPED(kind_profiles_deinit) struct kind_profiles piece = {0};
	uint64_t cut_ns = monotonic_ns();

	(is_last ? capture_finish : capture_cut)(daemon->capture, &piece);

	const struct profile *cpu = piece.of[KIND_CPU];
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		add_piece(daemon, &daemon->interval.of[kind], &piece.of[kind]);
	scrapes_add_piece(daemon->scrapes, cpu, cut_ns);
}

static void finish_profile(struct profile *profile, uint64_t start_ns, uint64_t duration_ns)
{
	if (!profile)
		return;

	/* Its times count from the cut, which came after the interval's round start. */
	uint64_t late_ns = profile->start_ns - start_ns;
	if (late_ns < duration_ns)
		profile_delay_times(profile, late_ns / NS_PER_MS);
	profile->start_ns = start_ns;
	profile->duration_ns = duration_ns;
	profile->unrecorded_ns = 0;
	profile_seal(profile);
}

static void store_interval(struct daemon *daemon, bool is_last)
{
	uint64_t start_ns = daemon->schedule.start_ns;
	uint64_t duration_ns = schedule_advance(&daemon->schedule, moment_now());

	cut(daemon, is_last);

	SCOPED(kind_profiles_deinit) struct kind_profiles interval = daemon->interval;
	daemon->interval = (struct kind_profiles){0};
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		finish_profile(interval.of[kind], start_ns, duration_ns);

	/* What naming has freed is in another thread's heap, where writing cannot use it. */
	malloc_trim(0);
	store_writer_add(daemon->store, &interval);
	if (daemon->pusher)
		pusher_wake(daemon->pusher);
	advice_on_new_gaps(interval.of[KIND_CPU],
			   capture_limits(daemon->capture, &daemon->settings->capture),
			   &daemon->told_gaps);

	SCOPED(buffer_deinit) struct buffer line = {0};
	stats_add_interval(&daemon->stats, &interval, capture_status(daemon->capture),
			   store_writer_counts(daemon->store), &line);
	log_note("%s", buffer_text(&line));

	AUTO(free) char *status = xasprintf("STATUS=%s", buffer_text(&line));
	notifier_send(&daemon->notifier, status);
}

static void close_interval(struct daemon *daemon, bool is_last)
{
	store_interval(daemon, is_last);
	store_writer_tidy(daemon->store, daemon->schedule.start_ns);
	stats_set_store(&daemon->stats, store_writer_counts(daemon->store));
	/* Memory that one busy interval needed would otherwise stay ours. */
	malloc_trim(0);
}

/* Sleeps until something is due, at most until `deadline_ns`. False when it is time to stop. */
static bool sleep_until_due(struct daemon *daemon, uint64_t deadline_ns)
{
	struct moment now = moment_now();
	uint64_t wait_ns = schedule_wait_ns(&daemon->schedule, now);
	uint64_t ping_ns = notifier_keep_alive(&daemon->notifier);
	uint64_t scrape_ns = scrapes_next_cut_ns(daemon->scrapes);
	uint64_t wake_ns = now.monotonic_ns + MIN(wait_ns, LONGEST_SLEEP_NS);
	struct pollfd events[] = {
		{daemon->signal_fd, POLLIN},
		{capture_exit_fd(daemon->capture), POLLIN},
		{store_writer_wake_fd(daemon->store), POLLIN},
		{scrapes_wake_fd(daemon->scrapes), POLLIN},
	};

	daemon->awake_ns = now.monotonic_ns;
	poll(events, ARRAY_SIZE(events),
	     poll_timeout_until(MIN(MIN(wake_ns, deadline_ns), MIN(ping_ns, scrape_ns))));
	if (events[2].revents) {
		store_writer_carry_on(daemon->store);
		stats_set_store(&daemon->stats, store_writer_counts(daemon->store));
	}
	return !events[0].revents && !events[1].revents && monotonic_ns() < deadline_ns;
}

struct error *daemon_run(const struct daemon_settings *settings)
{
	SCOPED(daemon_deinit) struct daemon daemon = {settings, .signal_fd = -1};

	/* glibc would raise both as large blocks come and go, until each thread kept 64 MB. */
	mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK);
	mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_HEAP_BLOCK);
	notifier_init(&daemon.notifier);

	struct error *err = start(&daemon);
	if (err)
		return err;

	uint64_t deadline_ns =
		settings->duration_ns ? monotonic_ns() + settings->duration_ns : UINT64_MAX;
	while (sleep_until_due(&daemon, deadline_ns)) {
		if (!schedule_wait_ns(&daemon.schedule, moment_now()))
			close_interval(&daemon, false);
		else if (scrapes_next_cut_ns(daemon.scrapes) <= monotonic_ns())
			cut(&daemon, false);
	}
	notifier_send(&daemon.notifier, "STOPPING=1");
	close_interval(&daemon, true);
	store_writer_settle(daemon.store, monotonic_ns() + LONGEST_SETTLING_NS);

	SCOPED(buffer_deinit) struct buffer line = {0};
	stats_describe(&daemon.stats, capture_status(daemon.capture), &line);
	if (store_writer_counts(daemon.store).waiting_intervals)
		return error_new("stopped while %s could not be written: %s",
				 store_settings_dir(&settings->store), buffer_text(&line));
	log_note("stopped: %s", buffer_text(&line));
	return NULL;
}
