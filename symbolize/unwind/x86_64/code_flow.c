/*
 * The first instruction not yet reached is taken for the start of a function, and all paths from it
 * are followed while pushes and pops are counted. That guess stands only if every path returns with
 * the stack as it found it, and paths that meet agree. Otherwise it is taken back. Two things need
 * a second guess: the cases of a switch, which no jump that we can read leads to, and calls that
 * never return, which another function follows.
 */
#include "symbolize/unwind/x86_64/code_flow.h"

#include <sys/param.h>

#include "base/interner.h"

enum {
	/* Wrong guesses cost work. Real code decodes less than one instruction a byte. */
	STEPS_PER_BYTE = 2,
	SPARE_STEPS = 64,

	MAX_PADDING = 64,
};

/* mov %r11, (%rsp); ret. A call to this never returns: it is a jump to r11. */
#define RETPOLINE "\x4c\x89\x1c\x24\xc3"

/* A note is a shape's number plus one at the first byte of an instruction, with these. */
enum {
	NOTE_SHAPE = 0x7fff,
	NOTE_INSIDE = NOTE_SHAPE, /* a later byte of an instruction */
	NOTE_FUNCTION = 0x8000,	  /* a function starts here, so no call returns here */
};

struct path {
	uint32_t at;
	struct frame_shape shape;
	uint32_t aligned_return; /* where the path's last call returned, if the stack was aligned */
};

struct extent {
	uint32_t at, size;
};

enum verdict {
	VERDICT_SOUND,
	VERDICT_WRONG,
	VERDICT_TRY_AGAIN, /* now that a call is known not to return */
};

struct code_flow {
	struct span code;
	uint16_t *notes;
	struct interner shapes;
	size_t steps_left;
	size_t framed_calls, unframed_calls;

	/* The shape at the last jump that may have been a switch. */
	struct frame_shape switch_shape;
	bool has_switch;

	/* Of the present guess. */
	bool has_given_up; /* all guesses failed: we only mark what belongs to the function */
	VEC(struct path) pending, after_calls, indirect_jumps;
	VEC(struct extent) noted;
};

static struct frame_shape shape_of_note(const struct code_flow *flow, uint16_t note)
{
	struct frame_shape shape;

	memcpy(&shape, interner_get(&flow->shapes, note - 1U).data, sizeof(shape));
	return shape;
}

static uint16_t note_at(const struct code_flow *flow, size_t at)
{
	return flow->notes[at] & NOTE_SHAPE;
}

static void set_note(struct code_flow *flow, size_t at, uint16_t note)
{
	flow->notes[at] = (flow->notes[at] & NOTE_FUNCTION) | note;
}

/* 0 once the numbers have run out. A frame that we saw built holds, whatever else is in doubt. */
static uint16_t note_of_shape(struct code_flow *flow, struct frame_shape shape)
{
	if (flow->has_given_up && !(shape.flags & SHAPE_FRAMED))
		shape = (struct frame_shape){.flags = SHAPE_UNDECIDED};

	uint32_t number = interner_add(&flow->shapes, SPAN_OF_OBJECT(shape)) + 1;

	return number < NOTE_INSIDE ? (uint16_t)number : 0;
}

/* Returns false, and does nothing, if it would overlap another instruction. */
static bool note_instruction(struct code_flow *flow, struct extent extent, uint16_t note)
{
	for (uint32_t i = 0; i < extent.size; i++)
		if (note_at(flow, extent.at + i))
			return false;
	for (uint32_t i = 0; i < extent.size; i++)
		set_note(flow, extent.at + i, i ? NOTE_INSIDE : note);
	vec_push(&flow->noted, extent);
	return true;
}

static struct x86_instruction decode_at(const struct code_flow *flow, size_t at)
{
	return x86_decode(span_skip(flow->code, at));
}

/*
 * A path has `shape` at `at`, where it should have `excess` bytes less. If a call was made at just
 * that depth, then it did not return, and the path ran on into the next function.
 */
static enum verdict blame_a_call(struct code_flow *flow, uint32_t at, struct frame_shape shape,
				 int32_t excess)
{
	uint32_t culprit = 0;

	if (flow->has_given_up)
		return VERDICT_SOUND;
	flow->steps_left -= MIN(flow->steps_left, flow->after_calls.count / 8);
	vec_foreach (call, &flow->after_calls)
		if (call->at <= at &&
		    (call->shape.depth == excess || shape.flags & SHAPE_OUTERMOST) &&
		    note_at(flow, call->at) && !(flow->notes[call->at] & NOTE_FUNCTION))
			culprit = MAX(culprit, call->at);
	if (!culprit)
		return VERDICT_WRONG;
	flow->notes[culprit] |= NOTE_FUNCTION;
	return VERDICT_TRY_AGAIN;
}

