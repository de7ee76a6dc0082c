/*
 * Interpreters whose own frames we show in place of their loop's. To add one: a kind, a walk in
 * bpf/shared/runtimes/ (see bpf/shared/interpreter_walk.h), a bpf/NAME.bpf.c, a folder here that
 * fills in a struct interpreter_support, and a row in each of interpreter.c and
 * agent/capture/bpf_engine/runtime_programs.c.
 */
#pragma once

#include "base/buffer.h"
#include "bpf/shared/interpreter.h"
#include "symbolize/binary/binary.h"

#define KEEPS_NATIVE "only its native frames are shown"

enum { MAX_LOOP_PARTS = 4 };

struct interpreter_walk;

/* An interpreter in a binary. All addresses are the ELF file's. */
struct interpreter {
	struct interpreter_layout layout;
	char version[32]; /* for `doctor`, as in "Python 3.11" */

	/* The function that is called once for each entry from C, with its cold parts. */
	struct binary_symbol loop[MAX_LOOP_PARTS];
	uint64_t loop_file_offset;

	/* What runs the instructions for the loop, and tells nothing that its frames do not. */
	struct binary_symbol core[MAX_LOOP_PARTS];
	bool loop_calls_only_core;
	bool jit_runs_as_loop; /* generated code takes the loop's frame over */
	bool has_fibers;       /* whose native stacks start in its own code, with no caller */
};

/* A struct interpreted_code with its bytes taken apart. */
struct code_view {
	const struct interpreted_code *code;
	struct span name, owner, file, lines;
};

struct interpreter_support {
	const char *file_name; /* what its binary is usually called, in part */

	/* Leaves `ret` alone if the binary holds none. An error says why one cannot be walked. */
	struct error *(*detect)(struct binary *binary, struct interpreter *ret);

	int (*start)(struct interpreter_walk *walk);
	int (*step)(struct interpreter_walk *walk);
	int (*describe)(struct interpreter_walk *walk);

	/* The frame at a position in some code, in `scratch`. With no name, it is not shown. */
	struct named_frame (*name)(struct code_view view, uint32_t position,
				   struct buffer *scratch);
};

const struct interpreter_support *interpreter_support_of(enum interpreter_kind kind);

/* Remembers what it has found in each binary. All zeros is an empty one. */
struct interpreters {
	struct idmap by_binary;
	struct interner warnings;
};

/* The one that a file of this name is likely to hold. */
enum interpreter_kind interpreter_of_path(struct span path);

/* Warns, once for each reason, if the binary holds one that we cannot walk. */
void interpreters_warn(struct interpreters *known, struct binary *binary);

/* NULL if the binary holds none that we can walk. */
const struct interpreter *interpreters_find(struct interpreters *known, struct binary *binary);

void interpreters_deinit(struct interpreters *known);

/* Whether one of a function's parts holds the address. */
bool interpreter_parts_hold(const struct binary_symbol parts[MAX_LOOP_PARTS], uint64_t elf_vaddr);

/* `code` has its bytes behind it. */
struct named_frame interpreter_name_frame(const struct interpreted_code *code, uint32_t position,
					  struct buffer *scratch);

/* For a `detect`: the file's bytes from a symbol on, or none. */
struct span interpreter_symbol_bytes(struct binary *binary, const char *name);

/* For a `name` that has put the function's name in `scratch`: adds ` (file)`, if there is one. */
struct named_frame interpreted_frame(struct buffer *scratch, struct span file, uint32_t line);
