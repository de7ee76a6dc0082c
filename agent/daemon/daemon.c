#include "agent/daemon/daemon.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>

#include <sys/utsname.h>

#include "agent/daemon/notify.h"
#include "agent/daemon/schedule.h"
#include "agent/daemon/scrapes.h"
#include "agent/daemon/stats.h"
#include "agent/push/pusher.h"
#include "agent/web/server.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/signals.h"
#include "profile/merge.h"
#include "profile/relabel.h"

/* How soon a step of the wall clock is noticed. */
#define LONGEST_SLEEP_NS NS_PER_SECOND

struct daemon {
	const struct daemon_settings *settings;
	int signal_fd;
	struct notifier notifier;
	struct store_writer *store;
	struct runtimes *runtimes;
	struct capture *capture;
	struct pusher *pusher;
	struct taps *taps;
	struct web_daemon web_daemon;
	struct web_server *web;

	struct schedule schedule;
	struct kind_profiles interval; /* the pieces cut from the open interval so far */
	struct ledger ledger;
};

static void daemon_deinit(struct daemon *daemon)
{
	if (daemon->taps)
		taps_close(daemon->taps);
	web_server_free(daemon->web);
	taps_free(daemon->taps);
	kind_profiles_deinit(&daemon->interval);
	capture_free(daemon->capture);
	runtimes_free(daemon->runtimes);
	pusher_free(daemon->pusher);
	store_writer_free(daemon->store);
	notifier_deinit(&daemon->notifier);
	close_on_exit(&daemon->signal_fd);
}

static struct error *profile_next(void *context, uint64_t duration_ns, struct profile **ret)
{
	const struct daemon *daemon = context;

	return taps_take(daemon->taps, duration_ns, ret);
}

static void add_metrics(void *context, struct buffer *out)
{
	struct daemon *daemon = context;

	ledger_add_metrics(&daemon->ledger, capture_status(daemon->capture), out);
	if (daemon->pusher)
		pusher_add_metrics(daemon->pusher, out);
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

	if (err || (err = taps_new(&daemon->taps)) ||
	    (err = store_writer_open(&settings->store, &settings->view, &daemon->store)))
		return err;
	if (settings->push.url && (err = pusher_start(&settings->push, dir, &daemon->pusher)))
		return err;

	daemon->runtimes = runtimes_new(
		(struct runtime_settings){.ask_jvms = settings->asks_jvms, .advise = true});
	err = capture_start(&settings->capture, &settings->target, daemon->runtimes,
			    &daemon->capture);
	if (err)
		return err;
	daemon->schedule = schedule_begin(settings->interval_ns, moment_now());
	ledger_init(&daemon->ledger);

	daemon->web_daemon = (struct web_daemon){daemon, profile_next, add_metrics};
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
	taps_pour(daemon->taps, cpu, cut_ns);
}

static void set_span(struct profile *profile, uint64_t start_ns, uint64_t duration_ns)
{
	if (!profile)
		return;
	profile->start_ns = start_ns;
	profile->duration_ns = duration_ns;
}

static void store_interval(struct daemon *daemon, bool is_last)
{
	uint64_t start_ns = daemon->schedule.start_ns;
	uint64_t duration_ns = schedule_advance(&daemon->schedule, moment_now());

	cut(daemon, is_last);

	SCOPED(kind_profiles_deinit) struct kind_profiles interval = daemon->interval;
	daemon->interval = (struct kind_profiles){0};
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		set_span(interval.of[kind], start_ns, duration_ns);
	store_writer_add(daemon->store, &interval);
	if (daemon->pusher)
		pusher_wake(daemon->pusher);

	SCOPED(buffer_deinit) struct buffer line = {0};
	ledger_add_interval(&daemon->ledger, &interval, capture_status(daemon->capture),
			    store_writer_counts(daemon->store), &line);
	log_note("%s", buffer_text(&line));

	AUTO(free) char *status = xasprintf("STATUS=%s", buffer_text(&line));
	notifier_send(&daemon->notifier, status);
}

static void close_interval(struct daemon *daemon, bool is_last)
{
	store_interval(daemon, is_last);
	store_writer_tidy(daemon->store, daemon->schedule.start_ns);
	/* Memory that one busy interval needed would otherwise stay ours. */
	malloc_trim(0);
}

/* Sleeps until something is due, at most until `deadline_ns`. False when it is time to stop. */
static bool sleep_until_due(struct daemon *daemon, uint64_t deadline_ns)
{
	struct moment now = moment_now();
	uint64_t wait_ns = schedule_wait_ns(&daemon->schedule, now);
	uint64_t ping_ns = notifier_keep_alive(&daemon->notifier);
	uint64_t tap_ns = taps_next_cut_ns(daemon->taps);
	uint64_t wake_ns = now.monotonic_ns + MIN(wait_ns, LONGEST_SLEEP_NS);
	struct pollfd events[] = {
		{daemon->signal_fd, POLLIN},
		{capture_exit_fd(daemon->capture), POLLIN},
		{taps_wake_fd(daemon->taps), POLLIN},
	};

	poll(events, ARRAY_SIZE(events),
	     poll_timeout_until(MIN(MIN(wake_ns, deadline_ns), MIN(ping_ns, tap_ns))));
	return !events[0].revents && !events[1].revents && monotonic_ns() < deadline_ns;
}

struct error *daemon_run(const struct daemon_settings *settings)
{
	SCOPED(daemon_deinit) struct daemon daemon = {settings, .signal_fd = -1};

	notifier_init(&daemon.notifier);

	struct error *err = start(&daemon);
	if (err)
		return err;

	uint64_t deadline_ns =
		settings->duration_ns ? monotonic_ns() + settings->duration_ns : UINT64_MAX;
	while (sleep_until_due(&daemon, deadline_ns)) {
		if (!schedule_wait_ns(&daemon.schedule, moment_now()))
			close_interval(&daemon, false);
		else if (taps_next_cut_ns(daemon.taps) <= monotonic_ns())
			cut(&daemon, false);
	}
	notifier_send(&daemon.notifier, "STOPPING=1");
	close_interval(&daemon, true);

	SCOPED(buffer_deinit) struct buffer line = {0};
	ledger_describe(&daemon.ledger, capture_status(daemon.capture), &line);
	if (store_writer_counts(daemon.store).waiting_intervals)
		return error_new("stopped while %s could not be written: %s",
				 store_settings_dir(&settings->store), buffer_text(&line));
	log_note("stopped: %s", buffer_text(&line));
	return NULL;
}