static enum verdict check_return(struct code_flow *flow, struct path path)
{
	if (path.shape.flags == SHAPE_DEPTH_UNKNOWN || (!path.shape.flags && !path.shape.depth))
		return VERDICT_SOUND;
	return blame_a_call(flow, path.at, path.shape, path.shape.depth);
}

static enum verdict check_meeting(struct code_flow *flow, struct path path, uint32_t came_from)
{
	uint16_t note = note_at(flow, path.at);

	/* glibc jumps over a lock prefix, into the middle of an instruction. */
	if (note == NOTE_INSIDE)
		return VERDICT_SOUND;

	struct frame_shape other = shape_of_note(flow, note);
	if (frame_shapes_agree(path.shape, other))
		return VERDICT_SOUND;
	return blame_a_call(flow, came_from, path.shape, path.shape.depth - other.depth);
}

/*
 * The header of a lazy PLT pushes one slot of the GOT, then jumps through the next, or loads it for
 * a retpoline. The stub that came here has pushed its index. mold's header does that itself, and so
 * reads as a function.
 */
static bool is_plt_header(struct span code)
{
	enum { PUSH_SIZE = 6 };

	if (!span_starts_with(code, SPAN("\xff\x35")) || code.size <= PUSH_SIZE)
		return false;
	code = span_skip(code, PUSH_SIZE);
	return x86_decode(code).effect == X86_SLOT_JUMP ||
	       span_starts_with(code, SPAN("\x4c\x8b\x1d"));
}

/* Known from a call, as a PLT's header, or from `push rbp; mov rbp, rsp` in either encoding. */
static bool starts_function(const struct code_flow *flow, uint32_t at)
{
	struct span code = span_skip(flow->code, at);

	return flow->notes[at] & NOTE_FUNCTION || is_plt_header(code) ||
	       span_starts_with(code, SPAN("\x55\x48\x89\xe5")) ||
	       span_starts_with(code, SPAN("\x55\x48\x8b\xec"));
}

static bool holds(const struct code_flow *flow, int64_t at)
{
	return at >= 0 && (size_t)at < flow->code.size;
}

/* A jump out of our code is a tail call, or leads to a cold part: it says nothing of the depth. */
static enum verdict add_jump(struct code_flow *flow, struct path from, int64_t target)
{
	if (!holds(flow, target))
		return VERDICT_SOUND;

	struct path path = {(uint32_t)target, from.shape, from.aligned_return};
	if (note_at(flow, path.at))
		return check_meeting(flow, path, from.at);
	if (!starts_function(flow, path.at))
		vec_push(&flow->pending, path);
	return VERDICT_SOUND;
}

/*
 * A function keeps the stack aligned at all its calls, or at none. So a call that is 8 bytes off
 * is in the next function, and the call before it did not return.
 */
static enum verdict add_call(struct code_flow *flow, struct path path, uint32_t return_at)
{
	bool is_aligned = !path.shape.flags && path.shape.depth % 16 == 8;

	if (path.aligned_return && !path.shape.flags && !is_aligned && !flow->has_given_up) {
		flow->notes[path.aligned_return] |= NOTE_FUNCTION;
		return VERDICT_TRY_AGAIN;
	}
	if (path.shape.flags & SHAPE_FRAMED)
		flow->framed_calls++;
	else
		flow->unframed_calls++;
	vec_push(&flow->after_calls,
		 (struct path){return_at, path.shape, is_aligned ? return_at : 0});
	return VERDICT_SOUND;
}

/* Where the code after a call really starts, or 0 if there is none or it is another function. */
static uint32_t resume_after_call(const struct code_flow *flow, uint32_t at)
{
	size_t end = MIN(flow->code.size, at + (size_t)MAX_PADDING);

	while (at < end && !starts_function(flow, at)) {
		struct x86_instruction next = decode_at(flow, at);

		if (next.effect != X86_PADDING)
			return at;
		at += next.size;
	}
	return 0;
}

/* Zeroing rbp just after a system call is how clone() starts a thread. */
static bool starts_thread(const struct code_flow *flow, struct path path)
{
	enum { REACH = 16 };

	return !path.shape.bp_depth &&
	       span_contains(span_slice(flow->code, path.at - MIN(path.at, REACH), path.at),
			     SPAN("\x0f\x05"));
}

