/* The strict way to read pprof, for the store. import_format_pprof is the lenient one. */
#pragma once

#include "import/import.h"

/*
 * Reads the sample type that `options` choose. A file that is cut short is an error, and one
 * without the type asked for has the code ENODATA. The profile may be empty.
 */
struct error *pprof_read_whole(struct stream *in, const struct import_options *options,
			       struct profile **ret);
