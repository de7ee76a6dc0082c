/*
 * The step through V8's generated code and builtins.
 *
 * Every frame is linked by bp. Below the saved bp lies an even marker in V8's own frames, and in
 * a function's frame its context and then its closure. The work is in telling whose frame bp is:
 * an interrupted function may not have built its own yet, and a builtin may run on its caller's.
 */
#pragma once

#include "bpf/shared/runtimes/v8_frame.h"

#if NATIVE_ARM64
#include "bpf/shared/arm64/v8_leaf.h"
#else
#include "bpf/shared/x86_64/v8_leaf.h"
#endif

/* Bytes below bp. */
enum {
	V8_FRAME_MARKER = 8,
	V8_FRAME_CLOSURE = 16,
	V8_FRAME_BYTECODE = 32,
	V8_FRAME_BYTECODE_OFFSET = 40,
};

enum {
	V8_LONGEST_BYTECODE = 1 << 28,
	V8_THREAD_SHIFT = 20, /* no two threads run JavaScript in one such part of memory */
};

/* Who has the frame at bp. */
enum v8_owner { V8_OWNER_OTHER, V8_OWNER_MARKED, V8_OWNER_BUILTIN, V8_OWNER_SCRIPT };

struct v8_state {
	/* Userspace sets this, and reads the heap later, for all of a stack's callers at once. */
	__u64 defers_reading;

	/* Where the last step arrived. If the next starts there, it is of the same walk. */
	__u64 pc, sp;
	struct v8_function function;
	__u64 chunk, chunk_builtins;
	__u64 code_address, code_identity;

	/* What a builtin that ran on a function's frame leaves for that frame's step. */
	__u64 running_bytecode, running_offset;
	__u32 lost_return_address;

	/* Of this frame. They are here so that the verifier forgets their values. */
	__u32 in_interpreter, owner;
	__u64 marker, builtins, bytecode;
	struct v8_leaf leaf;
};

UNWIND_INLINE void v8_add_word(struct runtime_frame *frame, __u32 index, enum v8_tag tag,
			       __u64 payload)
{
	frame->words[index] = TAGGED_WORD(tag, payload);
	frame->count = index + 1;
}

/* 0 for one that has not been pushed yet. */
UNWIND_INLINE __u64 v8_read_slot(const struct unwind_registers *registers,
				 struct unwind_memory *memory, __u32 below)
{
	__u64 address = registers->general[REGISTER_BP] - below;
	__u64 word = 0;

	if (address >= registers->general[REGISTER_SP])
		unwind_read_word(memory, address, &word);
	return word;
}

/*
 * The start of the builtins that `frame` is in, or 0. Where V8 cannot map them again it copies them
 * to anonymous memory, and they are told from generated code by their bytes.
 */
UNWIND_INLINE __u64 v8_find_builtins(const struct v8_layout *layout, struct v8_state *state,
				     struct unwind_memory *memory,
				     const struct runtime_frame *frame)
{
	__u64 chunk = frame->address & -(__u64)V8_CHUNK_SIZE;

	if (frame->address - frame->shift - layout->builtins < layout->builtins_size)
		return layout->builtins + frame->shift;
	if (chunk != state->chunk) {
		__u32 hash = v8_code_identity(memory, chunk, state->function.block);

		state->chunk = chunk;
		state->chunk_builtins = 0;
		for (__u64 i = 0; i < V8_BUILTIN_CHUNKS; i++)
			if (hash == layout->chunk_hashes[i])
				state->chunk_builtins = chunk - i * V8_CHUNK_SIZE;
	}
	return frame->address - state->chunk_builtins < layout->builtins_size
		       ? state->chunk_builtins
		       : 0;
}

UNWIND_INLINE enum v8_owner v8_read_closure(const struct v8_layout *layout, struct v8_state *state,
					    struct unwind_memory *memory, __u64 closure)
{
	struct v8_function *function = &state->function;

	if (!v8_is_object(closure))
		return V8_OWNER_OTHER;
	if (closure != function->closure) {
		function->closure = 0;
		function->shared = v8_read_field(memory, closure, layout->function_shared);
		if (!v8_function_identity(layout, memory, function))
			return V8_OWNER_OTHER;
		function->closure = closure;
	}
	return function->identity ? V8_OWNER_SCRIPT : V8_OWNER_BUILTIN;
}