/* Follows a path until it ends or makes a call. Its branches become pending. */
static enum verdict follow(struct code_flow *flow, struct path path)
{
	struct frame_shape noted_shape = path.shape;
	uint16_t note = note_of_shape(flow, path.shape);

	while (path.at < flow->code.size) {
		if (note_at(flow, path.at))
			return check_meeting(flow, path, path.at);

		struct x86_instruction instruction = decode_at(flow, path.at);
		if (instruction.effect == X86_CLEAR_BP && starts_thread(flow, path))
			path.shape = (struct frame_shape){.flags = SHAPE_OUTERMOST};
		if (memcmp(&noted_shape, &path.shape, sizeof(path.shape)) != 0) {
			noted_shape = path.shape;
			note = note_of_shape(flow, path.shape);
		}
		if (!flow->steps_left || !note)
			return VERDICT_WRONG;
		flow->steps_left--;
		if (!note_instruction(flow, (struct extent){path.at, instruction.size}, note))
			return VERDICT_SOUND;
		if (!frame_shape_advance(&path.shape, instruction)) {
			if (!flow->has_given_up)
				return VERDICT_WRONG;
			path.shape = (struct frame_shape){.flags = SHAPE_UNDECIDED};
		}

		uint32_t next = path.at + instruction.size;
		int64_t target = (int64_t)next + instruction.operand;
		enum verdict verdict = VERDICT_SOUND;
		switch (instruction.effect) {
		case X86_CALL:
			if (holds(flow, target) &&
			    span_starts_with(span_skip(flow->code, (size_t)target),
					     SPAN(RETPOLINE)))
				return VERDICT_SOUND;
			if (holds(flow, target))
				flow->notes[target] |= NOTE_FUNCTION;
			return add_call(flow, path, next);
		case X86_INDIRECT_CALL:
			return add_call(flow, path, next);
		case X86_BRANCH:
			verdict = add_jump(flow, path, target);
			break;
		case X86_JUMP:
			/* Our doubt must not spread through a tail call. */
			if (flow->has_given_up && !path.shape.depth && !path.shape.flags)
				return VERDICT_SOUND;
			return add_jump(flow, path, target);
		case X86_INDIRECT_JUMP:
			vec_push(&flow->indirect_jumps, path);
			return VERDICT_SOUND;
		case X86_RETURN:
			return check_return(flow, path);
		case X86_SLOT_JUMP:
		case X86_TRAP:
		case X86_INVALID:
			return VERDICT_SOUND;
		default:
			break;
		}
		if (verdict != VERDICT_SOUND)
			return verdict;
		path.at = next;
	}
	return VERDICT_SOUND;
}

/* Jumps go first: where one leads to the code after a call, it knows the shape there better. */
static enum verdict follow_all(struct code_flow *flow, struct path start)
{
	enum verdict verdict = VERDICT_SOUND;
	size_t resumed = 0;

	flow->pending.count = flow->after_calls.count = 0;
	flow->indirect_jumps.count = flow->noted.count = 0;
	vec_push(&flow->pending, start);
	while (verdict == VERDICT_SOUND) {
		if (flow->pending.count) {
			verdict = follow(flow, flow->pending.items[--flow->pending.count]);
		} else if (resumed < flow->after_calls.count) {
			struct path path = flow->after_calls.items[resumed++];
			uint32_t at = resume_after_call(flow, path.at);

			if (at && !note_at(flow, at))
				verdict = follow(flow, path);
		} else {
			break;
		}
	}
	return verdict;
}

static void take_back_guess(struct code_flow *flow)
{
	vec_foreach (extent, &flow->noted)
		for (uint32_t i = 0; i < extent->size; i++)
			set_note(flow, extent->at + i, 0);
}

/* Leaves no notes if the guess is wrong. */
static bool guess(struct code_flow *flow, struct path start)
{
	enum verdict verdict;

	do {
		verdict = follow_all(flow, start);
		if (verdict != VERDICT_SOUND)
			take_back_guess(flow);
	} while (verdict == VERDICT_TRY_AGAIN);
	return verdict == VERDICT_SOUND;
}

/* A tail call has emptied its frame, so an indirect jump that has not is a switch. */
static void remember_switch(struct code_flow *flow)
{
	vec_foreach (jump, &flow->indirect_jumps) {
		if (jump->shape.depth || jump->shape.flags & SHAPE_FRAMED) {
			flow->switch_shape = jump->shape;
			flow->has_switch = true;
		}
	}
}

