/*
 * Interpreters whose own frames we show in place of their loop's. To add one: a kind and a walk in
 * bpf/, a folder here with `detect` and `name`, and a row in interpreter.c.
 */
#pragma once

#include "base/buffer.h"
#include "bpf/shared/interpreter.h"
#include "symbolize/binary/binary.h"

enum { MAX_LOOP_PARTS = 4 };

/* An interpreter in a binary. All addresses are the ELF file's. */
struct interpreter {
	struct interpreter_layout layout;
	struct binary_symbol loop[MAX_LOOP_PARTS]; /* compilers split off its cold parts */
	uint64_t loop_file_offset;
};

/* A struct interpreted_code with its bytes taken apart. */
struct code_view {
	const struct interpreted_code *code;
	struct span name, file, lines;
};

struct interpreter_support {
	const char *file_name; /* what its binary is usually called, in part */

	/* Leaves `ret` alone if the binary holds none. An error says why one cannot be walked. */
	struct error *(*detect)(struct binary *binary, struct interpreter *ret);

	/* The frame at a position in some code, in `scratch`. With no name, it is not shown. */
	struct named_frame (*name)(struct code_view view, uint32_t position,
				   struct buffer *scratch);
};

/* Remembers what it has found in each binary. All zeros is an empty one. */
struct interpreters {
	struct idmap by_binary;
	struct interner warnings;
};

/* Whether a file of this name is likely to hold one. */
bool is_interpreter_path(struct span path);

/* Warns, once for each reason, if the binary holds one that we cannot walk. */
void interpreters_warn(struct interpreters *known, struct binary *binary);

/* NULL if the binary holds none that we can walk. */
const struct interpreter *interpreters_find(struct interpreters *known, struct binary *binary);

void interpreters_deinit(struct interpreters *known);

bool interpreter_loop_holds(const struct interpreter *interpreter, uint64_t elf_vaddr);

/* `code` has its bytes behind it. */
struct named_frame interpreter_name_frame(const struct interpreted_code *code, uint32_t position,
					  struct buffer *scratch);
