/* The web pages and the HTTP API, served from threads of their own that block all signals. */
#pragma once

#include "agent/web/settings.h"
#include "base/buffer.h"
#include "profile/profile.h"

/* What only a daemon can answer. The server calls these from any of its threads. */
struct web_daemon {
	void *context;

	/* Waits, and gives the CPU profile of that time. Fails early if the daemon stops. */
	struct error *(*profile_next)(void *context, uint64_t duration_ns, struct profile **ret);

	/* Appends the daemon's counters in Prometheus's text format. */
	void (*add_metrics)(void *context, struct buffer *out);

	/* Fails if the daemon has been unable to close an interval for long. */
	struct error *(*check_health)(void *context);
};

struct web_server;

/*
 * Serves the store in `dir`, and keeps the token and the history in its web/ subfolder, which
 * retention leaves alone. `daemon` may be NULL. All arguments must outlive the server.
 */
struct error *web_server_start(const struct web_settings *settings, const char *dir,
			       const struct web_daemon *daemon, struct web_server **ret);

/* Ends its captures and connections. Calls of `profile_next` must have been made to return. */
void web_server_free(struct web_server *server);
DEFINE_AUTO(struct web_server, web_server_free)
