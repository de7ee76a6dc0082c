/* One HTTP request, as a route's handler sees it, and the reply that the handler fills in. */
#pragma once

#include "agent/web/http/http_library.h"
#include "base/buffer.h"
#include "base/json_writer.h"
#include "base/options.h"

#define CONTENT_JSON "application/json"
#define CONTENT_TEXT "text/plain; charset=utf-8"

struct header {
	const char *name;
	char *value;
};

struct reply {
	unsigned status; /* 0 means 200, or 400 if the handler fails */
	const char *content_type;
	bool never_changes; /* a browser may keep it for good */
	char *policy;	    /* the content security policy; NULL allows nothing */
	VEC(struct header) headers;
	struct buffer body;
	struct json_writer json; /* of `body` */
	int body_fd;		 /* when not -1, a file that is sent in place of `body` */
};

struct request {
	struct site *site;
	struct MHD_Connection *connection;
	const char *method;
	const char *path;
	const char *rest; /* of the path, where the route's pattern ends in a star */
	struct buffer body;
	int upload_fd; /* on a route that takes a file, the body is here */
	struct reply reply;
};

/* A failure is sent as {"error": "..."}. */
typedef struct error *request_handler(struct request *request);

/* NULL when absent. */
const char *request_header(const struct request *request, const char *name);
const char *request_parameter(const struct request *request, const char *name);

typedef VEC(char *) word_vec; /* which it owns */

/*
 * Reads the query parameters as options. Those that `own` has are set, and those that `forwarded`
 * has become command-line words in `ret_words`, unchecked; those two may be NULL. Any other but the
 * token is an error. A flag is on when bare, 1 or true, and off when 0 or false. An empty value is
 * none.
 */
struct error *request_read_options(const struct request *request, const struct option_binding *own,
				   const struct option_binding *forwarded, word_vec *ret_words);

void word_vec_deinit(word_vec *words);

/* Returns `err`. Unless that is NULL, the reply gets this status. */
struct error *request_fail(struct request *request, unsigned status, struct error *err);

void reply_add_header(struct reply *reply, const char *name, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Sends the first of `lines`, if there is one, as a header. */
void reply_add_warning(struct reply *reply, struct span lines);

/* Makes it a JSON reply, and returns the writer of its body. */
struct json_writer *reply_json(struct reply *reply, unsigned status);

/* Replaces the body with {"error": "..."}, and frees `err`. */
void reply_error(struct reply *reply, struct error *err);

uint64_t reply_size(const struct reply *reply);

enum MHD_Result request_send_reply(struct request *request);

void request_deinit(struct request *request);
