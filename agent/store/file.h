/* One pprof file of the store: an interval or a roll-up. */
#pragma once

#include "agent/kinds.h"
#include "agent/store/layout.h"
#include "base/buffer.h"
#include "profile/profile.h"

/* Task ids differ for every short-lived process, so only intervals as recorded have them. */
enum task_id_need { TASK_IDS_WELCOME, TASK_IDS_NEEDED, TASK_IDS_UNWANTED };

/* Only intervals as recorded have sample times, and only until the store is full. */
enum time_need {
	TIMES_UNWANTED,
	TIMES_WELCOME,
	TIMES_NEEDED,	  /* so no roll-up or summary serves */
	TIMES_OR_SPANS,	  /* what lacks them is spread evenly over the span of its file */
	TIMES_ONLY_SPANS, /* every sample is spread so, and sample times are not read */
};

/* What to read of one. */
struct store_part {
	enum profile_kind kind;
	bool is_for_views;
	bool keeps_times;
};

/* Appends the file's content. Only the CPU profile is required. */
void store_file_encode(const struct kind_profiles *profiles, struct buffer *out);

/* Errors name the path. The code is ENODATA if the file lacks the metric, ENOENT if it is gone. */
struct error *store_file_read(const char *path, struct store_part part, struct profile **ret);

/* The same by name. The profile starts in the second that the name gives. */
struct error *interval_read(const char *dir, struct interval_name name, struct store_part part,
			    struct profile **ret);

/* Whether it is a regular file that starts as ours do. */
bool store_file_is_ours(const char *path);