UNWIND_INLINE enum v8_owner v8_find_owner(const struct v8_layout *layout, struct v8_state *state,
					  const struct unwind_registers *registers,
					  struct unwind_memory *memory)
{
	__u64 closure = v8_read_slot(registers, memory, V8_FRAME_CLOSURE);

	state->marker = v8_read_slot(registers, memory, V8_FRAME_MARKER);

	/* Before node 20, a regular expression on arm64 has its isolate's address there. */
	if (state->marker && !(state->marker & 1) && !state->leaf.edge)
		return NATIVE_ARM64 && state->marker >= SMALLEST_PAGE_SIZE ? V8_OWNER_OTHER
									   : V8_OWNER_MARKED;

	/* Until a function has pushed its closure, that is where its caller put it. */
	if (registers->exact && (!closure || state->leaf.edge))
		closure = state->leaf.edge == V8_EDGE_AFTER_FRAME
				  ? 0
				  : registers->general[V8_CLOSURE_REGISTER];
	if (state->defers_reading && !registers->exact && v8_is_object(closure)) {
		state->function.closure = closure;
		return state->builtins && !state->in_interpreter ? V8_OWNER_BUILTIN
								 : V8_OWNER_SCRIPT;
	}
	return v8_read_closure(layout, state, memory, closure);
}

UNWIND_INLINE void v8_add_code(struct v8_state *state, struct unwind_memory *memory,
			       struct runtime_frame *frame, __u32 index)
{
	if (frame->address != state->code_address && !state->defers_reading) {
		state->code_address = frame->address;
		state->code_identity =
			v8_code_identity(memory, frame->address, state->function.block);
	}
	v8_add_word(frame, index, V8_TAG_CODE, state->code_identity);
}

UNWIND_INLINE void v8_add_function(const struct v8_state *state,
				   const struct unwind_registers *registers,
				   struct runtime_frame *frame)
{
	__u64 thread = registers->general[REGISTER_SP] >> V8_THREAD_SHIFT;

	v8_add_word(frame, 0, V8_TAG_FUNCTION, state->function.shared);
	v8_add_word(frame, 1, V8_TAG_IDENTITY,
		    thread << V8_IDENTITY_BITS | state->function.identity);
}

UNWIND_INLINE void v8_add_bytecode(struct v8_state *state, const struct unwind_registers *registers,
				   struct unwind_memory *memory, struct runtime_frame *frame)
{
	__u64 offset = v8_read_slot(registers, memory, V8_FRAME_BYTECODE_OFFSET);
	bool may_be_compiled = registers->exact || state->lost_return_address;

	state->bytecode = v8_read_slot(registers, memory, V8_FRAME_BYTECODE);
	if (state->leaf.edge || (__u32)offset ||
	    (may_be_compiled && state->bytecode != state->function.data))
		return;
	v8_add_word(frame, 2, V8_TAG_BYTECODE,
		    state->running_bytecode == state->bytecode ? state->running_offset
							       : offset >> 32);
}

UNWIND_INLINE void v8_describe_generated(const struct v8_layout *layout, struct v8_state *state,
					 const struct unwind_registers *registers,
					 struct unwind_memory *memory, struct runtime_frame *ret)
{
	__u64 regexp = 0;

	if (state->owner == V8_OWNER_SCRIPT) {
		v8_add_function(state, registers, ret);
		v8_add_code(state, memory, ret, 2);
	} else if (!state->leaf.edge &&
		   (layout->regexp_marker ? state->marker == layout->regexp_marker
					  : state->owner == V8_OWNER_OTHER)) {
		unwind_read_word(memory, registers->general[REGISTER_BP] + V8_FRAME_REGEXP_ARGUMENT,
				 &regexp);
		if (layout->regexp_data)
			regexp = v8_read_field(memory, regexp, layout->regexp_data);
		v8_add_word(ret, 0, V8_TAG_REGEXP, regexp);
		v8_add_code(state, memory, ret, 1);
	} else if (state->owner != V8_OWNER_MARKED) {
		v8_add_code(state, memory, ret, 0);
	}
}

