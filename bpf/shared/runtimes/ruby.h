/*
 * Walks CRuby's control frames, which lie in an array in the fiber's execution context. A frame's
 * position is its line. The names below follow vm_core.h and method.h in Ruby's source.
 */
#pragma once

#include "bpf/shared/thread_local.h"

/* What differs between versions, from scripts/ruby-offsets. */
struct ruby_offsets {
	__u16 frame_size;
	__u16 body_lines; /* insns_info */
	__u16 singleton_flag;

	/* Before 3.3 these two are hidden instance variables, found through the other two. */
	__u16 class_name, class_attached;
	__u16 attached_id, vm_shapes;
};

struct __attribute__((may_alias)) ruby_layout {
	struct thread_local_place context; /* ruby_current_ec */
	__u32 symbol_names;		   /* ruby_global_symbols.ids, or 0 */
	__u32 name_id, vm;		   /* before 3.3: `classpath` and ruby_current_vm_ptr */
	struct ruby_offsets at;
};

struct __attribute__((may_alias)) ruby_walk {
	__u64 frame, end;
	__u64 iseq, pc; /* of the frame before */
	__u64 body, instructions, instruction_count, line_entries, line_count, line_index;
};

/* In struct interpreted_code. A block's label ends in the name of its method. */
enum { RUBY_METHOD_NAME_SIZE, RUBY_IS_SINGLETON };

/* The same in every version that we know. */
enum {
	RUBY_CONTEXT_SIZE_AT = 8,
	RUBY_CONTEXT_FRAME_AT = 16,
	RUBY_FRAME_ISEQ_AT = 16,
	RUBY_FRAME_ENVIRONMENT_AT = 32,
	RUBY_ISEQ_BODY_AT = 16,
	RUBY_BODY_INSTRUCTIONS_AT = 8,
	RUBY_BODY_PATH_AT = 64,
	RUBY_BODY_METHOD_NAME_AT = 72,
	RUBY_BODY_LABEL_AT = 80,
	RUBY_LINE_ENTRY_SIZE = 12,
	RUBY_METHOD_DEFINITION_AT = 16,
	RUBY_METHOD_OWNER_AT = 32,
	RUBY_DEFINITION_ID_AT = 32,

	RUBY_TYPE_MASK = 0x1f,
	RUBY_CLASS = 2,
	RUBY_MODULE = 3,
	RUBY_STRING = 5,
	RUBY_ARRAY = 7,
	RUBY_INTERNAL_TYPE_MASK = 0xf01f,
	RUBY_SPECIAL_VARIABLES = 0x201a,
	RUBY_METHOD_ENTRY = 0x601a,
	RUBY_ISEQ = 0x701a,
	RUBY_STRING_IS_OUTSIDE = 1 << 13,
	RUBY_ARRAY_IS_INSIDE = 1 << 13,

	RUBY_MAGIC_MASK = 0x7fff0001,
	RUBY_MAGIC_C_METHOD = 0x55550001,
	RUBY_MAGIC_DUMMY = 0x79990001,
	RUBY_FRAME_IS_LOCAL = 0x02,
	RUBY_FRAME_IS_ENTRY = 0x20,
	RUBY_FRAME_IS_C = 0x80,

	RUBY_DEEPEST_BLOCK = 24,
	RUBY_MOST_VARIABLES = 48, /* of a class, that are searched */
};

UNWIND_INLINE const struct ruby_layout *ruby_layout(const struct interpreter_walk *walk)
{
	return (const struct ruby_layout *)walk->layout.fields;
}

WALK_FUNCTION int ruby_start(struct interpreter_walk *walk)
{
	if (!walk)
		return STEP_END;

	struct ruby_walk *own = (struct ruby_walk *)walk->own;
	if (!read_object(walk, read_thread_local(walk, ruby_layout(walk)->context),
			 RUBY_CONTEXT_FRAME_AT))
		return STEP_END;
	own->frame = object_field(walk, RUBY_CONTEXT_FRAME_AT);
	own->end = object_field(walk, 0) + 8 * object_field(walk, RUBY_CONTEXT_SIZE_AT);
	return own->frame > object_field(walk, 0) ? STEP_FRAME : STEP_END;
}

struct ruby_string {
	__u64 data, size;
};

