/* The server's side of a worker: starts one, limits its time, and collects what it says. */
#pragma once

#include "agent/web/http/request.h"

struct worker_call {
	const word_vec *arguments;
	int input_fd; /* or -1 */
	uint64_t timeout_ns;
	const char *task; /* for messages: "drawing" */
};

struct worker_result {
	int output_fd;		/* a file in memory; start it at -1 */
	struct buffer warnings; /* one a line */
};

/* The error is the worker's own message, as the command line would print it. */
struct error *worker_call(struct request *request, const struct worker_call *call,
			  struct worker_result *ret);

void worker_result_deinit(struct worker_result *result);
