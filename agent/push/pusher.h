/*
 * Sends the store's intervals to Pyroscope or Parca, in order, on a thread of its own. The store
 * is the queue: the pusher keeps only its place in it, in the folder's push/ subfolder.
 */
#pragma once

#include "agent/push/settings.h"
#include "base/buffer.h"

struct pusher;

/* `settings` must outlive the pusher. Bad settings fail now; a server that is down does not. */
struct error *pusher_start(const struct push_settings *settings, const char *store_dir,
			   struct pusher **ret);

/* A new interval is in the store. Never blocks. */
void pusher_wake(struct pusher *pusher);

/* Appends its counters in Prometheus's text format. Safe from any thread. */
void pusher_add_metrics(struct pusher *pusher, struct buffer *out);

/* Gives what is unsent a brief last try, and stops. */
void pusher_free(struct pusher *pusher);
DEFINE_AUTO(struct pusher, pusher_free)
