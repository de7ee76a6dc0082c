/*
 * Start-up code, lld's PLT, much assembly and all of musl have neither CFI nor frame pointers.
 * Following rbp there skips a caller or invents one, so we work the rules out instead.
 *
 * The first instruction not yet reached is taken for the start of a function, and all paths from it
 * are followed while pushes and pops are counted. That guess stands only if every path returns with
 * the stack as it found it, and paths that meet agree. Otherwise it is taken back. Two things need
 * a second guess: the cases of a switch, which no jump that we can read leads to, and calls that
 * never return, which another function follows.
 */
#include "symbolize/unwind/bare_code.h"

#include <sys/param.h>

#include "symbolize/unwind/frame_shape.h"

enum {
	/* Each byte of code needs two of notes. Past this, we follow frame pointers. */
	MAX_CODE_SIZE = 4 << 20,

	/* Wrong guesses cost work. Real code decodes less than one instruction a byte. */
	STEPS_PER_BYTE = 2,
	SPARE_STEPS = 64,

	MAX_PADDING = 64,
	PLT_ENTRY_SIZE = 16,
};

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

struct reading {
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

static void reading_deinit(struct reading *reading)
{
	free(reading->notes);
	interner_deinit(&reading->shapes);
	vec_deinit(&reading->pending);
	vec_deinit(&reading->after_calls);
	vec_deinit(&reading->indirect_jumps);
	vec_deinit(&reading->noted);
}

static struct frame_shape shape_of_note(const struct reading *reading, uint16_t note)
{
	struct frame_shape shape;

	memcpy(&shape, interner_get(&reading->shapes, note - 1U).data, sizeof(shape));
	return shape;
}

static uint16_t note_at(const struct reading *reading, size_t at)
{
	return reading->notes[at] & NOTE_SHAPE;
}

static void set_note(struct reading *reading, size_t at, uint16_t note)
{
	reading->notes[at] = (reading->notes[at] & NOTE_FUNCTION) | note;
}

/* 0 once the numbers have run out. A frame that we saw built holds, whatever else is in doubt. */
static uint16_t note_of_shape(struct reading *reading, struct frame_shape shape)
{
	if (reading->has_given_up && !(shape.flags & SHAPE_FRAMED))
		shape = (struct frame_shape){.flags = SHAPE_UNDECIDED};

	uint32_t number = interner_add(&reading->shapes, SPAN_OF_OBJECT(shape)) + 1;

	return number < NOTE_INSIDE ? (uint16_t)number : 0;
}

/* Returns false, and does nothing, if it would overlap another instruction. */
static bool note_instruction(struct reading *reading, struct extent extent, uint16_t note)
{
	for (uint32_t i = 0; i < extent.size; i++)
		if (note_at(reading, extent.at + i))
			return false;
	for (uint32_t i = 0; i < extent.size; i++)
		set_note(reading, extent.at + i, i ? NOTE_INSIDE : note);
	vec_push(&reading->noted, extent);
	return true;
}

static struct x86_instruction decode_at(const struct reading *reading, size_t at)
{
	return x86_decode(span_skip(reading->code, at));
}

/*
 * A path has `shape` at `at`, where it should have `excess` bytes less. If a call was made at just
 * that depth, then it did not return, and the path ran on into the next function.
 */
static enum verdict blame_a_call(struct reading *reading, uint32_t at, struct frame_shape shape,
				 int32_t excess)
{
	uint32_t culprit = 0;

	if (reading->has_given_up)
		return VERDICT_SOUND;
	reading->steps_left -= MIN(reading->steps_left, reading->after_calls.count / 8);
	vec_foreach (call, &reading->after_calls)
		if (call->at <= at &&
		    (call->shape.depth == excess || shape.flags & SHAPE_OUTERMOST) &&
		    note_at(reading, call->at) && !(reading->notes[call->at] & NOTE_FUNCTION))
			culprit = MAX(culprit, call->at);
	if (!culprit)
		return VERDICT_WRONG;
	reading->notes[culprit] |= NOTE_FUNCTION;
	return VERDICT_TRY_AGAIN;
}

static enum verdict check_return(struct reading *reading, struct path path)
{
	if (path.shape.flags == SHAPE_DEPTH_UNKNOWN || (!path.shape.flags && !path.shape.depth))
		return VERDICT_SOUND;
	return blame_a_call(reading, path.at, path.shape, path.shape.depth);
}

static enum verdict check_meeting(struct reading *reading, struct path path, uint32_t came_from)
{
	uint16_t note = note_at(reading, path.at);

