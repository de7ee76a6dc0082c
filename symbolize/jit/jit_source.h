/*
 * The way to one address space's names for its generated code. It holds on to the process's root
 * and mounts, so the names can be read after the process, and even its container, is gone.
 */
#pragma once

#include <sys/types.h>

#include "symbolize/jit/jit_symbols.h"
#include "symbolize/naming.h"

struct jit_source;

/* For a running process, which `tid` belongs to. Safe from any thread, and never waits. */
struct jit_source *jit_source_of_live(pid_t pid, pid_t tid, const struct naming_options *options);

struct jit_source *jit_source_of_recorded(pid_t pid, bool has_monotonic_times,
					  const struct naming_options *options);

/* Both accept NULL, and are safe from any thread. */
struct jit_source *jit_source_hold(struct jit_source *source);
void jit_source_release(struct jit_source *source);

/* Live: the program began at this monotonic time, so a map last written before is another's. */
void jit_source_set_start(struct jit_source *source, uint64_t start_ns);

/* Code that was generated before a fork has its names in the parent's files. */
void jit_source_set_parent(struct jit_source *source, struct jit_source *parent);

void jit_source_add_dump(struct jit_source *source, const char *path);

/* The program has exited or called exec, so whatever its files gain from now on is another's. */
void jit_source_end(struct jit_source *source);

/* The same, and from this monotonic time another program has its pid. */
void jit_source_set_successor(struct jit_source *source, uint64_t since_ns);

/* Whether its process has ended, and it keeps that one's root or mounts from going. */
bool jit_source_blocks_unmount(const struct jit_source *source);

/*
 * Reads what the files have gained, unless that was done at this monotonic time or later. A name
 * from an earlier read could come into doubt, and so would all samples that have it.
 */
void jit_source_catch_up(struct jit_source *source, uint64_t time_ns);

/* Changes whenever an answer may have. */
uint64_t jit_source_version(const struct jit_source *source);

/* Catches up for good measure, and makes sure of the sorted `addresses`. False if a file does not
 * answer. */
bool jit_source_prepare(struct jit_source *source, const u64_vec *addresses);

enum jit_answer jit_source_name_address(struct jit_source *source, uint64_t address,
					struct time_span when, struct named_frame *ret);
