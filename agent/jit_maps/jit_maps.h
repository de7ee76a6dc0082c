/*
 * Gets Julia, .NET, Erlang, and a node or a JVM that we cannot read directly, to name their
 * generated code: by flags for a command that we start, by asking a JVM that runs, and otherwise by
 * telling the user what to add.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/cleanup.h"

struct jit_map_settings {
	bool add_flags; /* change the command and its environment */
	bool ask_jvms;	/* through the attach protocol */
	bool advise;	/* warn of a runtime that lacks a flag, once for each kind */
};

/* Both lists end with NULL, and last until jit_maps_free(). */
struct prepared_command {
	const char *const *argv;
	const char *const *environment;
};

struct jit_maps;

struct jit_maps *jit_maps_new(struct jit_map_settings settings);

/* The command to start instead of `argv`, so that it and its descendants name their code. */
struct prepared_command jit_maps_prepare(struct jit_maps *jit_maps, const char *const *argv);

enum map_need {
	MAP_MAY_EXIST,	 /* it has only just mapped the file; our flags may have it write one */
	MAP_IS_NEEDED,	 /* it has been sampled, and has no runtime that we read */
	MAP_IS_FALLBACK, /* likewise, and the user has been told why */
};

/* A profiled process has the executable file `path` mapped. Safe from any thread; never blocks. */
void jit_maps_notice(struct jit_maps *jit_maps, pid_t pid, const char *path, enum map_need need);

/* Frames are about to be named: has the JVMs write fresh maps, waiting a bounded time. */
void jit_maps_refresh(struct jit_maps *jit_maps);

/* Removes the files that our flags and requests left behind, and nothing else. */
void jit_maps_free(struct jit_maps *jit_maps);
DEFINE_AUTO(struct jit_maps, jit_maps_free)
