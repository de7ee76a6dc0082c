/* The names that one process gives its generated code, in a perf map or in jitdump files. */
#pragma once

#include <sys/types.h>

#include "symbolize/naming.h"

struct jit_process {
	int root_fd;	     /* its root, or -1 for ours. Borrowed. */
	pid_t inner_pid;     /* in its own pid namespace */
	uid_t owner;	     /* a map must belong to this user or to root; (uid_t)-1: anyone */
	uint64_t started_ns; /* since 1970: a map last written before this is stale. 0: unknown. */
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

/* Reads what the files have gained since the last call. */
void jit_symbols_refresh(struct jit_symbols *symbols);

bool jit_symbols_name_address(struct jit_symbols *symbols, uint64_t address,
			      struct named_frame *ret);