/* It has no size unless `value` is a string. */
UNWIND_INLINE struct ruby_string ruby_string(struct interpreter_walk *walk, __u64 value)
{
	const __u64 *words = walk->text;

	read_memory(walk, value, 32, walk->text);
	if ((words[0] & RUBY_TYPE_MASK) != RUBY_STRING)
		return (struct ruby_string){0};
	if (words[0] & RUBY_STRING_IS_OUTSIDE)
		return (struct ruby_string){words[3], words[2]};
	if (walk->layout.version < 32)
		return (struct ruby_string){value + 16, words[0] >> 14 & 31};
	return (struct ruby_string){value + 24, words[2]};
}

/* 0 unless `value` is an array that long. */
WALK_FUNCTION __u64 ruby_element(struct interpreter_walk *walk, __u64 value, __u64 index)
{
	if (!walk || !read_memory(walk, value, 40, walk->text) ||
	    (walk->text[0] & RUBY_TYPE_MASK) != RUBY_ARRAY)
		return 0;

	bool is_inside = walk->text[0] & RUBY_ARRAY_IS_INSIDE;
	__u64 size_mask = walk->layout.version < 32 ? 3 : 127;
	if (index >= (is_inside ? walk->text[0] >> 15 & size_mask : walk->text[2]))
		return 0;
	return read_word(walk, (is_inside ? value + 16 : walk->text[4]) + 8 * index);
}

/* Looks in the table of 3.1, whose entries are a hash, a key and a value. */
WALK_FUNCTION __u64 ruby_variable_in_table(struct interpreter_walk *walk, __u64 class, __u64 id)
{
	if (!walk)
		return 0;

	__u64 table = read_word(walk, read_word(walk, class + 24) + 8);
	__u64 count = read_word(walk, table + 40);
	__u64 entries = read_word(walk, table + 48);
	for (__u64 i = 0; i < RUBY_MOST_VARIABLES && i < count; i++)
		if (read_word(walk, entries + 24 * i + 8) == id)
			return read_word(walk, entries + 24 * i + 16);
	return 0;
}

/* In 3.2 a shape of 32 bytes adds one variable to its parent: its id, and the count so far. */
WALK_FUNCTION __u64 ruby_variable_in_shape(struct interpreter_walk *walk, __u64 class, __u64 id)
{
	if (!walk)
		return 0;

	const struct ruby_layout *layout = ruby_layout(walk);
	__u64 vm = read_word(walk, walk->layout.load_bias + layout->vm);
	__u64 shapes = read_word(walk, vm + layout->at.vm_shapes);
	__u64 shape = read_word(walk, class) >> 32;
	for (__u32 i = 0; i < RUBY_MOST_VARIABLES && shape; i++) {
		read_memory(walk, shapes + 32 * shape, 32, walk->text);
		if (walk->text[1] == id) {
			__u64 index = (__u32)walk->text[2] - 1;

			return read_word(walk, read_word(walk, class + 32) + 8 * index);
		}
		shape = walk->text[3] >> 32;
	}
	return 0;
}

UNWIND_INLINE __u64 ruby_class_field(struct interpreter_walk *walk, __u64 class, __u64 at, __u64 id)
{
	if (at)
		return read_word(walk, class + at);
	return walk->layout.version < 32 ? ruby_variable_in_table(walk, class, id)
					 : ruby_variable_in_shape(walk, class, id);
}

/* Returns its size. */
WALK_FUNCTION __u64 ruby_add_string(struct interpreter_walk *walk, __u32 part, __u64 value)
{
	if (!walk)
		return 0;

	struct ruby_string string = ruby_string(walk, value);
	add_code_part(walk, part, string.data, string.size);
	return string.size;
}

UNWIND_INLINE void ruby_add_owner(struct interpreter_walk *walk, __u64 class)
{
	const struct ruby_layout *layout = ruby_layout(walk);
	__u64 flags = read_word(walk, class);

	if ((flags & RUBY_TYPE_MASK) == RUBY_CLASS && (flags & layout->at.singleton_flag)) {
		walk->code.details[RUBY_IS_SINGLETON] = true;
		class = ruby_class_field(walk, class, layout->at.class_attached,
					 layout->at.attached_id);
		flags = read_word(walk, class);
	}
	if ((flags & RUBY_TYPE_MASK) != RUBY_CLASS && (flags & RUBY_TYPE_MASK) != RUBY_MODULE)
		return;

	__u64 id = read_word(walk, walk->layout.load_bias + layout->name_id);
	ruby_add_string(walk, CODE_OWNER, ruby_class_field(walk, class, layout->at.class_name, id));
}

