/* Puts an interpreter's frames in the place of its loop's frames in a native stack. */
#pragma once

#include "agent/capture/bpf_engine/stacks.h"

/* Whether `address` is in the loop of an interpreter that we walk. */
bool weave_is_loop(struct sent_stacks *stacks, const struct stack_builder *builder,
		   uint64_t address);

/*
 * Pushes the callers of a stack that has interpreted frames. True if these took the leaf's place as
 * well, so that it must not be pushed.
 */
bool weave_push(struct sent_stacks *stacks, const struct sent_stack *stack, bool leaf_is_loop,
		struct stack_builder *builder);
