/* Reads many files in order, with threads working ahead on the small profiles of a fleet. */
#pragma once

#include "import/import.h"

struct read_ahead;

/* `paths` and `options` must outlive it. */
struct read_ahead *read_ahead_new(const text_vec *paths, const struct import_options *options);

/* What import_file() gives for the next path. Call it at most once for each. */
struct error *read_ahead_next(struct read_ahead *reader, struct profile **ret);

void read_ahead_free(struct read_ahead *reader);
DEFINE_AUTO(struct read_ahead, read_ahead_free)