/* The names lie in arrays of 512 pairs. An operator's id is its number; others have four flags. */
UNWIND_INLINE __u64 ruby_symbol_name(struct interpreter_walk *walk, __u64 id)
{
	__u64 number = id < 0x100 ? id : id >> 4;
	__u64 arrays = read_word(walk, walk->layout.load_bias + ruby_layout(walk)->symbol_names);

	return ruby_element(walk, ruby_element(walk, arrays, number / 512), number % 512 * 2);
}

/* The objects are the body, which a C method lacks, and the method entry, if there is one. */
WALK_FUNCTION int ruby_describe(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	__u64 definition = read_word(walk, walk->objects[1] + RUBY_METHOD_DEFINITION_AT);
	if (!walk->objects[0]) {
		__u64 name =
			ruby_symbol_name(walk, read_word(walk, definition + RUBY_DEFINITION_ID_AT));

		walk->code.details[RUBY_METHOD_NAME_SIZE] =
			(__u32)ruby_add_string(walk, CODE_NAME, name);
		ruby_add_owner(walk, read_word(walk, walk->objects[1] + RUBY_METHOD_OWNER_AT));
		return 0;
	}

	read_object(walk, walk->objects[0], RUBY_BODY_LABEL_AT);
	ruby_add_string(walk, CODE_NAME, object_field(walk, RUBY_BODY_LABEL_AT));
	walk->code.details[RUBY_METHOD_NAME_SIZE] =
		(__u32)ruby_string(walk, object_field(walk, RUBY_BODY_METHOD_NAME_AT)).size;

	/* Its type is 0 for a `def`. Another's block is not named after the method. */
	if (definition && !(read_word(walk, definition) & 15))
		ruby_add_owner(walk, read_word(walk, walk->objects[1] + RUBY_METHOD_OWNER_AT));

	/* Where the path as given is not the real one, there is a pair. */
	__u64 path = object_field(walk, RUBY_BODY_PATH_AT);
	ruby_add_string(walk, CODE_FILE, ruby_element(walk, path, 0) ?: path);
	return 0;
}

/*
 * The method entry of an environment, or of the one that its block is in; or 0. Below an
 * environment's flags lie its parent, and an object that may be the entry or may hold it.
 */
WALK_FUNCTION __u64 ruby_find_method(struct interpreter_walk *walk, __u64 environment)
{
	for (__u32 i = 0; walk && i < RUBY_DEEPEST_BLOCK; i++) {
		if (!read_object(walk, environment - 16, 16))
			return 0;

		__u64 method = object_field(walk, 0);
		__u64 type = method ? read_word(walk, method) & RUBY_INTERNAL_TYPE_MASK : 0;
		if (type == RUBY_METHOD_ENTRY)
			return method;
		if (object_field(walk, 16) & RUBY_FRAME_IS_LOCAL) {
			method = type == RUBY_SPECIAL_VARIABLES ? read_word(walk, method + 8) : 0;
			type = method ? read_word(walk, method) & RUBY_INTERNAL_TYPE_MASK : 0;
			return type == RUBY_METHOD_ENTRY ? method : 0;
		}
		environment = object_field(walk, 8) & ~3ULL;
	}
	return 0;
}

/* By its definition and its class. Those of C are never freed, and others go with their iseq. */
UNWIND_INLINE __u64 ruby_hash_method(struct interpreter_walk *walk, __u64 method)
{
	if (!method || !read_memory(walk, method, RUBY_METHOD_OWNER_AT + 8, walk->text))
		return walk->pid;
	return mix(mix(walk->pid, walk->text[RUBY_METHOD_DEFINITION_AT / 8]),
		   walk->text[RUBY_METHOD_OWNER_AT / 8]);
}

