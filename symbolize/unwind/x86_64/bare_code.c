/*
 * Start-up code, the PLTs of lld and mold, much assembly and all of musl have neither CFI nor frame
 * pointers. Following rbp there skips a caller or invents one, so we work the rules out instead.
 */
#include "symbolize/unwind/x86_64/bare_code.h"

#include "symbolize/unwind/x86_64/code_flow.h"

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

/*
 * A fibre of Boost.Context, and so of PHP, starts with push %rbp; jmp *%rbx, as if called from the
 * _exit(0) behind that. This is the size of the two; or 0.
 */
static size_t fibre_start_size(struct span code)
{
	const struct span start = SPAN("\x55\xff\xe3");

	if (!span_drop_prefix(&code, start))
		return 0;
	span_drop_prefix(&code, SPAN("\xf3\x0f\x1e\xfa"));
	return span_starts_with(code, SPAN("\x48\x31\xff\xe8")) ? start.size : 0;
}

/*
 * Where most calls are made from frames, as in V8, what we cannot read has one too. And a frame
 * that is built deep down is an ordinary one there: the code has moved its return address.
 */
static struct unwind_rule choose_rule(const struct code_flow *flow, struct frame_shape shape)
{
	struct unwind_rule rule = frame_shape_rule(shape);
	bool is_deep_frame = shape.flags & SHAPE_FRAMED && shape.frame_depth != 8;

	if (code_flow_keeps_frames(flow) && (rule.kind == RULE_UNUSABLE || is_deep_frame))
		return rule_of_kind(RULE_FRAME_POINTER);
	return rule;
}

/* Bytes between instructions are padding or data, and keep the rule before them. */
static void write_rows(const struct code_flow *flow, const struct machine_code *code,
		       struct row_writer *writer)
{
	struct frame_shape shape, last = {.depth = -1};

	for (size_t at = 0; code_flow_next(flow, &at, &shape);) {
		size_t clone_size = clone_return_size(span_skip(code->bytes, at));
		size_t fibre_size = fibre_start_size(span_skip(code->bytes, at));

		if (fibre_size) {
			row_writer_add(writer, code->elf_vaddr + at, rule_of_kind(RULE_OUTERMOST));
			last.depth = -1;
		} else if (clone_size || memcmp(&shape, &last, sizeof(shape)) != 0) {
			struct unwind_rule rule = choose_rule(flow, shape);

			last = shape;
			if (clone_size) {
				rule.flags |= RULE_ENDS_IN_CHILD;
				last.depth = -1;
			}

			/* A trampoline is returned to, and so is looked up at the byte before it.
			 */
			row_writer_add(writer, code->elf_vaddr + at - (rule.kind == RULE_SIGNAL),
				       rule);
		}
		at += clone_size + fibre_size ?: 1;
	}
}

void bare_code_describe(const struct machine_code *code, uint64_t entry_vaddr,
			struct row_writer *writer)
{
	if (code->bytes.size > MAX_FLOW_SIZE) {
		row_writer_add(writer, code->elf_vaddr, rule_of_kind(RULE_FRAME_POINTER));
		return;
	}

	AUTO(code_flow_free)
	struct code_flow *flow = code_flow_read(code->bytes, entry_vaddr - code->elf_vaddr);
	write_rows(flow, code, writer);
}
