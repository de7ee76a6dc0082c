/* The files isolate-ADDRESS-PID-v8.log, which V8 leaves wherever node runs with our flags. */
#pragma once

#include <time.h>

#include "base/idmap.h"

struct v8_log_search {
	const struct idmap *pids; /* as the processes know themselves */
	time_t since;		  /* an older file is not ours */
	bool descends;		  /* into a bounded number of subfolders, following no link */
};

/* Returns how many it removed. The descriptor is borrowed, and may be -1. */
size_t v8_logs_remove(int folder_fd, struct v8_log_search search);
