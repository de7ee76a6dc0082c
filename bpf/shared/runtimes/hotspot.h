/*
 * One step through HotSpot's generated code: the interpreter, compiled methods and stubs.
 *
 * A frame that has called a Java method is regular: bp leads out of an interpreted one, and a
 * compiled one has its recorded size. That is nearly every frame, and caches make it cheap. A frame
 * that was interrupted, or has called anything else, may be in any state and is examined afresh,
 * by its architecture's hotspot_edges.h. Linux 6.1 leaves the step three levels of calls and little
 * stack, so it makes most of the calls itself.
 */
#pragma once

#include "bpf/shared/arch.h"

#if NATIVE_ARM64
#include "bpf/shared/arm64/hotspot_edges.h"
#else
#include "bpf/shared/x86_64/hotspot_edges.h"
#endif

UNWIND_INLINE struct hotspot_site *site_of(struct hotspot_state *state, __u64 pc)
{
	return &state->sites[hotspot_mix(0, pc) >> (64 - HOTSPOT_SITE_BITS)];
}

UNWIND_INLINE bool has_called_java(const struct hotspot_state *state,
				   const struct unwind_registers *registers)
{
	return !registers->exact && registers->pc == state->java_caller_pc &&
	       registers->general[REGISTER_SP] == state->java_caller_sp;
}

/* A frame in `state->blob` that has its recorded size. */
STEP_FUNCTION hotspot_leave_sized(const struct runtime_layout *layout, struct hotspot_state *state,
				  const struct unwind_registers *registers,
				  struct unwind_memory *memory, struct runtime_frame *ret)
{
	if (!layout || !state || !registers || !memory || !ret)
		return LEFT_NOTHING;

	const struct hotspot_layout *jvm = hotspot_layout_of(layout);
	const struct hotspot_blob *blob = &state->blob;
	__u64 pc = registers->pc, sp = registers->general[REGISTER_SP];
	bool has_java_callee = has_called_java(state, registers);

	if (ret->address >= blob->end || blob->kind == BLOB_CONTINUATION ||
	    (has_java_callee && !blob->frame_size))
		return LEFT_NOTHING;
	if (blob->kind == BLOB_ADAPTER)
		return LEFT_TO_NEXT_WAY;
	if (blob->kind != BLOB_NMETHOD) {
		hotspot_tag(ret, HOTSPOT_STUB, blob->name);

		/* Its caller may be deoptimized or stopped at a poll, so no call need precede. */
		bool is_sized = !registers->exact && blob->frame_size &&
				caller_of_frame(&state->caller, memory, sp + blob->frame_size) &&
				hotspot_is_code(jvm, state->caller.pc) && state->caller.pc != pc;
		if (blob->kind == BLOB_STUB)
			return is_sized ? LEFT_STUB : LEFT_TO_NEXT_WAY;

		/* It fills in its return address just before it calls the VM. */
		if (blob->kind == BLOB_SAFEPOINT)
			return is_sized ? LEFT_STUB : LEFT_NOTHING;

		/* The interpreted frames that it lays out hold garbage until it has filled them. */
		return is_sized && !hotspot_is_interpreter(jvm, state->caller.pc) ? LEFT_STUB
										  : LEFT_NOTHING;
	}

	__u64 offset = ret->address - blob->start;
	hotspot_tag_compiled(ret, registers->exact ? HOTSPOT_COMPILED_LEAF : HOTSPOT_COMPILED,
			     blob->compile_id, offset);
	if (pc == blob->deopt_handler || pc == blob->deopt_mh_handler) {
		if (!unwind_read_word(memory, sp + blob->original_pc, &pc))
			return LEFT_NOTHING;
		ret->words[1] = TAGGED_WORD(HOTSPOT_ORIGINAL_PC, pc);
		ret->count = 2;
	} else if (has_java_callee) {
		*site_of(state, pc) = (struct hotspot_site){pc,
							    layout->serial,
							    state->run,
							    (__u32)offset,
							    blob->compile_id,
							    blob->frame_size,
							    blob->block_length};
	} else {
		return LEFT_TO_NEXT_WAY;
	}
	return blob->frame_size && caller_of_frame(&state->caller, memory, sp + blob->frame_size);
}

UNWIND_INLINE int leave_blob(const struct runtime_layout *layout, struct hotspot_state *state,
			     const struct unwind_registers *registers, struct unwind_memory *memory,
			     struct runtime_frame *ret)
{
	const struct hotspot_layout *jvm = hotspot_layout_of(layout);

	if (!hotspot_find_blob(jvm, memory, ret->address, &state->blob) ||
	    !hotspot_read_blob(jvm, memory, &state->blob))
		return LEFT_NOTHING;

