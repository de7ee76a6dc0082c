/*
 * Walks CPython's frames. The thread's state is the one in the interpreters' lists whose thread_id,
 * pthread_self(), is the thread's: that needs no disassembly, and works without the GIL.
 */
#pragma once

#include "bpf/shared/thread_local.h"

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
	__u16 object_size; /* of the header: what a str or bytes has first follows it */
	__u16 frame_locals;
	__u16 frame_copy, code_copies; /* without the GIL, each thread has its own bytecode */
};

struct __attribute__((may_alias)) python_layout {
	__u64 runtime; /* _PyRuntime */
	struct python_offsets at;
	__u16 string_state_shift;
	__u16 type_shared_keys; /* ht_cached_keys, from the end of the header */
};

struct __attribute__((may_alias)) python_walk {
	__u64 frame;
	__u64 has_searched, interpreter, thread; /* of the search for the thread's state */
	__u64 file, file_hash;
};

/* In struct interpreted_code. The widths are bytes to a character, the file's above the name's. */
enum { PYTHON_FIRST_LINE, PYTHON_WIDTHS };

enum {
	/* The same in every version that we know, from the end of an object's header. */
	PYTHON_STRING_STATE_AT = 16,
	PYTHON_BYTES_DATA_AT = 16,
	PYTHON_DICT_KEYS_AT = 16,
	PYTHON_DICT_VALUES_AT = 24,
	PYTHON_TYPE_SIZE_AT = 16,

	/* In a string's state, above the bits of its width. */
	PYTHON_IS_COMPACT = 1 << 3,
	PYTHON_IS_ASCII = 1 << 4,

	PYTHON_FIRST_SHIM_OWNER = 3, /* from 3.12, such a frame marks an entry from C */
	PYTHON_REFERENCE_TAGS = 3,   /* from 3.14 */
	PYTHON_MOST_ATTRIBUTES = 48, /* of an object, that are searched */
};

UNWIND_INLINE const struct python_layout *python_layout(const struct interpreter_walk *walk)
{
	return (const struct python_layout *)walk->layout.fields;
}

/* The innermost frame of a thread's state, if that is the current thread's; else 0. */
UNWIND_INLINE __u64 python_own_frame(struct interpreter_walk *walk, __u64 state)
{
	const struct python_offsets *at = &python_layout(walk)->at;

	if (!is_own_thread(walk, read_word(walk, state + at->thread_id)))
		return 0;

	__u64 frame = read_word(walk, state + at->thread_frame);
	bool has_cframes = walk->layout.version == 11 || walk->layout.version == 12;
	return has_cframes ? read_word(walk, frame + at->cframe_frame) : frame;
}

WALK_FUNCTION int python_start(struct interpreter_walk *walk)
{
	if (!walk)
		return STEP_END;

	const struct python_layout *layout = python_layout(walk);
	struct python_walk *own = (struct python_walk *)walk->own;

	own->frame = walk->hint ? python_own_frame(walk, walk->hint) : 0;
	if (own->frame)
		return STEP_FRAME;
	if (!own->has_searched)
		own->interpreter = read_word(walk, walk->layout.load_bias + layout->runtime +
							   layout->at.runtime_interpreters);
	own->has_searched = true;
	if (own->thread) {
		own->thread = read_word(walk, own->thread + layout->at.thread_next);
	} else if (own->interpreter) {
		own->thread = read_word(walk, own->interpreter + layout->at.interpreter_threads);
		own->interpreter = read_word(walk, own->interpreter + layout->at.interpreter_next);
	} else {
		return STEP_END;
	}
	walk->hint = own->thread;
	return STEP_AGAIN;
}

/* A str's characters. They have no size if it cannot be read. */
struct python_string {
	__u64 data, size;
	__u32 width;
};

UNWIND_INLINE struct python_string python_string(struct interpreter_walk *walk, __u64 string)
{
	const struct python_layout *layout = python_layout(walk);

	read_memory(walk, string + layout->at.object_size, PYTHON_STRING_STATE_AT + 8, walk->text);

	__u64 state = walk->text[PYTHON_STRING_STATE_AT / 8] >> (layout->string_state_shift & 31);
	__u64 data = string + layout->at.string_ascii_data;

	/* Others have their UTF-8 form's length and address first, and once had a third word. */
	if (!(state & PYTHON_IS_ASCII))
		data += walk->layout.version < 12 ? 24 : 16;
	return (struct python_string){
		data, state & PYTHON_IS_COMPACT ? walk->text[0] * (state & 7) : 0, state & 7};
}

