/*
 * What both sides know of interpreters. After the native walk, the kernel side walks the
 * interpreter's own frames and appends a word for each; userspace weaves the two lists together.
 */
#pragma once

#include "bpf/shared/types.h"

enum interpreter_kind { INTERPRETER_NONE, INTERPRETER_PYTHON };

/* Where CPython keeps things, in bytes from the start of the struct that the name begins with. */
struct python_offsets {
	__u16 runtime_interpreters;
	__u16 interpreter_next, interpreter_threads;
	__u16 thread_next, thread_id;
	__u16 thread_frame; /* in 3.11 and 3.12 a _PyCFrame, which holds the frame */
	__u16 cframe_frame;
	__u16 frame_previous, frame_code, frame_instruction, frame_entry;
	__u16 code_name, code_file, code_first_line, code_lines, code_instructions;
	__u16 string_ascii_data;
};

struct interpreter_layout {
	__u64 state; /* the address of its root, such as _PyRuntime */
	__u16 kind;
	__u16 version; /* of Python: the minor one */
	union {
		struct python_offsets python;
		__u16 space[18];
	};
};
_Static_assert(sizeof(struct interpreter_layout) == 48, "interpreter_layout has padding");

/*
 * A frame's word: the id of its code, its position in that code, and whether it is the outermost of
 * the frames that one native call of the interpreter's loop runs. With code 0 it is only a mark.
 */
enum { FRAME_WORD_ENTRY = 1, FRAME_WORD_POSITION_BITS = 18 };

#define FRAME_WORD(code, position) ((code) << (FRAME_WORD_POSITION_BITS + 1) | (position) << 1)
#define FRAME_WORD_CODE(word) ((word) >> (FRAME_WORD_POSITION_BITS + 1))
#define FRAME_WORD_POSITION(word) ((word) >> 1 & ((1U << FRAME_WORD_POSITION_BITS) - 1))
#define FRAME_WORD_CUT 0 /* the frames further out are missing */

enum { MAX_CODE_NAME = 512, MAX_CODE_FILE = 1024, MAX_CODE_LINES = 8192 };

/*
 * One function. The kernel side copies it when first seen, since the process may be gone, or the
 * address reused, before userspace could. The three runs of bytes follow, one after the other.
 */
struct interpreted_code {
	__u64 id;
	__u32 epoch;
	__u32 first_line;
	__u16 kind, version;
	__u16 name_size, file_size, lines_size;
	__u8 name_width, file_width; /* bytes to a character */
	__u32 unused;
};
