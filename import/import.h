/* Reads a profile in any format that we know, recognised by its content. */
#pragma once

#include "base/stream.h"
#include "profile/profile.h"
#include "symbolize/naming.h"

enum import_weight {
	WEIGHT_AUTO, /* samples, unless the input's periods vary */
	WEIGHT_SAMPLES,
	WEIGHT_PERIOD,
};

struct import_options {
	const char *format; /* a format's name; NULL detects it */
	const char *event;  /* which event or pprof sample type; NULL chooses */
	enum import_weight weight;
	struct naming_options naming;
	bool allow_empty;  /* a valid profile with no samples is no error */
	bool keeps_times;  /* which take memory for every sample, not for every distinct stack */
	bool is_for_views; /* pprof: leave out pid and tid, and the addresses of frames with lines
			    */
};

/*
 * `path` may be "-" for standard input. Errors start with the path. What was cut, skipped or left
 * out is logged as a warning and counted in the profile's losses.
 */
struct error *import_file(const char *path, const struct import_options *options,
			  struct profile **ret);

/* The same for an open stream, which messages call `name`. */
struct error *import_stream(struct stream *in, const char *name,
			    const struct import_options *options, struct profile **ret);

/* The names of the formats, ending with NULL. */
const char *const *import_format_names(void);
