/* Everything that can name the code of one binary, loaded, and which of them to believe. */
#pragma once

#include "symbolize/binary/debug_set.h"

struct name_sources;

/* The set must outlive them. */
struct name_sources *name_sources_load(struct debug_set *files);

void name_sources_free(struct name_sources *sources);

/*
 * Replaces the content of `ret` with the function at an address and those inlined into it. Names
 * are raw, and last until the next call.
 */
void name_sources_lookup(struct name_sources *sources, uint64_t elf_vaddr, named_frame_vec *ret);

/* A raw name as people write it, until the next call. */
struct span name_sources_tidy(struct name_sources *sources, struct span name);

/* NULL, or why inlined calls and lines are missing. */
const char *name_sources_problem(const struct name_sources *sources);

/* After a batch of lookups: frees all but the indexes. */
void name_sources_rest(struct name_sources *sources);

/* Bytes of memory. */
size_t name_sources_size(const struct name_sources *sources);
