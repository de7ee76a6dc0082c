#include "symbolize/unwind/x86_64/frame_shape.h"

#include "symbolize/unwind/row_writer.h"

enum { WORD = 8, MAX_DEPTH = 1 << 30, MAX_SAVE_DEPTH = INT16_MAX - WORD };

static bool set_depth(struct frame_shape *shape, int64_t depth)
{
	if (depth < 0 || depth > MAX_DEPTH)
		return false;
	shape->depth = (int32_t)depth;
	shape->flags &= (uint16_t)~SHAPE_DEPTH_UNKNOWN;
	if (depth < shape->bx_depth)
		shape->bx_depth = 0;
	if (depth < shape->bp_depth) {
		shape->bp_depth = shape->frame_depth = 0;
		shape->flags &= (uint16_t)~SHAPE_FRAMED;
	}
	return true;
}

static void forget_depth(struct frame_shape *shape)
{
	shape->depth = 0;
	shape->flags |= SHAPE_DEPTH_UNKNOWN;
}

/* Under a frame pointer a callee may pop its arguments, so a depth that seems wrong is no fault. */
static bool deepen(struct frame_shape *shape, int64_t bytes)
{
	if (shape->flags & SHAPE_FRAMED && shape->depth + bytes < shape->bp_depth)
		forget_depth(shape);
	return shape->flags & SHAPE_DEPTH_UNKNOWN || set_depth(shape, shape->depth + bytes);
}

/* A function must save the caller's value before it has one of its own to store. */
static void note_store(const struct frame_shape *shape, int32_t sp_offset, int16_t *saved_at)
{
	int64_t depth = (int64_t)shape->depth - sp_offset;

	if (!*saved_at && sp_offset >= 0 && depth > 0 && depth <= MAX_SAVE_DEPTH)
		*saved_at = (int16_t)depth;
}

static bool push(struct frame_shape *shape, int32_t pushed)
{
	if (!deepen(shape, WORD))
		return false;
	if (pushed != X86_NO_REGISTER)
		note_store(shape, 0, pushed == REGISTER_BP ? &shape->bp_depth : &shape->bx_depth);
	return true;
}

/* Unless rbp points at its own saved value, it may point at a local, until rsp is realigned. */
static void point_bp(struct frame_shape *shape)
{
	/* A frame within a frame, as V8 builds, or the next function's: the same rule walks it. */
	if (shape->flags & SHAPE_FRAMED)
		return;
	if (!shape->bp_depth || !shape->depth || shape->depth > MAX_SAVE_DEPTH)
		return;
	shape->frame_depth = (int16_t)shape->depth;
	if (shape->depth == shape->bp_depth)
		shape->flags |= SHAPE_FRAMED;
}

bool frame_shape_advance(struct frame_shape *shape, struct x86_instruction instruction)
{
	bool is_framed = shape->flags & SHAPE_FRAMED;

	if (shape->flags & SHAPE_OUTERMOST)
		return instruction.effect != X86_INVALID;

	switch (instruction.effect) {
	case X86_PUSH:
		return push(shape, instruction.operand);
	case X86_POP:
		if (is_framed && instruction.operand == REGISTER_BP)
			return set_depth(shape, shape->bp_depth - WORD);
		return deepen(shape, -WORD);
	case X86_STORE_BP:
		note_store(shape, instruction.operand, &shape->bp_depth);
		return true;
	case X86_STORE_BX:
		note_store(shape, instruction.operand, &shape->bx_depth);
		return true;
	case X86_ADD_SP:
		return deepen(shape, -(int64_t)instruction.operand);
	case X86_LEAVE:
		return is_framed && set_depth(shape, shape->frame_depth - WORD);
	case X86_SP_FROM_BP:
		if (is_framed)
			return set_depth(shape, shape->frame_depth - (int64_t)instruction.operand);
		forget_depth(shape);
		return true;
	case X86_SET_SP:
		if (shape->frame_depth)
			shape->flags |= SHAPE_FRAMED;
		forget_depth(shape);
		return true;
	case X86_BP_FROM_SP:
		point_bp(shape);
		return true;
	default:
		return instruction.effect != X86_INVALID;
	}
}

bool frame_shapes_agree(struct frame_shape a, struct frame_shape b)
{
	if ((a.flags | b.flags) & (SHAPE_OUTERMOST | SHAPE_SIGNAL | SHAPE_UNDECIDED))
		return true;
	if ((a.flags | b.flags) & SHAPE_FRAMED)
		return a.flags & b.flags & SHAPE_FRAMED;
	return (a.flags | b.flags) & SHAPE_DEPTH_UNKNOWN || a.depth == b.depth;
}

struct unwind_rule frame_shape_rule(struct frame_shape shape)
{
	struct unwind_rule rule = rule_of_depth(shape.depth);

	if (shape.flags & SHAPE_OUTERMOST)
		return rule_of_kind(RULE_OUTERMOST);
	if (shape.flags & SHAPE_SIGNAL)
		return rule_of_kind(RULE_SIGNAL);
	if (shape.flags & SHAPE_FRAMED) {
		rule = rule_of_depth(shape.frame_depth);
		rule.cfa_register = REGISTER_BP;
	} else if (shape.flags & (SHAPE_DEPTH_UNKNOWN | SHAPE_UNDECIDED)) {
		return rule_of_kind(RULE_UNUSABLE);
	}

	if (shape.bp_depth) {
		rule.flags |= RULE_SAVES_BP;
		rule.bp_offset = (int16_t)(-WORD - shape.bp_depth);
	}
	if (shape.bx_depth) {
		rule.flags |= RULE_SAVES_BX;
		rule.bx_offset = (int16_t)(-WORD - shape.bx_depth);
	}
	return rule;
}
