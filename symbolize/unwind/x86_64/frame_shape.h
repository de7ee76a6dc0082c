/* What a function has done to the stack by some instruction, and the rule that undoes it. */
#pragma once

#include "bpf/shared/unwind_rule.h"
#include "symbolize/unwind/x86_64/x86_decode.h"

enum shape_flag {
	SHAPE_DEPTH_UNKNOWN = 1 << 0,
	SHAPE_FRAMED = 1 << 1,	  /* rbp stays at frame_depth */
	SHAPE_OUTERMOST = 1 << 2, /* nothing called this code */
	SHAPE_SIGNAL = 1 << 3,
	SHAPE_UNDECIDED = 1 << 4, /* no reading of this code holds together */
};

/* Depths count bytes below the return address. All zeros is a function's first instruction. */
struct frame_shape {
	int32_t depth;
	int16_t bp_depth, bx_depth; /* where the caller's were saved, or 0 */
	int16_t frame_depth;	    /* where rbp was last pointed, or 0 */
	uint16_t flags;
};

/* Applies an instruction. False if no function with this shape could hold it. */
bool frame_shape_advance(struct frame_shape *shape, struct x86_instruction instruction);

/* Whether two paths can meet at one instruction. */
bool frame_shapes_agree(struct frame_shape a, struct frame_shape b);

struct unwind_rule frame_shape_rule(struct frame_shape shape);

/* For a function that has taken `depth` bytes of stack below its return address. */
static inline struct unwind_rule rule_of_depth(int32_t depth)
{
	return (struct unwind_rule){.kind = RULE_CFA,
				    .cfa_register = REGISTER_SP,
				    .cfa_offset = depth + 8,
				    .return_offset = -8};
}
