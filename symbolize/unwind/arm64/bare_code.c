/*
 * PLT stubs, the vdso, start-up code and all of musl have no CFI. A leaf there has no frame, so
 * following x29 would skip its caller.
 *
 * Each instruction that no path has reached is taken for a function's start, and the frame's shape
 * is carried along every path from it. Where that ends in a contradiction, it is tried as a case of
 * the last jump table. What fails both ways truncates the stack.
 */
#include "symbolize/unwind/arm64/bare_code.h"

#include "bpf/shared/arm64/instruction.h"
#include "symbolize/unwind/cfi/cfi_rule.h"

enum {
	LARGEST_CODE = 4 << 20,
	VISITS_PER_INSTRUCTION = 8, /* guesses that fail could otherwise take quadratic time */
	LARGEST_DEPTH = 1 << 30,
	UNKNOWN_DEPTH = -1,
};

#define LOAD_SIGRETURN 0xd2801168U /* mov x8, #139 */
#define LOAD_CLONE 0xd2801b88U	   /* mov x8, #220 */

/* Places are in bytes below the CFA. */
struct shape {
	int32_t depth;		/* of sp, or UNKNOWN_DEPTH */
	int32_t frame;		/* where x29 points; 0 while it is the caller's */
	int32_t fp_at, link_at; /* 0 while they are in their registers */
	enum shape_kind { SHAPE_UNSEEN, SHAPE_KNOWN, SHAPE_OUTERMOST, SHAPE_LOST } kind;
};

struct path {
	uint32_t at;
	struct shape shape;
};

/* Instructions are known by their index. */
struct flow {
	struct span code;
	size_t count, visits_left;
	struct shape *shapes;
	bool *is_called;
	VEC(struct path) pending;
	u32_vec seen; /* since the last guess */
	struct shape at_jump_table;
};

static const struct shape at_start = {.kind = SHAPE_KNOWN};

static uint32_t word_at(const struct flow *flow, size_t at)
{
	uint32_t word = 0;

	if (at < flow->count)
		memcpy(&word, flow->code.data + at * A64_SIZE, sizeof(word));
	return word;
}

static struct a64_instruction decode_at(const struct flow *flow, size_t at)
{
	struct a64_instruction instruction;

	a64_decode(word_at(flow, at), &instruction);
	return instruction;
}

static size_t target_of(size_t at, struct a64_instruction instruction)
{
	return at + (size_t)(instruction.operand / A64_SIZE);
}

static bool is_system_call(const struct flow *flow, size_t at, uint32_t load_number)
{
	return word_at(flow, at) == load_number && word_at(flow, at + 1) == A64_SYSTEM_CALL;
}

static bool agree(struct shape a, struct shape b)
{
	if (a.kind != SHAPE_KNOWN || b.kind != SHAPE_KNOWN)
		return true;
	return a.link_at == b.link_at && (a.depth == b.depth || (a.frame && a.frame == b.frame));
}

static bool move_sp(struct shape *shape, int32_t from_depth, int32_t amount)
{
	int64_t depth = (int64_t)from_depth - amount;

	shape->depth = from_depth == UNKNOWN_DEPTH ? UNKNOWN_DEPTH : (int32_t)depth;
	return from_depth == UNKNOWN_DEPTH || (depth >= 0 && depth < LARGEST_DEPTH);
}

/* Once saved, x29 and x30 are free for other values, which are stored and loaded elsewhere. */
static void access_slot(struct shape *shape, bool is_load, uint8_t number, int32_t offset)
{
	int32_t *saved = number == A64_FP ? &shape->fp_at : &shape->link_at;
	int32_t place = shape->depth - offset;

	if ((number != A64_FP && number != A64_LINK) || shape->depth == UNKNOWN_DEPTH || place <= 0)
		return;
	if (!is_load && !*saved) {
		*saved = place;
	} else if (is_load && *saved == place) {
		*saved = 0;
		if (number == A64_FP)
			shape->frame = 0;
	}
}