	int left = hotspot_leave_sized(layout, state, registers, memory, ret);
	if (left != LEFT_TO_NEXT_WAY)
		return left;
	state->ahead_end = hotspot_look_ahead(&state->ahead, &state->blob, registers, memory);
	if (state->blob.kind == BLOB_NMETHOD)
		return hotspot_leave_compiled(jvm, state, registers, memory, ret);
	if (state->blob.kind == BLOB_ADAPTER)
		return hotspot_leave_adapter(jvm, state, registers, memory);
	return hotspot_leave_stub(jvm, state, registers, memory) ? LEFT_STUB : LEFT_NOTHING;
}

UNWIND_INLINE int leave_interpreter(const struct runtime_layout *layout,
				    struct hotspot_state *state,
				    const struct unwind_registers *registers,
				    struct unwind_memory *memory, struct runtime_frame *ret)
{
	const struct hotspot_layout *jvm = hotspot_layout_of(layout);
	int left = LEFT_TO_NEXT_WAY;

	if (!has_called_java(state, registers)) {
		if (registers->pc >= jvm->entries_start && registers->pc < jvm->entries_end)
			left = hotspot_leave_entry(layout, state, registers, memory, ret);
		if (left == LEFT_TO_NEXT_WAY)
			left = hotspot_leave_exit(jvm, state, registers, memory);
	}
	return left == LEFT_TO_NEXT_WAY
		       ? hotspot_leave_interpreted(layout, state, registers, memory, ret)
		       : left;
}

/*
 * NULL unless the method that was cached for this return address is still there. Its compile id
 * does not prove that: a freed nmethod keeps its header, while newer code takes the end of its
 * block.
 */
UNWIND_INLINE const struct hotspot_site *find_site(const struct runtime_layout *layout,
						   struct hotspot_state *state,
						   struct unwind_memory *memory, __u64 pc)
{
	const struct hotspot_layout *jvm = hotspot_layout_of(layout);
	struct hotspot_site *site = site_of(state, pc);

	if (site->pc != pc || site->serial != layout->serial || !site->frame_size)
		return 0;
	if (site->checked_run != state->run &&
	    (read_block(jvm, memory, pc - 1 - site->offset, jvm->compile_id + 4U, &state->blob) !=
		     site->block_length ||
	     (__u32)blob_field(&state->blob, (__u16)(jvm->block_size + jvm->compile_id)) !=
		     site->compile_id))
		return 0;
	site->checked_run = state->run;
	return site;
}

UNWIND_INLINE enum walk_end hotspot_step(const struct runtime_layout *layout,
					 struct hotspot_state *state,
					 struct unwind_registers *registers,
					 struct unwind_memory *memory, struct runtime_frame *ret)
{
	const struct hotspot_layout *jvm = hotspot_layout_of(layout);
	struct hotspot_caller *caller = &state->caller;
	__u64 sp = registers->general[REGISTER_SP], bp = registers->general[REGISTER_BP];
	bool has_java_callee = has_called_java(state, registers);
	const struct hotspot_site *site;
	int left;

	if (!has_java_callee) {
		state->run++;
		state->collections = (__u32)step_read(memory, jvm->collection_count, 4);
	}

	hotspot_tag(ret, HOTSPOT_HIDDEN, 0);
	if (registers->pc == jvm->call_stub_return) {
		if (!NATIVE_ARM64)
			unwind_read_word(memory, bp - CALL_STUB_SAVED_BX,
					 &registers->general[REGISTER_BX]);
		left = bp - sp <= LARGEST_FRAME && caller_of_frame(caller, memory, bp + 16)
			       ? LEFT_STUB
			       : LEFT_NOTHING;
	} else if (hotspot_is_interpreter(jvm, registers->pc)) {
		left = leave_interpreter(layout, state, registers, memory, ret);
	} else if (NATIVE_ARM64 && registers->sp_is_least) {
		left = LEFT_NOTHING;
	} else if (has_java_callee && (site = find_site(layout, state, memory, registers->pc))) {
		hotspot_tag_compiled(ret, HOTSPOT_COMPILED, site->compile_id, site->offset);
		left = caller_of_frame(caller, memory, sp + site->frame_size);
	} else {
		left = leave_blob(layout, state, registers, memory, ret);
	}

	/* Only generated code calls a Java method. */
	state->java_caller_pc = 0;
	if (NATIVE_ARM64) {
		caller->pc &= registers->address_mask;
		registers->sp_is_least = false;
	}
	if (left == LEFT_NOTHING || (left == LEFT_JAVA && !hotspot_is_code(jvm, caller->pc)))
		return WALK_TRUNCATED;
	if (left == LEFT_JAVA) {
		state->java_caller_pc = caller->pc;
		state->java_caller_sp = caller->sp;
	}
	registers->pc = caller->pc;
	registers->general[REGISTER_SP] = caller->sp;
	registers->general[REGISTER_BP] = caller->bp;
	registers->exact = 0;
	return unwind_arrive(registers, sp);
}
