/*
 * A request for a view, whatever its source: reads the parameters, waits for a turn, gathers
 * one profile or the two of a diff, and has workers name them and draw them into the reply.
 */
#pragma once

#include "agent/web/http/request.h"

/* Start from all zeros. */
struct view_reply {
	struct request *request;

	const char *format_name;
	const char *ending;
	const char *content_type;
	word_vec arguments;
	struct buffer title;
	bool has_turn;
	int input_fd; /* once it has a turn */
};

/* `ending` is without its first dot. `own` takes the route's own parameters, and may be {0}. */
struct error *view_reply_begin(struct view_reply *view, struct request *request, const char *ending,
			       struct option_binding own);

/* The first of two inputs is "before". */
struct error *view_reply_add_file(struct view_reply *view, int pprof_fd, const char *name);
struct error *view_reply_add_pprof(struct view_reply *view, struct span pprof, const char *name);

struct error *view_reply_finish(struct view_reply *view);

void view_reply_deinit(struct view_reply *view);

/* Heavy work is done by few at once. After success, the caller posts `drawing_turns`. */
struct error *await_drawing_turn(struct request *request);
