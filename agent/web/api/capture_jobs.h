/* The captures under way, each on a thread of its own, and how the latest ones ended. */
#pragma once

#include "agent/web/api/capture_run.h"
#include "base/json_writer.h"

struct capture_jobs;

struct capture_jobs *capture_jobs_new(struct history *history);

/* Cancels those that run, and waits for them. */
void capture_jobs_free(struct capture_jobs *jobs);

/*
 * Takes the order over, leaving it empty, and returns once sampling has begun. With too many
 * captures under way, the error has the code EBUSY.
 */
struct error *capture_jobs_start(struct capture_jobs *jobs, struct capture_order *order,
				 char ret_id[static HISTORY_ID_SIZE]);

/* An array of statuses, newest first. */
void capture_jobs_write_all(struct capture_jobs *jobs, struct json_writer *out);

/* Both return false for an unknown id. A cancelled capture stores nothing. */
bool capture_jobs_write_status(struct capture_jobs *jobs, const char *id, struct json_writer *out);
bool capture_jobs_cancel(struct capture_jobs *jobs, const char *id);
