/*
 * The worker that merges a range of the store, so that the memory for that is not the daemon's. It
 * reads files, so like the namer it gets none of a request's regexes.
 */
#pragma once

#include <stdio.h>

#include "agent/store/reader.h"
#include "agent/web/http/request.h"

/* As the first argument, this makes the worker the merger. */
#define WORKER_MERGES "--merge-range"

/*
 * The server's side: appends the worker's arguments. The result is thinned until the depths of its
 * stacks add up to about `most_frames`, unless that is 0.
 */
void merger_add_arguments(const struct store_range *range, struct store_detail detail,
			  uint64_t most_frames, word_vec *ret);

/* The worker's side, once it is confined. `arguments` follow WORKER_MERGES. */
struct error *merger_main(char *const arguments[], FILE *out);

struct merged_range {
	uint64_t start_ns, duration_ns;
	struct span resolution; /* in words; empty if it has all detail */
	struct span pprof;
};

/* Reads what the worker wrote. An error is that of store_query(), and has its code. */
struct error *merger_read_output(struct span output, struct merged_range *ret);
