/*
 * Walks CPython's frames. The thread's state is the one in the interpreters' lists whose thread_id,
 * pthread_self(), equals the task's fsbase: that needs no disassembly, and works without the GIL.
 */
#pragma once

#include "bpf/walk/message.bpf.h"

enum {
	MAX_PYTHON_THREADS = 4096,

	/* The same in every version that we know. */
	STRING_LENGTH_AT = 16,
	STRING_STATE_AT = 32,
	STRING_IS_COMPACT = 1 << 5,
	STRING_IS_ASCII = 1 << 6,
	BYTES_SIZE_AT = 16,
	BYTES_DATA_AT = 32,
	FIRST_OWNER_OF_SHIMS = 3, /* from 3.12, such a frame marks an entry from C */
};

/* 0 if it cannot be read. */
static __always_inline __u64 read_pointer(__u64 address)
{
	__u64 value;

	bpf_probe_read_user(&value, sizeof(value), (const void *)address);
	return value;
}

/* Copies an object up to and including the word at `last`. */
static __always_inline bool read_object(struct interpreter_walk *walk, __u64 address, __u64 last)
{
	OPAQUE(last);
	return !bpf_probe_read_user(walk->object, (last & (OBJECT_SIZE - 1)) + 8,
				    (const void *)address);
}

static __always_inline __u64 object_field(const struct interpreter_walk *walk, __u64 offset)
{
	const __u8 *object = walk->object; /* indexing the array would load byte by byte */

	OPAQUE(offset);
	return *(const __u64 *)(object + (offset & (OBJECT_SIZE - 1)));
}

/* The innermost frame of a thread's state, if that is the current thread's; else 0. */
static __always_inline __u64 own_frame(struct interpreter_walk *walk, __u64 state)
{
	const struct python_offsets *at = &walk->layout.python;

	if (read_pointer(state + at->thread_id) != walk->thread_id)
		return 0;

	__u64 frame = read_pointer(state + at->thread_frame);
	bool has_cframes = walk->layout.version == 11 || walk->layout.version == 12;
	return has_cframes ? read_pointer(frame + at->cframe_frame) : frame;
}

static long visit_thread_state(__u32 index, struct interpreter_walk **context)
{
	struct interpreter_walk *walk = *context;
	const struct python_offsets *at = &walk->layout.python;

	if (!walk->inner) {
		if (!walk->outer)
			return 1;
		walk->inner = read_pointer(walk->outer + at->interpreter_threads);
		walk->outer = read_pointer(walk->outer + at->interpreter_next);
		return 0;
	}
	walk->frame = own_frame(walk, walk->inner);
	if (walk->frame)
		return 1;
	walk->inner = read_pointer(walk->inner + at->thread_next);
	return 0;
}

static __always_inline void find_innermost_frame(struct walker *walker)
{
	struct interpreter_walk *walk = &walker->interpreter;
	__u64 *cached = &walk->thread_states[walker->key.tid % CACHED_THREADS];

	walk->thread_id = bpf_get_current_task_btf()->thread.fsbase;
	walk->frame = own_frame(walk, *cached);
	if (walk->frame)
		return;

	struct interpreter_walk *context = walk;
	walk->outer = read_pointer(walk->layout.state + walk->layout.python.runtime_interpreters);
	walk->inner = 0;
	bpf_loop(MAX_PYTHON_THREADS, visit_thread_state, &context, 0);
	*cached = walk->inner;
}

/* Copies the characters of a str to the piece at `offset`. Returns their size << 8 | width. */
static __always_inline __u64 copy_string(struct interpreter_walk *walk, __u64 string, __u64 offset,
					 const __u64 limit)
{
	__u64 state = read_pointer(string + STRING_STATE_AT);
	__u64 width = state >> 2 & 7;
	__u64 size = read_pointer(string + STRING_LENGTH_AT) * width;
	__u64 data = string + walk->layout.python.string_ascii_data;

	/* Other strings have their UTF-8 form's length and address first, and once had a third
	 * word. */
	if (!(state & STRING_IS_ASCII))
		data += walk->layout.version < 12 ? 24 : 16;
	if (size > limit - 4)
		size = limit - 4;
	OPAQUE(size);
	size &= limit - 1;
	if (!(state & STRING_IS_COMPACT) ||
	    bpf_probe_read_user(walk->piece.bytes + offset, size, (const void *)data))
		return 0;
	return size << 8 | width;
}

