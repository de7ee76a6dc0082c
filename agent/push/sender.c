#include "agent/push/sender.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "agent/push/http.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"

#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define LAST_BACKOFF_NS (300 * NS_PER_SECOND)
#define NO_DEADLINE UINT64_MAX

enum { HTTP_REQUEST_TIMEOUT = 408, HTTP_TOO_MANY_REQUESTS = 429 };

struct sender {
	const struct push_settings *settings;
	const struct protocol *protocol;
	uint64_t patience_ns;
	char *url;
	struct http_client *client;
	char *reason;
	long status;
	bool in_outage; /* and the log knows */
	struct sender_counters counters;
	void (*retry_hook)(void *context); /* may be NULL */
	void *retry_context;

	_Atomic uint64_t deadline_ns;
	int stop_fd; /* readable once stopped */
};

/* Users give the server's address or the whole route. */
static char *full_url(const char *given, const char *route)
{
	struct span base = span_of(given);

	while (span_drop_suffix(&base, SPAN("/")))
		;
	span_drop_suffix(&base, span_of(route));
	return xasprintf("%.*s%s", SPAN_ARG(base), route);
}

static struct error *sign_in(struct sender *sender)
{
	if (!sender->settings->credentials_path)
		return NULL;

	SCOPED(credentials_deinit) struct credentials credentials = {0};
	struct error *err = credentials_read(sender->settings->credentials_path, &credentials);
	if (!err)
		http_client_sign_in(sender->client, &credentials);
	return err;
}

struct error *sender_new(const struct push_settings *settings, uint64_t patience_ns,
			 struct sender **ret)
{
	AUTO(sender_free) struct sender *sender = xcalloc(1, sizeof(*sender));

	sender->settings = settings;
	sender->protocol = protocol_of(settings->format);
	sender->patience_ns = patience_ns;
	sender->url = full_url(settings->url, sender->protocol->route);
	sender->deadline_ns = NO_DEADLINE;
	sender->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (sender->stop_fd < 0)
		return error_system(errno, "eventfd");
	if (settings->ca_path && access(settings->ca_path, R_OK) < 0)
		return error_system(errno, "%s", settings->ca_path);

	struct http_options options = {sender->url, sender->protocol->content_type,
				       settings->ca_path, &sender->deadline_ns};
	struct error *err = http_client_new(&options, &sender->client);
	if (!err)
		err = sign_in(sender);
	if (!err)
		*ret = TAKE(sender);
	return err;
}

void sender_on_retry(struct sender *sender, void (*hook)(void *context), void *context)
{
	sender->retry_hook = hook;
	sender->retry_context = context;
}

void sender_refresh_credentials(struct sender *sender)
{
	log_warning_for(error_advise(sign_in(sender), "pushing with those read before"));
}

bool sender_is_too_old(const struct sender *sender, uint64_t start_ns)
{
	uint64_t given_ns = sender->settings->max_age_ns;
	uint64_t max_age_ns = given_ns ? given_ns : sender->protocol->max_age_ns;
	uint64_t now_ns = realtime_ns();

	return max_age_ns && now_ns > start_ns && now_ns - start_ns > max_age_ns;
}

static bool may_pass(const struct http_reply *reply)
{
	/* Pyroscope's answer to a series too many. Waiting would hold up those that it has room
	 * for. */
	if (reply->status == HTTP_TOO_MANY_REQUESTS)
		return !span_contains(buffer_span(&reply->reason), SPAN("active series limit"));
	return !reply->status || reply->status == HTTP_REQUEST_TIMEOUT || reply->status / 100 == 5;
}

/* DELIVERY_GIVEN_UP here means that another try could work. */
static enum delivery try_once(struct sender *sender, struct span body, struct http_reply *reply)
{
	http_client_post(sender->client, body, reply);
	if (reply->accepted) {
		sender->counters.accepted++;
		sender->counters.bytes += body.size;
		sender->counters.last_accepted_ns = realtime_ns();
		if (sender->in_outage)
			log_note("pushing to %s works again", sender->settings->url);
		sender->in_outage = false;
		return DELIVERY_ACCEPTED;
	}

	sender->status = reply->status;
	free(sender->reason);
	sender->reason = xasprintf("%s: %s%s", sender->settings->url, buffer_text(&reply->reason),
				   reply->untrusted ? "; name its authority with --ca-file" : "");
	if (!may_pass(reply)) {
		sender->counters.refused++;
		return DELIVERY_REFUSED;
	}
	sender->counters.failed++;
	return DELIVERY_GIVEN_UP;
}

/* Up to a quarter longer, so that a fleet does not come back all at once. */
static uint64_t with_jitter(uint64_t ns)
{
	return MIN(ns + hash_u64(monotonic_ns()) % (ns / 4), LAST_BACKOFF_NS);
}

static void announce_outage(struct sender *sender)
{
	if (sender->patience_ns) {
		log_progress("%s; retrying", sender->reason);
	} else if (!sender->in_outage) {
		log_warning("cannot push to %s; retrying, while the store keeps the intervals",
			    sender->reason);
		sender->in_outage = true;
	}
}

enum delivery sender_deliver(struct sender *sender, const struct part *part)
{
	SCOPED(buffer_deinit) struct buffer body = {0};
	uint64_t began_ns = monotonic_ns();

	sender->protocol->encode(&part->labels, buffer_span(&part->pprof), &body);
	for (uint64_t backoff_ns = FIRST_BACKOFF_NS;;
	     backoff_ns = MIN(2 * backoff_ns, LAST_BACKOFF_NS)) {
		if (sender_is_too_old(sender, part->start_ns))
			return DELIVERY_TOO_OLD;

		SCOPED(http_reply_deinit) struct http_reply reply = {0};
		enum delivery outcome = try_once(sender, buffer_span(&body), &reply);
		if (outcome != DELIVERY_GIVEN_UP || sender->deadline_ns != NO_DEADLINE)
			return outcome;

		uint64_t pause_ns = with_jitter(backoff_ns);
		uint64_t next_ns = monotonic_ns() + MAX(pause_ns, reply.retry_after_ns);

		/* A daemon outlasts a bad certificate; a person should hear of it now. */
		if (sender->patience_ns &&
		    (reply.untrusted || next_ns - began_ns > sender->patience_ns))
			return DELIVERY_GIVEN_UP;
		announce_outage(sender);

		struct pollfd stop = {.fd = sender->stop_fd, .events = POLLIN};
		TEMP_FAILURE_RETRY(poll(&stop, 1, poll_timeout_until(next_ns)));
		if (sender->retry_hook)
			sender->retry_hook(sender->retry_context);
	}
}

const char *sender_reason(const struct sender *sender)
{
	return sender->reason;
}

long sender_status(const struct sender *sender)
{
	return sender->status;
}

const struct sender_counters *sender_counters(const struct sender *sender)
{
	return &sender->counters;
}

void sender_stop(struct sender *sender, uint64_t grace_ns)
{
	sender->deadline_ns = monotonic_ns() + grace_ns;
	eventfd_write(sender->stop_fd, 1);
}

void sender_free(struct sender *sender)
{
	if (!sender)
		return;
	http_client_free(sender->client);
	close_on_exit(&sender->stop_fd);
	free(sender->reason);
	free(sender->url);
	free(sender);
}