/* False if the instruction cannot be run with that shape. */
static bool apply(struct shape *shape, struct a64_instruction instruction)
{
	bool is_load = instruction.effect == A64_LOAD;

	switch (instruction.effect) {
	case A64_STORE:
		if (shape->link_at && instruction.operand && a64_moves(&instruction, A64_LINK))
			return false; /* another function's prologue */
				      /* fall through */
	case A64_LOAD:
		access_slot(shape, is_load, instruction.first, instruction.at);
		access_slot(shape, is_load, instruction.second, instruction.at + 8);
		/* fall through */
	case A64_ADD_SP:
		return move_sp(shape, shape->depth, instruction.operand);
	case A64_SET_SP:
		return move_sp(shape, UNKNOWN_DEPTH, 0);
	case A64_SP_FROM_FP:
		return move_sp(shape, shape->frame ?: UNKNOWN_DEPTH, instruction.operand);
	case A64_SET_FP:
		if (shape->fp_at && shape->fp_at == shape->depth - instruction.operand)
			shape->frame = shape->fp_at;
		return true;
	case A64_CALL:
	case A64_INDIRECT_CALL:
		return shape->link_at;
	case A64_RETURN:
		return !shape->link_at && shape->depth <= 0;
	default:
		return true;
	}
}

static void forget_from(struct flow *flow, size_t seen_count)
{
	while (flow->seen.count > seen_count)
		flow->shapes[flow->seen.items[--flow->seen.count]].kind = SHAPE_UNSEEN;
}

static void add_path(struct flow *flow, size_t at, struct shape shape)
{
	if (at < flow->count)
		vec_push(&flow->pending, (struct path){(uint32_t)at, shape});
}

/* Up to a return or known code. False on a contradiction. */
static bool follow_path(struct flow *flow, struct path path)
{
	size_t seen_at_call = 0, pending_at_call = 0;
	struct shape shape = path.shape;

	for (size_t at = path.at; at < flow->count; at++) {
		struct a64_instruction instruction = decode_at(flow, at);
		bool is_sound = agree(shape, flow->is_called[at] ? at_start : flow->shapes[at]);

		if (is_sound &&
		    (flow->shapes[at].kind || (flow->is_called[at] && flow->seen.count)))
			return true;
		if (is_sound && flow->visits_left) {
			flow->visits_left--;
			flow->shapes[at] = shape;
			vec_push(&flow->seen, (uint32_t)at);
			is_sound = shape.kind != SHAPE_KNOWN || apply(&shape, instruction);
		} else {
			is_sound = false;
		}
		if (!is_sound) {
			if (!seen_at_call)
				return false;

			/* So the last call was one that never returns. */
			forget_from(flow, seen_at_call);
			flow->pending.count = pending_at_call;
			return true;
		}

		switch (instruction.effect) {
		case A64_BRANCH:
			/* musl's clone() branches to the child's code. */
			add_path(flow, target_of(at, instruction),
				 is_system_call(flow, at - 2, LOAD_CLONE)
					 ? (struct shape){.kind = SHAPE_OUTERMOST}
					 : shape);
			break;
		case A64_CALL:
		case A64_INDIRECT_CALL:
			if (shape.kind == SHAPE_OUTERMOST)
				return true;
			seen_at_call = flow->seen.count;
			pending_at_call = flow->pending.count;
			break;
		case A64_JUMP:
			if (shape.kind != SHAPE_KNOWN)
				return true;
			at = target_of(at, instruction) - 1;
			break;
		case A64_INDIRECT_JUMP:
			if (shape.depth)
				flow->at_jump_table = shape;
			return true;
		case A64_RETURN:
		case A64_TRAP:
			return true;
		}
	}
	return true;
}

static bool try_guess(struct flow *flow, size_t at, struct shape shape)
{
	flow->seen.count = flow->pending.count = 0;
	add_path(flow, at, shape);
	while (flow->pending.count) {
		if (!follow_path(flow, flow->pending.items[--flow->pending.count])) {
			forget_from(flow, 0);
			return false;
		}
	}
	return true;
}

