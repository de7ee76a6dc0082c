/*
 * Walks PHP's list of zend_execute_data. A frame's position is its line. Each request builds its
 * functions anew at much the same addresses, so a function is known by its names alone.
 */
#pragma once

#include "bpf/shared/interpreter_walk.h"

/* What differs between versions, from scripts/php-offsets. */
struct php_offsets {
	__u16 globals_frame;
	__u16 function_instruction_count, function_instructions, function_file;
};

struct __attribute__((may_alias)) php_layout {
	__u64 globals; /* executor_globals */
	struct php_offsets at;
};

struct __attribute__((may_alias)) php_walk {
	__u64 frame, innermost;
	__u64 instructions, instructions_size; /* of the function; none if it is C */
	__u64 instruction;		       /* of the frame before */
	__u64 file, file_hash;
	__u64 has_left_fiber;
};

/* The same in every version that we know. */
enum {
	PHP_FRAME_FUNCTION_AT = 24,
	PHP_FRAME_FLAGS_AT = 40,
	PHP_FRAME_CALLER_AT = 48,
	PHP_FRAME_IS_ENTRY = 1 << 17,
	PHP_FUNCTION_NAME_AT = 8,
	PHP_FUNCTION_CLASS_AT = 16,
	PHP_CLASS_NAME_AT = 8,
	PHP_STRING_SIZE_AT = 16,
	PHP_STRING_DATA_AT = 24,
	PHP_INSTRUCTION_SIZE = 32,
	PHP_INSTRUCTION_LINE_AT = 24,
};

enum php_function_type { PHP_INTERNAL_FUNCTION = 1, PHP_USER_FUNCTION = 2, PHP_EVAL_CODE = 4 };

/* In struct interpreted_code. */
enum { PHP_HAS_NAME };

UNWIND_INLINE const struct php_layout *php_layout(const struct interpreter_walk *walk)
{
	return (const struct php_layout *)walk->layout.fields;
}

WALK_FUNCTION int php_start(struct interpreter_walk *walk)
{
	if (!walk)
		return STEP_END;

	const struct php_layout *layout = php_layout(walk);
	struct php_walk *own = (struct php_walk *)walk->own;

	own->frame = own->innermost = read_word(walk, walk->layout.load_bias + layout->globals +
							      layout->at.globals_frame);
	return own->frame ? STEP_FRAME : STEP_END;
}

/* Leaves it in walk->object, and returns its type. One of C is shorter, and may end a mapping. */
UNWIND_INLINE __u8 php_read_function(struct interpreter_walk *walk, __u64 function)
{
	if (read_object(walk, function, php_layout(walk)->at.function_file))
		return (__u8)object_field(walk, 0);
	read_object(walk, function, PHP_FUNCTION_CLASS_AT);
	return (__u8)object_field(walk, 0) == PHP_INTERNAL_FUNCTION ? PHP_INTERNAL_FUNCTION : 0;
}

/* Included code has the class of the method that includes it, but is none of its methods. */
UNWIND_INLINE __u64 php_class(const struct interpreter_walk *walk)
{
	return object_field(walk, PHP_FUNCTION_NAME_AT) ? object_field(walk, PHP_FUNCTION_CLASS_AT)
							: 0;
}

/* Of the function in walk->object. By the time that userspace reads it, it may be another. */
UNWIND_INLINE __u64 php_hash_places(const struct interpreter_walk *walk, __u8 type)
{
	__u64 file = object_field(walk, php_layout(walk)->at.function_file);

	return mix(mix(mix(type, object_field(walk, PHP_FUNCTION_NAME_AT)), php_class(walk)),
		   type == PHP_INTERNAL_FUNCTION ? 0 : file);
}

UNWIND_INLINE void php_add_string(struct interpreter_walk *walk, __u32 part, __u64 string)
{
	if (read_memory(walk, string + PHP_STRING_SIZE_AT, 8, walk->text))
		add_code_part(walk, part, string + PHP_STRING_DATA_AT, walk->text[0]);
	else
		walk->code.is_partial = true;
}

