/*
 * The child process that does all work on what a request brings: it parses uploads, merges ranges
 * of the store, names frames, and draws, since a view runs the request's regexes. It reads standard
 * input and writes standard output.
 */
#pragma once

#include "agent/view/settings.h"
#include "import/import.h"

#define WORKER_COMMAND "parse-upload"

/* As the first argument, this makes the worker the namer. See namer.h. */
#define WORKER_NAMES "--add-names"

enum { WORKER_MAX_PPROF_BYTES = 256 * 1024 * 1024 };

/* The table of the hottest functions, or of the largest changes, for the page. */
#define FORMAT_TOP_JSON "top.json"

/* See series_json.h. */
#define FORMAT_SERIES_JSON "series.json"

struct worker_settings {
	const char *name; /* of the input, for messages and titles */
	struct import_options reading;
	bool gzip; /* the namer's pprof */

	/* With a format, the input is our own pprof, and is drawn. */
	const char *draw;
	uint64_t before_size; /* for a diff: this much of the input is the first profile */
	bool are_time_ranges; /* of the store */
	struct view_settings view;
};

/* What a request may say of an upload. Fills a struct worker_settings. */
extern const struct option_table worker_reading_options;

/*
 * Confines this process, and then works. For an upload it writes the history's facts about the
 * profile as one line of JSON, and then the profile as gzipped pprof.
 */
struct error *worker_main(char *const arguments[]);