/* Returns the bytes to a character. */
UNWIND_INLINE __u32 python_add_string(struct interpreter_walk *walk, __u32 part, __u64 address)
{
	struct python_string string = python_string(walk, address);

	add_code_part(walk, part, string.data, string.size);
	return string.width;
}

/* An object's attributes: its dict's entries, or else those of its class and its own values. */
struct python_attributes {
	__u64 keys, values;
};

UNWIND_INLINE struct python_attributes python_attributes(struct interpreter_walk *walk,
							 __u64 object)
{
	const struct python_layout *layout = python_layout(walk);
	__u16 version = walk->layout.version;
	__u64 header = layout->at.object_size;
	__u64 values_at = version < 13 ? 0 : 8;

	/* From 3.11 it lies before the object, and before the collector's two words, if any. */
	__u64 dict = read_word(walk, version < 11  ? object + header
				     : header > 16 ? object - 8
						   : object - 24);
	if (dict && !(dict & 1)) {
		__u64 values = read_word(walk, dict + header + PYTHON_DICT_VALUES_AT);

		return (struct python_attributes){
			read_word(walk, dict + header + PYTHON_DICT_KEYS_AT),
			values ? values + values_at : 0};
	}

	__u64 type = read_word(walk, object + header - 8) + header;
	__u64 values = version == 11   ? read_word(walk, object - 32)
		       : version == 12 ? dict + 1
				       : object + read_word(walk, type + PYTHON_TYPE_SIZE_AT);
	return (struct python_attributes){read_word(walk, type + layout->type_shared_keys),
					  values + values_at};
}

/* Whether a str has that size, and ends in those four characters. */
WALK_FUNCTION int python_string_is(struct interpreter_walk *walk, __u64 address, __u64 size,
				   __u32 end)
{
	if (!walk)
		return false;

	struct python_string string = python_string(walk, address);
	return string.size == size && read_word(walk, string.data + size - 8) >> 32 == end;
}

#define PYTHON_LETTERS(a, b, c, d) ((__u32)(a) | (b) << 8 | (c) << 16 | (__u32)(d) << 24)

/* The outermost frame of a threading.Thread is its _bootstrap(self). Returns self._name, or 0. */
WALK_FUNCTION __u64 python_thread_name(struct interpreter_walk *walk, __u64 frame)
{
	if (!walk)
		return 0;

	const struct python_offsets *at = &python_layout(walk)->at;
	bool is_old = walk->layout.version < 11;
	__u64 code = read_word(walk, frame + at->frame_code) & ~(__u64)PYTHON_REFERENCE_TAGS;
	if (!python_string_is(walk, read_word(walk, code + at->code_name),
			      is_old ? sizeof("_bootstrap") - 1 : sizeof("Thread._bootstrap") - 1,
			      PYTHON_LETTERS('t', 'r', 'a', 'p')))
		return 0;

	struct python_attributes attributes = python_attributes(
		walk, read_word(walk, frame + at->frame_locals) & ~(__u64)PYTHON_REFERENCE_TAGS);

	/* The entries follow the hash table. Each is a key and a value; before 3.11, behind a hash.
	 */
	__u64 table = read_word(walk, attributes.keys + 8);
	__u64 count = read_word(walk, attributes.keys + (is_old ? 32 : 24));
	__u64 entry = attributes.keys + (is_old ? 40 + (table << (table > 128)) + 8
						: 32 + (1ULL << (table >> 8 & 31)));
	for (__u64 i = 0; i < PYTHON_MOST_ATTRIBUTES && i < count; i++) {
		if (python_string_is(walk, read_word(walk, entry), sizeof("_name") - 1,
				     PYTHON_LETTERS('n', 'a', 'm', 'e')))
			return read_word(walk,
					 attributes.values ? attributes.values + 8 * i : entry + 8);
		entry += is_old ? 24 : 16;
	}
	return 0;
}

