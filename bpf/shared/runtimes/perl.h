/*
 * Walks Perl's contexts: see "Dynamic Scope and the Context Stack" in perlguts. They lie in stacks,
 * a new one for each callback such as a sort's, and those of subs and evals are chained. A context
 * knows the statement that called it, so a frame's line, its position, comes from the one above.
 */
#pragma once

#include "bpf/shared/thread_local.h"

/* From scripts/perl-offsets. Without threads the first two are variables. */
struct perl_offsets {
	__u32 interpreter_statement, interpreter_stack;
	__u16 context_size, context_statement, context_return, context_caller, context_sub;
};

struct __attribute__((may_alias)) perl_layout {
	__u32 key;	   /* PL_thr_key; 0 without threads */
	__u32 key_is_slot; /* `key` holds its address */
	struct perl_offsets at;
};

struct __attribute__((may_alias)) perl_walk {
	__u64 statement; /* that the next frame is running */
	__u64 contexts, next_stack;
	__s64 index; /* of the next sub or eval in `contexts`, or negative */
	__u64 has_contexts;
	struct perl_text {
		__u64 data, size;
	} parts[CODE_FILE + 1];
};

/* The objects are a sub, or one of these and a statement. The first is also the code's detail. */
enum { PERL_MAIN_PROGRAM = 1, PERL_EVALUATED_CODE = 2 };

/* The same in every version that we know. */
enum {
	PERL_STACK_CONTEXTS_AT = 8,
	PERL_STACK_PREVIOUS_AT = 16,
	PERL_STACK_TOP_AT = 32,
	PERL_STACK_TOP_SUB_AT = 40,
	PERL_STATEMENT_LINE_AT = 36,
	PERL_STATEMENT_FILE_AT = 48,
	PERL_SUB_PACKAGE_AT = 32,
	PERL_SUB_GLOB_AT = 56,
	PERL_SUB_FILE_AT = 64,
	PERL_SUB_FLAGS_AT = 92,
	PERL_SUB_HOLDS_NAME = 0x8000,
	PERL_GLOB_NAME_AT = 32,
	PERL_GLOB_PACKAGE_AT = 40,
	PERL_HASH_LAST_BUCKET_AT = 24,
	PERL_HASH_BODY_SIZE = 32,
	PERL_HASH_HAS_NAMES = 0x02000000,
	PERL_NAMES_COUNT_AT = 28,

	PERL_CONTEXT_TYPE_MASK = 0x0f,
	PERL_SORT_BLOCK = 0,
	PERL_BLOCK = 2,
	PERL_SUB = 9,
	PERL_FORMAT = 10,
	PERL_EVAL = 11,
	PERL_SUB_IS_REGEX_BLOCK = 0x80,
	PERL_EVAL_IS_BLOCK = 0xc0, /* `eval {}` or `try` */
};

UNWIND_INLINE const struct perl_layout *perl_layout(const struct interpreter_walk *walk)
{
	return (const struct perl_layout *)walk->layout.fields;
}

UNWIND_INLINE bool perl_enter_stack(struct interpreter_walk *walk, __u64 stack)
{
	struct perl_walk *own = (struct perl_walk *)walk->own;

	if (!read_object(walk, stack, PERL_STACK_TOP_SUB_AT))
		return false;
	own->contexts = object_field(walk, PERL_STACK_CONTEXTS_AT);
	own->next_stack = object_field(walk, PERL_STACK_PREVIOUS_AT);
	own->has_contexts = (__s32)object_field(walk, PERL_STACK_TOP_AT) >= 0;
	own->index = own->has_contexts ? (__s32)object_field(walk, PERL_STACK_TOP_SUB_AT) : -1;
	return true;
}