/* The objects are the function, and the hash of where its names were. */
WALK_FUNCTION int php_describe(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	__u8 type = php_read_function(walk, walk->objects[0]);
	walk->code.is_partial = php_hash_places(walk, type) != walk->objects[1];
	walk->code.details[PHP_HAS_NAME] = object_field(walk, PHP_FUNCTION_NAME_AT) != 0;
	if (walk->code.details[PHP_HAS_NAME])
		php_add_string(walk, CODE_NAME, object_field(walk, PHP_FUNCTION_NAME_AT));
	if (php_class(walk))
		php_add_string(walk, CODE_OWNER,
			       read_word(walk, php_class(walk) + PHP_CLASS_NAME_AT));
	if (type != PHP_INTERNAL_FUNCTION)
		php_add_string(walk, CODE_FILE,
			       object_field(walk, php_layout(walk)->at.function_file));
	return 0;
}

UNWIND_INLINE __u64 php_hash_string(struct interpreter_walk *walk, __u64 string)
{
	return hash_text(walk, string + PHP_STRING_DATA_AT,
			 read_word(walk, string + PHP_STRING_SIZE_AT));
}

/* Sets the frame's code. Returns an enum interpreter_step. */
WALK_FUNCTION int php_enter_function(struct interpreter_walk *walk, __u64 function)
{
	if (!walk)
		return STEP_END;

	const struct php_offsets *at = &php_layout(walk)->at;
	struct php_walk *own = (struct php_walk *)walk->own;
	__u8 type = php_read_function(walk, function);
	__u64 name = object_field(walk, PHP_FUNCTION_NAME_AT);

	if (type != PHP_INTERNAL_FUNCTION && type != PHP_USER_FUNCTION && type != PHP_EVAL_CODE)
		return STEP_CUT;
	if (type == PHP_INTERNAL_FUNCTION && !name) {
		/* A fiber's base. The loops of those who resumed it are on another native stack. */
		own->has_left_fiber |= walk->code_hash;
		return STEP_AGAIN;
	}

	walk->objects[0] = function;
	walk->objects[1] = php_hash_places(walk, type);
	walk->code_hash = mix(INTERPRETER_PHP, name ? php_hash_string(walk, name) : 0);
	if (php_class(walk)) {
		__u64 class = php_class(walk);

		walk->code_hash = mix(
			walk->code_hash,
			php_hash_string(walk, read_word(walk, class + PHP_CLASS_NAME_AT) ?: class));
	}
	own->instructions_size = own->instruction = walk->position = 0;
	if (type == PHP_INTERNAL_FUNCTION)
		return STEP_FRAME;

	if (own->file != object_field(walk, at->function_file)) {
		own->file = object_field(walk, at->function_file);
		own->file_hash = php_hash_string(walk, own->file);
	}
	walk->code_hash = mix(walk->code_hash, own->file_hash);
	own->instructions = object_field(walk, at->function_instructions);
	own->instructions_size = (__u64)PHP_INSTRUCTION_SIZE *
				 (__u32)object_field(walk, at->function_instruction_count);
	return STEP_FRAME;
}

UNWIND_INLINE bool php_is_instruction(const struct php_walk *own, __u64 address)
{
	return address - own->instructions < own->instructions_size &&
	       (address - own->instructions) % PHP_INSTRUCTION_SIZE == 0;
}

WALK_FUNCTION int php_step(struct interpreter_walk *walk)
{
	if (!walk)
		return STEP_END;

	struct php_walk *own = (struct php_walk *)walk->own;
	__u64 frame = own->frame;
	if (!frame)
		return STEP_END;
	if (!read_object(walk, frame, PHP_FRAME_CALLER_AT))
		return STEP_CUT;

	__u64 instruction = object_field(walk, 0);
	__u64 function = object_field(walk, PHP_FRAME_FUNCTION_AT);

	own->frame = object_field(walk, PHP_FRAME_CALLER_AT);
	walk->is_entry = object_field(walk, PHP_FRAME_FLAGS_AT) & PHP_FRAME_IS_ENTRY;
	if (!function)
		return STEP_AGAIN;
	if (function != walk->objects[0]) {
		int step = php_enter_function(walk, function);

		if (step != STEP_FRAME)
			return step;
	}
	if (!own->instructions_size || own->has_left_fiber)
		walk->is_entry = false;

	/* The running instruction is in a register, and is stored only before a call. */
	if (frame == own->innermost && walk->pinned[0] == frame &&
	    php_is_instruction(own, walk->pinned[1]))
		instruction = walk->pinned[1];
	if (instruction != own->instruction)
		walk->position =
			php_is_instruction(own, instruction)
				? (__u32)read_word(walk, instruction + PHP_INSTRUCTION_LINE_AT)
				: 0;
	own->instruction = instruction;
	return STEP_FRAME;
}
