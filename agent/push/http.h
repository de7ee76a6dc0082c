/* POST requests to one address, over a connection that is kept open. */
#pragma once

#include <stdatomic.h>

#include "agent/push/credentials.h"

struct http_options {
	const char *url;
	const char *content_type;
	const char *ca_path; /* or NULL for the system's certificates */

	/* A request ends when the monotonic clock passes this. Another thread may lower it. */
	const _Atomic uint64_t *deadline_ns;
};

struct http_reply {
	long status; /* 0 when there was no answer */
	bool accepted;
	bool untrusted;		 /* because the certificate could not be verified */
	uint64_t retry_after_ns; /* or 0 */
	struct buffer reason;	 /* for a log: the status and the server's words, or the failure */
};

struct http_client;

struct error *http_client_new(const struct http_options *options, struct http_client **ret);

/* Takes over the content of `credentials`, for the requests from now on. */
void http_client_sign_in(struct http_client *client, struct credentials *credentials);

void http_client_post(struct http_client *client, struct span body, struct http_reply *ret);

void http_client_free(struct http_client *client);

void http_reply_deinit(struct http_reply *reply);
