/*
 * What both sides know of interpreters. After the native walk, the kernel side walks the
 * interpreter's own frames and appends a word for each; userspace weaves the two lists together.
 */
#pragma once

#include "bpf/shared/unwind_rule.h"

enum interpreter_kind {
	INTERPRETER_NONE,
	INTERPRETER_PYTHON,
	INTERPRETER_RUBY,
	INTERPRETER_PHP,
	INTERPRETER_PERL,
	INTERPRETER_COUNT
};

/* Where one process's interpreter keeps things. */
struct interpreter_layout {
	__u64 load_bias; /* the addresses below are those of its ELF file */
	__u16 kind;
	__u16 version; /* as the language counts them */
	__u32 has_musl;

	/* If it has a JIT: how to leave the code that its own code, in this range, has called. */
	struct unwind_rule jit_rule;
	__u32 code_start, code_end;

	__u64 fields[8]; /* a struct of the language's own */
};

/*
 * A frame's word: the id of its code, its position in that code, and whether it is the outermost of
 * the frames that one native call of the interpreter's loop runs. With code 0 it is only a mark.
 */
enum { FRAME_WORD_ENTRY = 1, FRAME_WORD_POSITION_BITS = 18 };

#define FRAME_WORD(code, position) ((code) << (FRAME_WORD_POSITION_BITS + 1) | (position) << 1)
#define FRAME_WORD_CODE(word) ((word) >> (FRAME_WORD_POSITION_BITS + 1))
#define FRAME_WORD_POSITION(word) ((word) >> 1 & ((1U << FRAME_WORD_POSITION_BITS) - 1))
#define FRAME_WORD_CUT 0 /* the frames further out are missing */

/* A function's runs of bytes. The owner is its class or package. */
enum code_part { CODE_NAME, CODE_OWNER, CODE_FILE, CODE_LINES, CODE_PART_COUNT };

enum { MAX_CODE_NAME = 512, MAX_CODE_FILE = 1024, MAX_CODE_LINES = 8192 };

/*
 * One function. The kernel side copies it when first seen, since the process may be gone, or the
 * address reused, before userspace could. Its parts follow, one after the other.
 */
struct interpreted_code {
	__u64 id;
	__u64 objects[2]; /* that it was read from */
	__u32 epoch;
	__u32 pid;
	__u32 tid; /* if it is no function, but the name of this thread */
	__u16 version;
	__u8 kind;
	__u8 is_partial; /* a part lies in a page that only userspace can bring in */
	__u16 sizes[CODE_PART_COUNT];
	__u32 details[2]; /* the language's own */
};