WALK_FUNCTION int python_describe(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	const struct python_offsets *at = &python_layout(walk)->at;
	__u32 *details = walk->code.details;

	if (!walk->objects[0]) {
		details[PYTHON_WIDTHS] = python_add_string(
			walk, CODE_NAME, python_thread_name(walk, walk->objects[1]));
		return 0;
	}
	read_object(walk, walk->objects[0], at->code_lines);
	details[PYTHON_FIRST_LINE] = (__u32)object_field(walk, at->code_first_line);
	details[PYTHON_WIDTHS] =
		python_add_string(walk, CODE_NAME, object_field(walk, at->code_name));
	details[PYTHON_WIDTHS] |=
		python_add_string(walk, CODE_FILE, object_field(walk, at->code_file)) << 8;

	__u64 size_at = object_field(walk, at->code_lines) + at->object_size;
	return add_code_part(walk, CODE_LINES, size_at + PYTHON_BYTES_DATA_AT,
			     read_word(walk, size_at));
}

UNWIND_INLINE __u64 python_hash_string(struct interpreter_walk *walk, __u64 address)
{
	struct python_string string = python_string(walk, address);

	return hash_text(walk, string.data, string.size);
}

/* 0 if it cannot be read. */
UNWIND_INLINE __u64 python_hash_code(struct interpreter_walk *walk, __u64 code)
{
	const struct python_offsets *at = &python_layout(walk)->at;
	struct python_walk *own = (struct python_walk *)walk->own;

	if (!read_object(walk, code, at->code_lines))
		return 0;
	if (own->file != object_field(walk, at->code_file)) {
		own->file = object_field(walk, at->code_file);
		own->file_hash = python_hash_string(walk, own->file);
	}

	__u64 hash = python_hash_string(walk, object_field(walk, at->code_name));
	hash = mix(mix(mix(hash, own->file_hash), object_field(walk, at->code_lines)), code);
	return mix(hash, object_field(walk, at->code_first_line) << 32 | walk->pid);
}

/* In units of two bytes, as instructions are. The frame is in walk->object. */
UNWIND_INLINE __u32 python_position(struct interpreter_walk *walk, __u64 code)
{
	const struct python_offsets *at = &python_layout(walk)->at;
	__u64 instruction = object_field(walk, at->frame_instruction);
	__u64 copy = at->code_copies ? (__u32)object_field(walk, at->frame_copy) : 0;
	__u64 first = code + at->code_instructions;

	if (walk->layout.version < 11)
		return walk->layout.version == 9 ? (__u32)instruction / 2 : (__u32)instruction;
	if (copy) /* their array starts with its size */
		first = read_word(walk, read_word(walk, code + at->code_copies) + 8 + 8 * copy);
	return (instruction - first) >> 32 ? 0 : (__u32)(instruction - first) / 2;
}

WALK_FUNCTION int python_step(struct interpreter_walk *walk)
{
	if (!walk)
		return STEP_END;

	const struct python_offsets *at = &python_layout(walk)->at;
	struct python_walk *own = (struct python_walk *)walk->own;
	__u16 version = walk->layout.version;

	if (!own->frame)
		return STEP_END;

	/* The last field that we need of a frame is this one or that, by version. */
	if (!read_object(walk, own->frame, version < 11 ? at->frame_instruction : at->frame_entry))
		return STEP_CUT;

	__u64 code = object_field(walk, at->frame_code) & ~(__u64)PYTHON_REFERENCE_TAGS;
	__u8 entry = (__u8)object_field(walk, at->frame_entry);
	__u64 frame = own->frame;

	own->frame = object_field(walk, at->frame_previous);
	if (version >= 12 && entry >= PYTHON_FIRST_SHIM_OWNER) {
		walk->code_hash = walk->objects[0] = 0;

		/* From 3.15 a thread's list ends in one that no loop has made. */
		return version >= 15 && !own->frame ? STEP_END : STEP_FRAME;
	}
	walk->thread_object = frame;
	walk->is_entry = version < 11 || (version == 11 && entry);
	walk->position = python_position(walk, code);
	if (code != walk->objects[0])
		walk->code_hash = python_hash_code(walk, code);
	walk->objects[0] = code;
	return walk->code_hash ? STEP_FRAME : STEP_CUT;
}
