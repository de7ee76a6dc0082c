/* What a function of a generated script was called in its source, and where it stood. */
#pragma once

#include "symbolize/source_maps/source_map.h"

struct mapped_script {
	struct source_text text;
	struct source_map map;
};

/* As V8 tells of it. Line and column count from 1, and a column of 0 is unknown. */
struct script_function {
	struct span name;
	uint32_t line, column;
};

struct original_function {
	uint32_t source;
	uint32_t line, column; /* likewise */
};

enum original_result {
	ORIGINAL_FOUND,
	ORIGINAL_NONE,	   /* such as a bundler's own helper */
	ORIGINAL_MISMATCH, /* the script has no such function there */
};

/* When it is found, appends its name: the original one if that is certain, and else V8's. */
enum original_result original_function_find(const struct mapped_script *script,
					    struct script_function function,
					    struct original_function *ret, struct buffer *ret_name);

/* The line of `source`, from 1, that a place in the script stems from; or 0. */
uint32_t original_line_find(const struct mapped_script *script, uint32_t source, uint32_t line,
			    uint32_t column);
