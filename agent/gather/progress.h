/* The bars that a terminal shows while hosts are at work: one for all, and one for each. */
#pragma once

#include "agent/gather/report.h"

/* The workers write these while the bars read them. */
struct host_progress {
	_Atomic uint64_t sampling_since_ns;
	_Atomic bool is_done; /* and its result can be read */
};

struct progress {
	const struct host_result *results;
	const struct host_progress *hosts;
	size_t count;
	uint64_t duration_ns; /* of a capture; 0 when stores are read */
};

void progress_show(const struct progress *progress);
void progress_erase(void);
