/* Makes a profile from perf's text look like one of ours, so that the two merge under like roots.
 */
#pragma once

#include "profile/profile.h"

/*
 * A copy whose samples name their process, and are grouped by it. perf names only threads, so a
 * process is called after its main thread if that was sampled, else `wanted` (which may be NULL),
 * else after the thread. CPU time leaves out the idle task.
 */
struct profile *perf_labels_add_processes(const struct profile *profile, const char *wanted);
