/* The names that one process gives its generated code, in a perf map or in jitdump files. */
#pragma once

#include <sys/types.h>

#include "symbolize/jit/jit_table.h"
#include "symbolize/naming.h"

struct jit_process {
	int root_fd;	     /* its root, or -1 for ours. Borrowed. */
	pid_t inner_pid;     /* in its own pid namespace */
	uid_t owner;	     /* a map must belong to this user or to root; (uid_t)-1: anyone */
	uint64_t started_ns; /* since 1970: a map last written before this is stale. 0: unknown. */
	bool is_live;	     /* samples are timed by CLOCK_MONOTONIC, now */
	bool has_monotonic_times; /* or so they were in the recording */
};

struct jit_symbols;

/* Cheap: files are read at the first refresh, and the map need not exist yet. */
struct jit_symbols *jit_symbols_new(struct jit_process process,
				    const struct naming_options *options);

void jit_symbols_free(struct jit_symbols *symbols);
DEFINE_AUTO(struct jit_symbols, jit_symbols_free)

/* Whether a mapping of this path announces a jitdump. */
bool is_jitdump_path(struct span path);

/* Adds the jitdump that the process mapped, by its path in the process's root. */
void jit_symbols_add_dump(struct jit_symbols *symbols, const char *path);

/* Reads what the files have gained since the last call. False if that is nothing. */
bool jit_symbols_refresh(struct jit_symbols *symbols);

/* Another program has had the pid since then (since 1970), so a map written later is that one's. */
void jit_symbols_set_successor(struct jit_symbols *symbols, uint64_t since_ns);

/* If entries were dropped for room, reads those of the sorted `addresses` again. */
void jit_symbols_recover(struct jit_symbols *symbols, const u64_vec *addresses);

enum jit_answer jit_symbols_name_address(struct jit_symbols *symbols, uint64_t address,
					 struct time_span when, struct named_frame *ret);
