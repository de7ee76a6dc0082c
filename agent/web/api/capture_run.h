/* One capture that the page asked for, from its start to its entry in the history. */
#pragma once

#include "agent/capture/capture.h"
#include "agent/web/api/stderr_tail.h"
#include "agent/web/history.h"
#include "base/subprocess.h"

struct capture_order {
	uint64_t pid;	    /* of a running process, or 0 */
	text_vec argv;	    /* or a program to start, ending with NULL */
	const char *folder; /* to start it in */
	uint64_t duration_ns;
	struct capture_settings settings;
	const char *name;
	struct interner texts; /* holds the strings above */
};

void capture_order_deinit(struct capture_order *order);

/* Start from all zeros. One thread must make all the calls, since the program ends with it. */
struct capture_run {
	const struct capture_order *order;
	struct capture_target target;
	struct jit_maps *jit_maps;
	struct subprocess program;
	struct stderr_tail stderr_tail; /* of the program */
	struct capture *capture;
};

struct error *capture_run_start(struct capture_run *run, const struct capture_order *order);

/* Stops sampling, ends the program, and adds the profile to the history. */
struct error *capture_run_keep(struct capture_run *run, struct history *history,
			       char ret_id[static HISTORY_ID_SIZE]);

/* Ends whatever still runs. */
void capture_run_deinit(struct capture_run *run);
