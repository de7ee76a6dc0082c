/*
 * The line that opens a sample in `perf script` text. Every field is optional:
 *
 *     THREAD [PID/]TID [CPU] MISC TIME: PERIOD EVENT: ARGUMENTS... ADDRESS SYMBOL (MODULE)
 */
#pragma once

#include <stdint.h>

#include "base/span.h"

enum { PERF_MAX_THREAD_NAME = 16 };

struct perf_header {
	struct span thread, pid, tid;
	struct span event;
	uint64_t period;
	uint64_t time_ns;
	bool has_time;
	struct span leaf; /* "ADDRESS SYMBOL (MODULE)", in a recording without call chains */
};

/* Any line parses, if only as a thread's name. */
struct perf_header perf_header_parse(struct span line);

/* Whether it has a field that a frame or a stray line would hardly have. */
bool perf_header_is_certain(const struct perf_header *header);

/* Whether the line is a record that is no sample, such as PERF_RECORD_MMAP. */
bool perf_header_is_side_band(const struct perf_header *header);