UNWIND_INLINE enum walk_end v8_leave(const struct v8_state *state,
				     struct unwind_registers *registers,
				     struct unwind_memory *memory)
{
	__u64 sp = registers->general[REGISTER_SP];
	__u64 bp = registers->general[REGISTER_BP];

	if (state->leaf.edge) {
		v8_leave_bare_code(&state->leaf, registers);
	} else if (unwind_read_word(memory, bp, &registers->general[REGISTER_BP]) &&
		   unwind_read_word(memory, bp + 8, &registers->pc)) {
		registers->general[REGISTER_SP] = bp + 16;
	} else {
		return WALK_TRUNCATED;
	}
	if (NATIVE_ARM64)
		registers->sp_is_least = true;
	registers->exact = 0;
	return unwind_arrive(registers, sp);
}

UNWIND_INLINE enum walk_end v8_step_builtin(const struct v8_layout *layout, struct v8_state *state,
					    struct unwind_registers *registers,
					    struct unwind_memory *memory, struct runtime_frame *ret)
{
	__u64 offset = ret->address - state->builtins;
	bool on_script_frame = state->owner == V8_OWNER_SCRIPT && !state->leaf.edge;

	v8_add_word(ret, 0, V8_TAG_BUILTIN, state->builtins);

	/* A handler keeps the offset in a register, and stores it in the frame only before a call.
	 */
	if (registers->exact && offset >= layout->handlers &&
	    registers->general[V8_OFFSET_REGISTER] < V8_LONGEST_BYTECODE) {
		state->running_offset = registers->general[V8_OFFSET_REGISTER];
		state->running_bytecode = registers->general[V8_BYTECODE_REGISTER];
	}

	if (on_script_frame && state->leaf.call == V8_CALL_NONE) {
		/* Its return address is in a register or buried. The frame still tells the caller.
		 */
		state->lost_return_address = true;
		registers->pc = layout->builtins + layout->interpreter_end;
		registers->exact = 0;
		return WALK_GOING;
	}
	if (!state->leaf.edge && (on_script_frame || state->leaf.call == V8_CALL_TO_HERE))
		state->leaf.edge = V8_EDGE_BEFORE_FRAME;
	return v8_leave(state, registers, memory);
}

UNWIND_INLINE enum walk_end v8_step(const struct runtime_layout *runtime, struct v8_state *state,
				    struct unwind_registers *registers,
				    struct unwind_memory *memory, struct runtime_frame *ret)
{
	const struct v8_layout *layout = (const struct v8_layout *)runtime->fields;
	enum walk_end end;

	if (registers->exact || registers->pc != state->pc ||
	    registers->general[REGISTER_SP] != state->sp) {
		state->function.closure = state->function.script = 0;
		state->chunk = state->code_address = state->running_bytecode = 0;
		state->lost_return_address = false;
	}
	state->builtins = v8_find_builtins(layout, state, memory, ret);
	state->in_interpreter = ret->address - state->builtins - layout->interpreter <
				layout->interpreter_end - layout->interpreter;
	state->leaf.edge = V8_EDGE_NONE;
	state->leaf.call = V8_CALL_NONE;
	if (registers->exact)
		v8_examine_leaf(&state->leaf, registers, memory,
				state->in_interpreter && registers->pc - state->builtins <
								 layout->interpreter_framed);
	state->owner = v8_find_owner(layout, state, registers, memory);

	/* A later reading goes by the frame's bytecode, and so needs the frame. */
	bool is_interpreted = state->in_interpreter && state->owner == V8_OWNER_SCRIPT &&
			      !(state->defers_reading && state->leaf.edge);
	if (state->builtins && !is_interpreted && !state->lost_return_address) {
		end = v8_step_builtin(layout, state, registers, memory, ret);
	} else {
		if (is_interpreted) {
			v8_add_function(state, registers, ret);
			v8_add_bytecode(state, registers, memory, ret);
		} else {
			v8_describe_generated(layout, state, registers, memory, ret);
		}
		state->running_bytecode = state->lost_return_address = 0;
		end = v8_leave(state, registers, memory);
	}
	state->pc = registers->pc;
	state->sp = registers->general[REGISTER_SP];
	return end;
}
