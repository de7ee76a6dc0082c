/*
 * How far the store has been pushed: the file push/place, one line of two decimal numbers. Stores
 * outlive releases, so this format cannot change, though more may follow the numbers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct place {
	uint64_t start_ns; /* intervals that start earlier are done with */
	uint64_t parts;	   /* and so are this many parts of one that starts exactly then */
};

/* Makes the push/ folder, and returns the file's path, which the caller frees. */
struct error *place_prepare(const char *store_dir, char **ret_path);

/* Without the file, it is the beginning. */
struct error *place_read(const char *path, struct place *ret);

struct error *place_write(const char *path, struct place place, bool sync);
