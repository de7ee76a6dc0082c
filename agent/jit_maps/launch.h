/*
 * A command line and an environment under which runtimes name their code. A node or a JVM that we
 * read directly needs none of it. Below a wrapper, the one on PATH stands for the one that will
 * run.
 */
#pragma once

#include <time.h>

#include "base/span.h"
#include "base/vec.h"

#define NODE_MAP_FLAG "--perf-basic-prof"
#define NODE_INTERPRETER_FLAG "--interpreted-frames-native-stack"
#define DENO_VARIABLE "DENO_V8_FLAGS"
#define DOTNET_VARIABLE "DOTNET_PerfMapEnabled"
#define ERLANG_MAP_FLAG "+JPperf"
#define NODE_FLAGS NODE_MAP_FLAG " " NODE_INTERPRETER_FLAG

/* All zeros is fine for launch_deinit(). */
struct launch {
	text_vec argv, environment; /* both end with NULL */
	VEC(char *) strings;
	time_t started;
	char *folder; /* ours, for jitdumps and V8's log; or NULL */

	/* Whether the files that these flags produce would exist without us too. */
	bool user_wants_node_map, user_wants_node_log, user_wants_jvm_map, user_wants_erlang_map;
	bool user_turns_jit_off;

	/* Whether we have made them write maps. */
	bool has_node_flags, has_deno_flags, has_jvm_flags, has_dotnet_flags, has_erlang_flags;
	bool has_node_arguments; /* node's flags are in argv, not in NODE_OPTIONS */
};

void launch_init(struct launch *launch, const char *const *argv);

/* Removes its folder too. */
void launch_deinit(struct launch *launch);

/* Whether a program or library of this name holds node. */
bool is_node_file(struct span name);

/* Whether node's options, separated by NULs or spaces, ask for a perf map, or for V8's log. */
bool node_options_want_map(struct span options);
bool node_options_want_log(struct span options);
