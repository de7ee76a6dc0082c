/* The native code in a V8 log: its shared-library records, and names from those files. */
#pragma once

#include "import/text/text_reader.h"

struct v8_libraries;

/* Frames go into the reader's profile. */
struct v8_libraries *v8_libraries_new(struct text_reader *reader);
void v8_libraries_free(struct v8_libraries *libraries);

/* `start` is where the file's first byte would be mapped. */
void v8_libraries_add(struct v8_libraries *libraries, struct span path, uint64_t start,
		      uint64_t end);

/* Adds the frames at `address` to the reader's stack: "[module]" or "[unknown]" at the least. */
void v8_libraries_add_callers(struct v8_libraries *libraries, uint64_t address);

/* Says which of the sampled files gave no names. */
void v8_libraries_warn(const struct v8_libraries *libraries);
