/*
 * The Firefox Profiler's processed format, as it lies in the file: tables that are objects of
 * columns, whose cells are places in other tables. They come in any order, so all is read first.
 */
#pragma once

#include "import/json/document.h"

enum firefox_column {
	FIREFOX_SAMPLE_STACK,
	FIREFOX_SAMPLE_WEIGHT,
	FIREFOX_SAMPLE_TIME,
	FIREFOX_SAMPLE_TIME_DELTA,
	FIREFOX_STACK_FRAME,
	FIREFOX_STACK_PREFIX,
	FIREFOX_STACK_PREFIX_OFFSET,
	FIREFOX_FRAME_FUNCTION,
	FIREFOX_FRAME_ADDRESS,
	FIREFOX_FRAME_CATEGORY,
	FIREFOX_FRAME_INLINE_DEPTH,
	FIREFOX_FRAME_LINE,
	FIREFOX_FRAME_LIBRARY,
	FIREFOX_FUNCTION_NAME,
	FIREFOX_FUNCTION_IS_JS,
	FIREFOX_FUNCTION_RESOURCE,
	FIREFOX_FUNCTION_FILE,
	FIREFOX_FUNCTION_SOURCE,
	FIREFOX_FUNCTION_LINE,
	FIREFOX_FUNCTION_COLUMN,
	FIREFOX_RESOURCE_LIBRARY,
	FIREFOX_SOURCE_FILE,
	FIREFOX_COLUMN_COUNT,
};

/* A thread, or what the threads share. */
struct firefox_tables {
	VEC(double) columns[FIREFOX_COLUMN_COUNT]; /* null is NAN, and true is 1 */
	u32_vec strings;			   /* numbers in the file's `texts` */

	size_t number; /* among the threads, from 1 */
	labels_id labels;
	string_id weight_type;
};

struct firefox_library {
	string_id path, build_id;
};

struct firefox_file {
	int64_t version; /* 0 if it has none */
	double start_ms; /* since 1970 */
	VEC(string_id) categories;
	VEC(struct firefox_library) libraries;
	struct firefox_tables shared;
	VEC(struct firefox_tables) threads; /* those that have samples */
	struct interner texts;
};

/* String and label ids are those of `profile`. A failure stays in `json`. */
void firefox_file_read(struct firefox_file *file, struct json *json, struct profile *profile);
void firefox_file_deinit(struct firefox_file *file);
