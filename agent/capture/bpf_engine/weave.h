/* Puts an interpreter's frames in the place of its loop's frames in a native stack. */
#pragma once

#include "agent/capture/bpf_engine/stacks.h"

enum frame_role weave_leaf_role(struct sent_stacks *stacks, const struct sent_stack *stack,
				uint64_t leaf, const struct stack_builder *builder);

/*
 * Pushes the callers of a stack that has interpreted frames, behind any mark as truncated. True if
 * these took the leaf's place as well, so that it must not be pushed.
 */
bool weave_push(struct sent_stacks *stacks, const struct sent_stack *stack,
		enum frame_role leaf_role, struct stack_builder *builder);