static void find_shapes(struct flow *flow, uint64_t entry_at)
{
	for (size_t at = 0; at < flow->count; at++) {
		struct a64_instruction instruction = decode_at(flow, at);

		if (instruction.effect == A64_CALL && target_of(at, instruction) < flow->count)
			flow->is_called[target_of(at, instruction)] = true;
	}
	try_guess(flow, entry_at, (struct shape){.kind = SHAPE_OUTERMOST});

	/* What follows a contradiction in a straight line is of the same function. */
	bool is_lost = false;
	for (size_t at = 0; at < flow->count; at++) {
		uint8_t effect = decode_at(flow, at).effect;

		if (flow->shapes[at].kind || flow->is_called[at])
			is_lost = false;
		if (!flow->shapes[at].kind && !is_lost && word_at(flow, at) != A64_NOP)
			is_lost = !try_guess(flow, at, at_start) &&
				  !(flow->at_jump_table.kind &&
				    try_guess(flow, at, flow->at_jump_table));
		if (is_lost)
			flow->shapes[at].kind = SHAPE_LOST;
		is_lost &= effect != A64_JUMP && effect < A64_INDIRECT_JUMP;
	}
}

static struct cfi_place place_of(int32_t below_cfa)
{
	return (struct cfi_place){below_cfa ? PLACE_FROM_CFA : PLACE_UNCHANGED, -below_cfa};
}

static struct unwind_rule rule_of_shape(struct shape shape)
{
	struct cfi_state state = {
		.cfa_register = shape.frame ? REGISTER_BP : REGISTER_SP,
		.cfa_offset = shape.frame ?: shape.depth,
		.return_register = REGISTER_LINK,
		.places = {[COLUMN_BP] = place_of(shape.fp_at),
			   [COLUMN_RETURN] = place_of(shape.link_at)},
	};

	if (shape.kind == SHAPE_OUTERMOST)
		return rule_of_kind(RULE_OUTERMOST);
	if (shape.kind == SHAPE_LOST || state.cfa_offset == UNKNOWN_DEPTH)
		return rule_of_kind(RULE_UNUSABLE);
	return cfi_rule_of_state(&arm64_arch, &state);
}

static void write_rows(const struct flow *flow, uint64_t elf_vaddr, struct row_writer *writer)
{
	struct shape last = {0};

	for (size_t at = 0; at < flow->count; at++, elf_vaddr += A64_SIZE) {
		/* A nop that nothing leads to is padding, or else lies at a function's start. */
		struct shape shape = flow->shapes[at].kind ? flow->shapes[at] : at_start;

		if (is_system_call(flow, at, LOAD_SIGRETURN)) {
			/* It is returned to, and so is looked up at the byte before it. */
			row_writer_add(writer, elf_vaddr - 1, rule_of_kind(RULE_SIGNAL));
			last.kind = SHAPE_UNSEEN;
			at++;
			elf_vaddr += A64_SIZE;
		} else if (is_system_call(flow, at - 1, LOAD_CLONE) ||
			   is_system_call(flow, at - 2, LOAD_CLONE)) {
			struct unwind_rule rule = rule_of_shape(shape);

			rule.flags |= RULE_ENDS_IN_CHILD;
			row_writer_add(writer, elf_vaddr, rule);
			last.kind = SHAPE_UNSEEN;
		} else if (memcmp(&shape, &last, sizeof(shape)) != 0) {
			row_writer_add(writer, elf_vaddr, rule_of_shape(shape));
			last = shape;
		}
	}
}

void arm64_describe_bare_code(const struct machine_code *code, uint64_t entry_vaddr,
			      struct row_writer *writer)
{
	size_t count = code->bytes.size / A64_SIZE;

	if (code->bytes.size > LARGEST_CODE || code->elf_vaddr % A64_SIZE) {
		row_writer_add(writer, code->elf_vaddr, rule_of_kind(RULE_FRAME_POINTER));
		return;
	}

	AUTO(free) struct shape *shapes = xcalloc(count, sizeof(*shapes));
	AUTO(free) bool *is_called = xcalloc(count, sizeof(*is_called));
	struct flow flow = {code->bytes, count, VISITS_PER_INSTRUCTION * count, shapes, is_called};

	find_shapes(&flow, (entry_vaddr - code->elf_vaddr) / A64_SIZE);
	write_rows(&flow, code->elf_vaddr, writer);
	vec_deinit(&flow.pending);
	vec_deinit(&flow.seen);
}