WALK_FUNCTION int perl_start(struct interpreter_walk *walk)
{
	if (!walk)
		return STEP_END;

	const struct perl_layout *layout = perl_layout(walk);
	struct perl_walk *own = (struct perl_walk *)walk->own;
	__u64 interpreter = walk->layout.load_bias;

	if (layout->key) {
		__u64 key = walk->layout.load_bias + layout->key;

		key = layout->key_is_slot ? read_word(walk, key) : key;
		interpreter = read_thread_specific(walk, (__u32)read_word(walk, key));
	}
	own->statement = read_word(walk, interpreter + layout->at.interpreter_statement);
	return perl_enter_stack(walk, read_word(walk, interpreter + layout->at.interpreter_stack))
		       ? STEP_FRAME
		       : STEP_END;
}

/* A hash key has its hash, its size and its bytes. */
UNWIND_INLINE struct perl_text perl_key_text(struct interpreter_walk *walk, __u64 key)
{
	return (struct perl_text){key + 8, read_word(walk, key) >> 32};
}

/* The key that names a package's hash; or 0. Before 5.36 the names follow the buckets. */
UNWIND_INLINE __u64 perl_package_key(struct interpreter_walk *walk, __u64 package)
{
	read_object(walk, package, 16);

	__u64 body = object_field(walk, 0);
	__u64 names = body + PERL_HASH_BODY_SIZE;
	if (!(object_field(walk, 8) >> 32 & PERL_HASH_HAS_NAMES))
		return 0;
	if (walk->layout.version < 36)
		names = object_field(walk, 16) +
			8 * (read_word(walk, body + PERL_HASH_LAST_BUCKET_AT) + 1);
	read_object(walk, names, PERL_NAMES_COUNT_AT - 4);
	return object_field(walk, PERL_NAMES_COUNT_AT - 4) >> 32
		       ? read_word(walk, object_field(walk, 0))
		       : object_field(walk, 0);
}

/* Without threads a statement has a glob in place of its file, named "_<" and that. */
UNWIND_INLINE struct perl_text perl_statement_file(struct interpreter_walk *walk, __u64 statement)
{
	__u64 file = read_word(walk, statement + PERL_STATEMENT_FILE_AT);

	if (!perl_layout(walk)->key)
		file = read_word(walk, read_word(walk, file) + PERL_GLOB_NAME_AT) + 8 + 2;
	return (struct perl_text){file, read_text_size(walk, file)};
}

/* Finds the parts of the code in walk->objects. Zero if it cannot be read. */
WALK_FUNCTION int perl_find_parts(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	struct perl_text *parts = ((struct perl_walk *)walk->own)->parts;
	parts[CODE_NAME] = parts[CODE_OWNER] = (struct perl_text){0};
	if (walk->objects[1]) {
		parts[CODE_FILE] = perl_statement_file(walk, walk->objects[1]);
		return 1;
	}
	if (!read_object(walk, read_word(walk, walk->objects[0]), PERL_SUB_FLAGS_AT - 4))
		return 0;

	__u64 name = object_field(walk, PERL_SUB_GLOB_AT);
	__u64 package = object_field(walk, PERL_SUB_PACKAGE_AT);
	parts[CODE_FILE].data = object_field(walk, PERL_SUB_FILE_AT);
	parts[CODE_FILE].size = read_text_size(walk, parts[CODE_FILE].data);
	if (!(object_field(walk, PERL_SUB_FLAGS_AT - 4) >> 32 & PERL_SUB_HOLDS_NAME)) {
		read_object(walk, read_word(walk, name), PERL_GLOB_PACKAGE_AT);
		name = object_field(walk, PERL_GLOB_NAME_AT);
		package = object_field(walk, PERL_GLOB_PACKAGE_AT);
	}
	parts[CODE_NAME] = perl_key_text(walk, name);
	parts[CODE_OWNER] = perl_key_text(walk, perl_package_key(walk, package));
	return 1;
}

WALK_FUNCTION int perl_describe(struct interpreter_walk *walk)
{
	if (!walk || !perl_find_parts(walk))
		return 0;

	const struct perl_text *parts = ((struct perl_walk *)walk->own)->parts;
	walk->code.details[0] = walk->objects[1] ? (__u32)walk->objects[0] : 0;
	for (__u32 i = 0; i <= CODE_FILE; i++)
		add_code_part(walk, i, parts[i].data, parts[i].size);
	return 0;
}