/* Returns its hash, or 0 if it cannot be read. */
WALK_FUNCTION __u64 ruby_enter_iseq(struct interpreter_walk *walk, __u64 iseq)
{
	if (!walk)
		return 0;

	struct ruby_walk *own = (struct ruby_walk *)walk->own;
	__u64 lines_at = ruby_layout(walk)->at.body_lines;

	read_object(walk, iseq, RUBY_ISEQ_BODY_AT);
	own->body = object_field(walk, RUBY_ISEQ_BODY_AT);
	if ((object_field(walk, 0) & RUBY_INTERNAL_TYPE_MASK) != RUBY_ISEQ ||
	    !read_object(walk, own->body, lines_at + 24))
		return 0;
	own->instruction_count = object_field(walk, 0) >> 32;
	own->instructions = object_field(walk, RUBY_BODY_INSTRUCTIONS_AT);
	own->line_entries = object_field(walk, lines_at);
	own->line_count = (__u32)object_field(walk, lines_at + 16);
	own->line_index = object_field(walk, lines_at + 24);

	struct ruby_string label = ruby_string(walk, object_field(walk, RUBY_BODY_LABEL_AT));
	if (!label.size)
		return 0;
	return mix(mix(hash_text(walk, label.data, label.size), own->body),
		   object_field(walk, RUBY_BODY_PATH_AT));
}

/*
 * How many entries start at or before an instruction. The first 54 answers are stored, in seven
 * bits each. Then each 512 instructions have a count, seven more of nine bits, and a bit each.
 */
UNWIND_INLINE __u64 ruby_rank(struct interpreter_walk *walk, __u64 index, __u64 position)
{
	if (position < 54)
		return read_word(walk, index + position / 9 * 8) >> (position % 9 * 7) & 0x7f;
	position -= 54;
	read_object(walk, index + 48 + position / 512 * 80, 72);

	__u64 word = position % 512 / 64;
	__u64 bits = object_field(walk, 16 + 8 * word) << (63 - position % 64);
	return (__u32)object_field(walk, 0) + (__u64)__builtin_popcountll(bits) +
	       (word ? object_field(walk, 8) >> (9 * (word - 1)) & 0x1ff : 0);
}

/* 0 if it is unknown, as in a JIT's innermost frame. `pc` is behind the instruction. */
WALK_FUNCTION __u32 ruby_line(struct interpreter_walk *walk, __u64 pc)
{
	if (!walk)
		return 0;

	const struct ruby_walk *own = (const struct ruby_walk *)walk->own;
	__u64 position = (pc - own->instructions) / 8;
	if (position > own->instruction_count)
		return 0;

	__u64 rank = own->line_count == 1
			     ? 1
			     : ruby_rank(walk, own->line_index, position - (position != 0));
	if (rank - 1 >= own->line_count)
		return 0;
	return (__u32)read_word(walk, own->line_entries + (rank - 1) * RUBY_LINE_ENTRY_SIZE);
}

WALK_FUNCTION int ruby_step(struct interpreter_walk *walk)
{
	if (!walk)
		return STEP_END;

	struct ruby_walk *own = (struct ruby_walk *)walk->own;
	if (own->frame >= own->end)
		return STEP_END;
	if (!read_object(walk, own->frame, RUBY_FRAME_ENVIRONMENT_AT))
		return STEP_CUT;
	own->frame += ruby_layout(walk)->at.frame_size;

	__u64 pc = object_field(walk, 0);
	__u64 iseq = object_field(walk, RUBY_FRAME_ISEQ_AT);
	__u64 environment = object_field(walk, RUBY_FRAME_ENVIRONMENT_AT);
	__u64 flags = read_word(walk, environment);
	bool is_c_method = (flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_C_METHOD;

	if (!flags)
		return STEP_CUT;
	if ((flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_DUMMY ||
	    ((flags & RUBY_FRAME_IS_C) && !is_c_method))
		return STEP_AGAIN;

	__u64 method = ruby_find_method(walk, environment);
	walk->is_entry = flags & RUBY_FRAME_IS_ENTRY;
	if (is_c_method) {
		own->iseq = walk->objects[0] = walk->position = 0;
		walk->objects[1] = method;
		walk->code_hash = ruby_hash_method(walk, method);
		return method ? STEP_FRAME : STEP_AGAIN;
	}
	if (!iseq || iseq != own->iseq || method != walk->objects[1]) {
		__u64 hash = ruby_enter_iseq(walk, iseq);

		if (!hash)
			return STEP_CUT;
		walk->code_hash = mix(hash, ruby_hash_method(walk, method));
		walk->objects[0] = own->body;
		walk->objects[1] = method;
		own->iseq = iseq;
	} else if (pc == own->pc) {
		return STEP_FRAME;
	}
	own->pc = pc;
	walk->position = ruby_line(walk, pc);
	return STEP_FRAME;
}
