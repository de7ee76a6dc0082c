/* Build ids, and the paths at which files are kept by them. */
#pragma once

#include <stdint.h>

#include "base/span.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/* Records have room for no more, so longer ids are compared by their start. */
enum { RECORDED_BUILD_ID_SIZE = 20 };

struct build_id {
	char bytes[RECORDED_BUILD_ID_SIZE];
	uint32_t size; /* 0 when unknown */
};

struct build_id build_id_of(struct span bytes);

/* Zeros at the end don't count: old versions of perf pad short ids with them. */
bool build_id_matches(const struct build_id *expected, struct span actual);

/* The caller frees it. */
char *build_id_text(struct span bytes);

/* ".build-id/ab/cdef...", for an id that is not empty. The caller frees it. */
char *build_id_name(struct span bytes);

/* That name below `folder`, with `ending` after it. The caller frees it. */
char *build_id_path(const char *folder, const struct build_id *id, const char *ending);

/* Where `perf record` keeps its copy of `file` ("elf", "kallsyms"), or NULL. The caller frees it.
 */
char *build_id_cache_path(const struct build_id *id, const char *file);

/* From hex; empty if it is not that. */
struct build_id build_id_parse(struct span text);
