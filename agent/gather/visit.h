/* One visit to one host through the system's ssh: sends the script, and receives the reply. */
#pragma once

#include "agent/gather/hosts.h"
#include "agent/gather/reply.h"
#include "agent/gather/settings.h"

/* What all the visits of a run share. */
struct visit_plan {
	const struct gather_settings *settings;
	struct span script;
	int stop_fd;  /* once readable, captures end early and send what they have */
	int abort_fd; /* once readable, visits end at once */
};

struct visit {
	const struct host *host;
	int spool_fd; /* receives the profile */

	_Atomic uint64_t *sampling_since_ns; /* set, by the monotonic clock, for the progress bar */
	struct reply reply;
	bool was_stopped; /* before its time was up */
};

/* The error is the cause alone, fit for the Status column. After a stop its code is ECANCELED. */
struct error *visit_host(const struct visit_plan *plan, struct visit *visit);