static bool guess_case(struct code_flow *flow, uint32_t at)
{
	if (!flow->has_switch || starts_function(flow, at) ||
	    !guess(flow, (struct path){at, flow->switch_shape}))
		return false;

	/* Code that takes more stack and then switches never returned to be checked: a prologue. */
	vec_foreach (jump, &flow->indirect_jumps) {
		if (jump->shape.depth > flow->switch_shape.depth) {
			take_back_guess(flow);
			return false;
		}
	}
	return true;
}

static void read_function(struct code_flow *flow, uint32_t at)
{
	struct path start = {at, {.depth = is_plt_header(span_skip(flow->code, at)) ? 8 : 0}};

	if (guess_case(flow, at))
		return;
	if (!guess(flow, start)) {
		/* Left unmarked, each of its parts would be taken for a function. */
		flow->has_given_up = true;
		follow_all(flow, start);
		flow->has_given_up = false;
	}
	flow->has_switch = false;
	remember_switch(flow);
}

/* Code that does not treat its stack as a function would, and has one shape throughout. */
struct idiom {
	struct span code;
	struct frame_shape shape;
};

static const struct idiom *find_idiom(struct span code)
{
	static const struct idiom idioms[] = {
		/* rt_sigreturn, as musl, Go and others call it. */
		{{"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9}, {.flags = SHAPE_SIGNAL}},
		{{"\xb8\x0f\0\0\0\x0f\x05", 7}, {.flags = SHAPE_SIGNAL}},

		/*
		 * The return address on top is no caller. When a lazy PLT's header came here, the
		 * next word is the loader's link map, which is not code: the stack is truncated.
		 */
		{{RETPOLINE, sizeof(RETPOLINE) - 1}, {.depth = 8}},
	};

	for (size_t i = 0; i < ARRAY_SIZE(idioms); i++)
		if (span_starts_with(code, idioms[i].code))
			return &idioms[i];
	return NULL;
}

static void read_code(struct code_flow *flow, uint64_t entry_at)
{
	if (entry_at < flow->code.size)
		guess(flow, (struct path){(uint32_t)entry_at, {.flags = SHAPE_OUTERMOST}});

	for (uint32_t at = 0; at < flow->code.size && flow->steps_left;) {
		if (note_at(flow, at) || !flow->code.data[at]) {
			at++;
			continue;
		}

		struct x86_instruction first = decode_at(flow, at);
		const struct idiom *idiom = find_idiom(span_skip(flow->code, at));
		if (idiom) {
			note_instruction(flow, (struct extent){at, (uint32_t)idiom->code.size},
					 note_of_shape(flow, idiom->shape));
		} else if (first.effect == X86_PADDING || first.effect == X86_TRAP) {
			at += first.size - 1U;
		} else {
			read_function(flow, at);
		}
		at++;
	}
}

struct code_flow *code_flow_read(struct span code, uint64_t entry_at)
{
	struct code_flow *flow = xmalloc(sizeof(*flow));

	*flow = (struct code_flow){
		.code = code,
		.notes = xcalloc(code.size, sizeof(*flow->notes)),
		.steps_left = code.size * STEPS_PER_BYTE + SPARE_STEPS,
	};
	read_code(flow, entry_at);
	return flow;
}

void code_flow_free(struct code_flow *flow)
{
	if (!flow)
		return;
	free(flow->notes);
	interner_deinit(&flow->shapes);
	vec_deinit(&flow->pending);
	vec_deinit(&flow->after_calls);
	vec_deinit(&flow->indirect_jumps);
	vec_deinit(&flow->noted);
	free(flow);
}

bool code_flow_next(const struct code_flow *flow, size_t *at, struct frame_shape *ret)
{
	/* With no steps left, even the guesses that stand may never have been checked. */
	if (!flow->steps_left) {
		*ret = (struct frame_shape){.flags = SHAPE_UNDECIDED};
		return *at == 0;
	}
	for (; *at < flow->code.size; ++*at) {
		uint16_t note = note_at(flow, *at);

		if (note && note != NOTE_INSIDE) {
			*ret = shape_of_note(flow, note);
			return true;
		}
	}
	return false;
}

bool code_flow_keeps_frames(const struct code_flow *flow)
{
	return flow->framed_calls > flow->unframed_calls;
}