	/* glibc jumps over a lock prefix, into the middle of an instruction. */
	if (note == NOTE_INSIDE)
		return VERDICT_SOUND;

	struct frame_shape other = shape_of_note(reading, note);
	if (frame_shapes_agree(path.shape, other))
		return VERDICT_SOUND;
	return blame_a_call(reading, came_from, path.shape, path.shape.depth - other.depth);
}

static bool holds(const struct reading *reading, int64_t at)
{
	return at >= 0 && (size_t)at < reading->code.size;
}

/* A jump out of our code is a tail call, or leads to a cold part: it says nothing of the depth. */
static enum verdict add_jump(struct reading *reading, struct path from, int64_t target)
{
	if (!holds(reading, target))
		return VERDICT_SOUND;

	struct path path = {(uint32_t)target, from.shape, from.aligned_return};
	if (note_at(reading, path.at))
		return check_meeting(reading, path, from.at);
	if (!(reading->notes[path.at] & NOTE_FUNCTION))
		vec_push(&reading->pending, path);
	return VERDICT_SOUND;
}

/*
 * A function keeps the stack aligned at all its calls, or at none. So a call that is 8 bytes off
 * is in the next function, and the call before it did not return.
 */
static enum verdict add_call(struct reading *reading, struct path path, uint32_t return_at)
{
	bool is_aligned = !path.shape.flags && path.shape.depth % 16 == 8;

	if (path.aligned_return && !path.shape.flags && !is_aligned && !reading->has_given_up) {
		reading->notes[path.aligned_return] |= NOTE_FUNCTION;
		return VERDICT_TRY_AGAIN;
	}
	if (path.shape.flags & SHAPE_FRAMED)
		reading->framed_calls++;
	else
		reading->unframed_calls++;
	vec_push(&reading->after_calls,
		 (struct path){return_at, path.shape, is_aligned ? return_at : 0});
	return VERDICT_SOUND;
}

/* Where the code after a call really starts, or 0 if there is none or it is another function. */
static uint32_t resume_after_call(const struct reading *reading, uint32_t at)
{
	size_t end = MIN(reading->code.size, at + (size_t)MAX_PADDING);

	while (at < end && !(reading->notes[at] & NOTE_FUNCTION)) {
		struct x86_instruction next = decode_at(reading, at);

		if (next.effect != X86_PADDING)
			return at;
		at += next.size;
	}
	return 0;
}

/* Zeroing rbp just after a system call is how clone() starts a thread. */
static bool starts_thread(const struct reading *reading, struct path path)
{
	enum { REACH = 16 };

	return !path.shape.bp_depth &&
	       span_contains(span_slice(reading->code, path.at - MIN(path.at, REACH), path.at),
			     SPAN("\x0f\x05"));
}

/* Follows a path until it ends or makes a call. Its branches become pending. */
static enum verdict follow(struct reading *reading, struct path path)
{
	struct frame_shape noted_shape = path.shape;
	uint16_t note = note_of_shape(reading, path.shape);

