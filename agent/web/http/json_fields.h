/*
 * Reads a flat JSON object into a struct, by the same tables as command-line options. A flag takes
 * true or false, a repeatable text takes an array of strings, and the rest a string or a number.
 */
#pragma once

#include "base/interner.h"
#include "base/options.h"

struct json_fields {
	const struct option_spec *specs; /* ends with {0} */
	void *settings;
	struct interner *texts; /* keeps the strings that the settings point to */
	bool skips_unknown;	/* rather than refusing a key that no spec has */
};

struct error *json_read_fields(struct span text, const struct json_fields *fields);