/* Sends the code object that walk->object holds. Nonzero if it got through. */
__noinline int send_python_code(__u32 slot)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);

	if (!walker)
		return 0;

	struct interpreter_walk *walk = &walker->interpreter;
	const struct python_offsets *at = &walk->layout.python;
	__u64 name = copy_string(walk, object_field(walk, at->code_name), 0, MAX_CODE_NAME);
	OPAQUE(name);

	__u64 size = name >> 8 & (MAX_CODE_NAME - 1);
	__u64 file = copy_string(walk, object_field(walk, at->code_file), size, MAX_CODE_FILE);
	OPAQUE(file);
	size += file >> 8 & (MAX_CODE_FILE - 1);

	__u64 lines = object_field(walk, at->code_lines);
	__u64 lines_size = read_pointer(lines + BYTES_SIZE_AT);
	if (lines_size >= MAX_CODE_LINES)
		lines_size = MAX_CODE_LINES - 1;
	OPAQUE(lines_size);
	lines_size &= MAX_CODE_LINES - 1;
	if (bpf_probe_read_user(walk->piece.bytes + size, lines_size,
				(const void *)lines + BYTES_DATA_AT))
		lines_size = 0;

	walk->piece.header.kind = PIECE_OF_CODE;
	walk->piece.code = (struct interpreted_code){
		.id = walk->code_id,
		.epoch = PHASE_EPOCH(walker->phase),
		.first_line = (__u32)object_field(walk, at->code_first_line),
		.kind = INTERPRETER_PYTHON,
		.version = walk->layout.version,
		.name_size = (__u16)(name >> 8),
		.file_size = (__u16)(file >> 8),
		.lines_size = (__u16)lines_size,
		.name_width = (__u8)name,
		.file_width = (__u8)file,
	};
	size += lines_size + sizeof(walk->piece.header) + sizeof(walk->piece.code);
	return !send_to_stack_ring(&walk->piece, size, false);
}

/* Of the string's address and its first characters: addresses alone get reused. */
static __always_inline __u64 hash_string(struct interpreter_walk *walk, __u64 string)
{
	__u64 hash = string;

	__builtin_memset(walk->text, 0, sizeof(walk->text));
	bpf_probe_read_user_str(walk->text, sizeof(walk->text),
				(const void *)string + walk->layout.python.string_ascii_data);
#pragma unroll
	for (unsigned int i = 0; i < sizeof(walk->text) / 8; i++)
		hash = mix(hash, walk->text[i]);
	return hash;
}

/* Sets walk->code_id for the code object at `address`, or to 0, and sends the code if it is new. */
__noinline int identify_python_code(__u32 slot, __u64 address)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);

	if (!walker)
		return 0;

	struct interpreter_walk *walk = &walker->interpreter;
	const struct python_offsets *at = &walk->layout.python;
	walk->code_address = address;
	walk->code_id = 0;
	if (!read_object(walk, address, at->code_lines))
		return 0;

	__u64 file = object_field(walk, at->code_file);
	if (file != walk->file_address) {
		walk->file_address = file;
		walk->file_hash = hash_string(walk, file);
	}

	__u64 hash = mix(walk->file_hash, hash_string(walk, object_field(walk, at->code_name)));
	hash = mix(mix(hash, object_field(walk, at->code_lines)), address);
	hash = mix(hash, object_field(walk, at->code_first_line) << 32 | walker->end.pid);
	walk->code_id = FRAME_WORD_CODE(hash) | 1;

	__u64 id = stack_id(hash, walker->phase);
	if (was_sent(id))
		return 0;
	if (send_python_code(slot))
		mark_sent(walker, id);
	else
		walk->code_was_lost = true;
	return 0;
}

/* In units of two bytes, as instructions are. */
static __always_inline __u64 instruction_position(const struct interpreter_walk *walk, __u64 code)
{
	const struct python_offsets *at = &walk->layout.python;
	__u64 instruction = object_field(walk, at->frame_instruction);
	__u64 position = (instruction - code - at->code_instructions) / 2;

	if (walk->layout.version < 11)
		position = walk->layout.version == 9 ? (__u32)instruction / 2 : (__u32)instruction;
	return position >> FRAME_WORD_POSITION_BITS ? 0 : position;
}

static long walk_python_frame(__u32 index, struct walker **context)
{
	struct walker *walker = *context;
	struct interpreter_walk *walk = &walker->interpreter;
	const struct python_offsets *at = &walk->layout.python;
	__u16 version = walk->layout.version;

	/* The last field that we need of a frame is this one or that, by version. */
	if (!read_object(walk, walk->frame, version < 11 ? at->frame_instruction : at->frame_entry))
		return 1;

	__u64 previous = object_field(walk, at->frame_previous);
	__u64 code = object_field(walk, at->frame_code) & ~1ULL; /* 3.14 tags it */
	__u8 entry = (__u8)object_field(walk, at->frame_entry);
	__u64 word = FRAME_WORD_ENTRY;

	if (version < 12 || entry < FIRST_OWNER_OF_SHIMS) {
		__u64 position = instruction_position(walk, code);

		if (code != walk->code_address)
			identify_python_code(walker->slot, code);
		if (!walk->code_id)
			return 1;
		word = FRAME_WORD(walk->code_id, position);
		if (version < 11 || (version == 11 && entry))
			word |= FRAME_WORD_ENTRY;
	}
	emit(walker, word);
	walk->frame = previous;
	return !previous;
}

/* Appends the current thread's Python frames to the walk. */
__noinline int walk_python(__u32 slot)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);

	if (!walker)
		return 0;
	find_innermost_frame(walker);
	if (!walker->interpreter.frame)
		return 0;

	struct walker *context = walker;
	walker->interpreter.code_address = walker->interpreter.file_address = 0;
	walker->interpreter.code_id = 0;
	bpf_loop(walker->max_depth, walk_python_frame, &context, 0);
	if (walker->interpreter.frame)
		emit(walker, FRAME_WORD_CUT);
	return 0;
}
