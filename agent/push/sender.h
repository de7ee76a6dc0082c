/* Delivers a profile to a server, part by part, retrying for as long as that can help. */
#pragma once

#include "agent/push/parts.h"

enum delivery {
	DELIVERY_ACCEPTED,
	DELIVERY_REFUSED, /* for good */
	DELIVERY_TOO_OLD,
	DELIVERY_GIVEN_UP, /* for now: out of patience, or stopped */
};

/* Any thread may read these. */
struct sender_counters {
	_Atomic uint64_t accepted, refused, failed; /* requests */
	_Atomic uint64_t bytes;			    /* of accepted requests */
	_Atomic uint64_t last_accepted_ns;	    /* since 1970 */
};

struct sender;

/* A part is retried for `patience_ns`, or with 0 until it is too old. */
struct error *sender_new(const struct push_settings *settings, uint64_t patience_ns,
			 struct sender **ret);

/* Has `hook` called before each retry, on the thread that delivers. */
void sender_on_retry(struct sender *sender, void (*hook)(void *context), void *context);

/* Takes up a changed credentials file. One that has become unreadable earns a warning. */
void sender_refresh_credentials(struct sender *sender);

/* Whether the server would refuse a profile of that time for its age. */
bool sender_is_too_old(const struct sender *sender, uint64_t start_ns);

enum delivery sender_deliver(struct sender *sender, const struct part *part);

/* Of the last request that was not accepted: why, after the URL, and its HTTP status or 0. */
const char *sender_reason(const struct sender *sender);
long sender_status(const struct sender *sender);

const struct sender_counters *sender_counters(const struct sender *sender);

/* From any thread: no more retries after the next, and no requests after `grace_ns`. */
void sender_stop(struct sender *sender, uint64_t grace_ns);

void sender_free(struct sender *sender);
DEFINE_AUTO(struct sender, sender_free)