	while (path.at < reading->code.size) {
		if (note_at(reading, path.at))
			return check_meeting(reading, path, path.at);

		struct x86_instruction instruction = decode_at(reading, path.at);
		if (instruction.effect == X86_CLEAR_BP && starts_thread(reading, path))
			path.shape = (struct frame_shape){.flags = SHAPE_OUTERMOST};
		if (memcmp(&noted_shape, &path.shape, sizeof(path.shape)) != 0) {
			noted_shape = path.shape;
			note = note_of_shape(reading, path.shape);
		}
		if (!reading->steps_left || !note)
			return VERDICT_WRONG;
		reading->steps_left--;
		if (!note_instruction(reading, (struct extent){path.at, instruction.size}, note))
			return VERDICT_SOUND;
		if (!frame_shape_advance(&path.shape, instruction)) {
			if (!reading->has_given_up)
				return VERDICT_WRONG;
			path.shape = (struct frame_shape){.flags = SHAPE_UNDECIDED};
		}

		uint32_t next = path.at + instruction.size;
		int64_t target = (int64_t)next + instruction.operand;
		enum verdict verdict = VERDICT_SOUND;
		switch (instruction.effect) {
		case X86_CALL:
			if (holds(reading, target))
				reading->notes[target] |= NOTE_FUNCTION;
			return add_call(reading, path, next);
		case X86_INDIRECT_CALL:
			return add_call(reading, path, next);
		case X86_BRANCH:
			verdict = add_jump(reading, path, target);
			break;
		case X86_JUMP:
			/* Our doubt must not spread through a tail call. */
			if (reading->has_given_up && !path.shape.depth && !path.shape.flags)
				return VERDICT_SOUND;
			return add_jump(reading, path, target);
		case X86_INDIRECT_JUMP:
			vec_push(&reading->indirect_jumps, path);
			return VERDICT_SOUND;
		case X86_RETURN:
			return check_return(reading, path);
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
static enum verdict follow_all(struct reading *reading, struct path start)
{
	enum verdict verdict = VERDICT_SOUND;
	size_t resumed = 0;

	reading->pending.count = reading->after_calls.count = 0;
	reading->indirect_jumps.count = reading->noted.count = 0;
	vec_push(&reading->pending, start);
	while (verdict == VERDICT_SOUND) {
		if (reading->pending.count) {
			verdict = follow(reading, reading->pending.items[--reading->pending.count]);
		} else if (resumed < reading->after_calls.count) {
			struct path path = reading->after_calls.items[resumed++];
			uint32_t at = resume_after_call(reading, path.at);

			if (at && !note_at(reading, at))
				verdict = follow(reading, path);
		} else {
			break;
		}
	}
	return verdict;
}

static void take_back_guess(struct reading *reading)
{
	vec_foreach (extent, &reading->noted)
		for (uint32_t i = 0; i < extent->size; i++)
			set_note(reading, extent->at + i, 0);
}

/* Leaves no notes if the guess is wrong. */
static bool guess(struct reading *reading, struct path start)
{
	enum verdict verdict;

	do {
		verdict = follow_all(reading, start);
		if (verdict != VERDICT_SOUND)
			take_back_guess(reading);
	} while (verdict == VERDICT_TRY_AGAIN);
	return verdict == VERDICT_SOUND;
}

/* A tail call has emptied its frame, so an indirect jump that has not is a switch. */
static void remember_switch(struct reading *reading)
{
	vec_foreach (jump, &reading->indirect_jumps) {
		if (jump->shape.depth || jump->shape.flags & SHAPE_FRAMED) {
			reading->switch_shape = jump->shape;
			reading->has_switch = true;
		}
	}
}

static bool guess_case(struct reading *reading, uint32_t at)
{
	if (!reading->has_switch || reading->notes[at] & NOTE_FUNCTION ||
	    !guess(reading, (struct path){at, reading->switch_shape}))
		return false;

	/* Code that takes more stack and then switches never returned to be checked: a prologue. */
	vec_foreach (jump, &reading->indirect_jumps) {
		if (jump->shape.depth > reading->switch_shape.depth) {
			take_back_guess(reading);
			return false;
		}
	}
	return true;
}

static void read_function(struct reading *reading, uint32_t at)
{
	if (guess_case(reading, at))
		return;
	if (!guess(reading, (struct path){at})) {
		/* Left unmarked, each of its parts would be taken for a function. */
		reading->has_given_up = true;
		follow_all(reading, (struct path){at});
		reading->has_given_up = false;
	}
	reading->has_switch = false;
	remember_switch(reading);
}

/* rt_sigreturn, as musl, Go and others call it. Returns its size, or 0. */
static size_t signal_trampoline_size(struct span code)
{
	const struct span forms[] = {SPAN("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"),
				     SPAN("\xb8\x0f\0\0\0\x0f\x05")};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (span_starts_with(code, forms[i]))
			return forms[i].size;
	return 0;
}

static void read_code(struct reading *reading, uint64_t entry_at)
{
	if (entry_at < reading->code.size)
		guess(reading, (struct path){(uint32_t)entry_at, {.flags = SHAPE_OUTERMOST}});

	for (uint32_t at = 0; at < reading->code.size && reading->steps_left;) {
		if (note_at(reading, at) || !reading->code.data[at]) {
			at++;
			continue;
		}

		struct x86_instruction first = decode_at(reading, at);
		size_t signal_size = signal_trampoline_size(span_skip(reading->code, at));
		if (signal_size) {
			note_instruction(reading, (struct extent){at, (uint32_t)signal_size},
					 note_of_shape(reading, (struct frame_shape){
									.flags = SHAPE_SIGNAL}));
		} else if (first.effect == X86_PADDING || first.effect == X86_TRAP) {
			at += first.size - 1U;
		} else {
			read_function(reading, at);
		}
		at++;
	}
}

/*
 * clone() returns twice, and in the child on a stack that holds no caller. This is the size of the
 * system call and of the test that tells the two apart, in glibc and in musl; or 0.
 */
static size_t clone_return_size(struct span code)
{
	enum { GLIBC_SIZE = 9, MUSL_SIZE = 6 };

	if (span_starts_with(code, SPAN("\x0f\x05\x48\x85\xc0\x7c")) && code.size > GLIBC_SIZE &&
	    code.data[7] == '\x74')
		return GLIBC_SIZE;
	if (span_starts_with(code, SPAN("\x0f\x05\x85\xc0\x75")) && code.size > MUSL_SIZE &&
	    span_starts_with(span_skip(code, MUSL_SIZE), SPAN("\x31\xed")))
		return MUSL_SIZE;
	return 0;
}

/* Bytes without a shape are padding or data, and keep the rule before them. */
static void write_rows(const struct reading *reading, uint64_t elf_vaddr, struct row_writer *writer)
{
	/* Where most calls are made from frames, as in V8, what we cannot read has one too.
	 */
	struct unwind_rule undecided =
		rule_of_kind(reading->framed_calls > reading->unframed_calls ? RULE_FRAME_POINTER
									     : RULE_UNUSABLE);
	uint16_t last = 0;

	if (!reading->steps_left) {
		row_writer_add(writer, elf_vaddr, undecided);
		return;
	}
	for (size_t at = 0; at < reading->code.size; at++) {
		uint16_t note = note_at(reading, at);

		if (!note || note == NOTE_INSIDE)
			continue;

		size_t clone_size = clone_return_size(span_skip(reading->code, at));
		if (note == last && !clone_size)
			continue;

		struct unwind_rule rule = frame_shape_rule(shape_of_note(reading, note));
		if (rule.kind == RULE_UNUSABLE)
			rule = undecided;
		last = note;
		if (clone_size) {
			rule.flags |= RULE_ENDS_IN_CHILD;
			last = 0;
		}

		/* A trampoline is returned to, and so is looked up at the byte before it. */
		row_writer_add(writer, elf_vaddr + at - (rule.kind == RULE_SIGNAL), rule);
		at += clone_size ? clone_size - 1 : 0;
	}
}

/* The psABI's lazy PLT: each entry pushes its number and jumps to the first, which pushes again. */
static bool describe_lazy_plt(const struct code_range *code, struct row_writer *writer)
{
	enum { PUSH_SIZE = 6, PUSHED_AT = 11, PUSHED_AT_AFTER_ENDBR = 9 };
	struct unwind_rule entry = rule_of_depth(0);

	if (!code->is_plt || code->bytes.size <= PLT_ENTRY_SIZE ||
	    !span_starts_with(code->bytes, SPAN("\xff\x35")))
		return false;

	entry.kind = RULE_PLT;
	entry.operand =
		span_starts_with(span_skip(code->bytes, PLT_ENTRY_SIZE), SPAN("\xf3\x0f\x1e\xfa"))
			? PUSHED_AT_AFTER_ENDBR
			: PUSHED_AT;
	row_writer_add(writer, code->elf_vaddr, rule_of_depth(8));
	row_writer_add(writer, code->elf_vaddr + PUSH_SIZE, rule_of_depth(16));
	row_writer_add(writer, code->elf_vaddr + PLT_ENTRY_SIZE, entry);
	return true;
}

void bare_code_describe(const struct code_range *code, uint64_t entry_vaddr,
			struct row_writer *writer)
{
	if (describe_lazy_plt(code, writer))
		return;
	if (code->bytes.size > MAX_CODE_SIZE) {
		row_writer_add(writer, code->elf_vaddr, rule_of_kind(RULE_FRAME_POINTER));
		return;
	}

	SCOPED(reading_deinit)
	struct reading reading = {
		.code = code->bytes,
		.notes = xcalloc(code->bytes.size, sizeof(*reading.notes)),
		.steps_left = code->bytes.size * STEPS_PER_BYTE + SPARE_STEPS,
	};
	read_code(&reading, entry_vaddr - code->elf_vaddr);
	write_rows(&reading, code->elf_vaddr, writer);
}