UNWIND_INLINE int perl_frame(struct interpreter_walk *walk, __u64 code, __u64 statement)
{
	const struct perl_text *parts = ((struct perl_walk *)walk->own)->parts;
	bool is_sub = code > PERL_EVALUATED_CODE;

	walk->position = (__u32)read_word(walk, statement + PERL_STATEMENT_LINE_AT);
	if (is_sub && code == walk->objects[0])
		return STEP_FRAME;
	walk->objects[0] = code;
	walk->objects[1] = is_sub ? 0 : statement;
	if (!perl_find_parts(walk))
		return STEP_CUT;
	walk->code_hash = mix(INTERPRETER_PERL, is_sub ? 0 : code);
	for (__u32 i = 0; i <= CODE_FILE; i++)
		if (parts[i].size)
			walk->code_hash = mix(walk->code_hash + i,
					      hash_text(walk, parts[i].data, parts[i].size));
	return STEP_FRAME;
}

/* A block that has a loop to itself, but is a part of the sub around it. */
UNWIND_INLINE int perl_mark(struct interpreter_walk *walk)
{
	walk->code_hash = walk->objects[0] = 0;
	return STEP_FRAME;
}

/* The program itself is a block at the base of the first stack, for as long as it runs. */
UNWIND_INLINE int perl_leave_stack(struct interpreter_walk *walk)
{
	struct perl_walk *own = (struct perl_walk *)walk->own;
	__u64 base = own->has_contexts ? read_word(walk, own->contexts) & PERL_CONTEXT_TYPE_MASK
				       : PERL_CONTEXT_TYPE_MASK;

	if (own->next_stack) {
		if (!perl_enter_stack(walk, own->next_stack))
			return STEP_CUT;
		return base == PERL_SORT_BLOCK ? perl_mark(walk) : STEP_AGAIN;
	}
	if (base != PERL_BLOCK)
		return STEP_END;
	own->has_contexts = false;
	walk->is_entry = true;
	return perl_frame(walk, PERL_MAIN_PROGRAM, own->statement);
}

WALK_FUNCTION int perl_step(struct interpreter_walk *walk)
{
	if (!walk)
		return STEP_END;

	const struct perl_offsets *at = &perl_layout(walk)->at;
	struct perl_walk *own = (struct perl_walk *)walk->own;
	if (own->index < 0)
		return perl_leave_stack(walk);
	if (!read_object(walk, own->contexts + (__u64)own->index * at->context_size,
			 at->context_sub + 8U))
		return STEP_CUT;

	__u8 flags = (__u8)object_field(walk, 0);
	__u8 type = flags & PERL_CONTEXT_TYPE_MASK;
	__s64 caller = (__s32)object_field(walk, at->context_caller);
	if (caller >= own->index || type < PERL_SUB || type > PERL_EVAL)
		return STEP_CUT;
	own->index = caller;
	if (type == PERL_FORMAT || (type == PERL_EVAL && (flags & PERL_EVAL_IS_BLOCK)))
		return STEP_AGAIN;
	if (type == PERL_SUB && (flags & PERL_SUB_IS_REGEX_BLOCK))
		return perl_mark(walk);

	/* Until its first statement, it has its caller's; so has a recursion, which has a depth. */
	__u64 statement = own->statement;
	own->statement = object_field(walk, at->context_statement);
	walk->is_entry = !object_field(walk, at->context_return);
	if (type == PERL_EVAL && statement == own->statement)
		return walk->is_entry ? perl_mark(walk) : STEP_AGAIN;
	if (type == PERL_EVAL)
		return perl_frame(walk, PERL_EVALUATED_CODE, statement);
	if (statement == own->statement && !(__u32)object_field(walk, at->context_sub + 8U))
		statement = 0;
	return perl_frame(walk, object_field(walk, at->context_sub), statement);
}
