#include "symbolize/unwind/x86_64/go_code.h"

#include "symbolize/unwind/x86_64/bare_code.h"
#include "symbolize/unwind/x86_64/x86_decode.h"

enum { MAX_FRAME_SIZE = 1 << 30 };

/* The index has a start and a record's offset for each function. A record is runtime._func. */
bool go_function_read(const struct gopclntab *table, size_t index, struct go_function *ret)
{
	struct cursor entry = cursor_over(table->functions), record = entry;

	cursor_seek(&entry, index * 2 * sizeof(uint32_t));

	uint32_t start = cursor_u32(&entry);
	cursor_seek(&record, cursor_u32(&entry));

	uint32_t end = cursor_u32(&entry);
	cursor_skip(&record, sizeof(uint32_t)); /* the start again */

	uint32_t name = cursor_u32(&record);
	cursor_skip(&record, 2 * sizeof(uint32_t)); /* arguments, deferreturn */

	uint32_t pcsp = cursor_u32(&record);
	if (entry.failed || record.failed || start >= end || !pcsp || pcsp >= table->values.size)
		return false;
	*ret = (struct go_function){table->text_vaddr + start, end - start,
				    elf_file_string(table->file, table->names, name),
				    span_skip(table->values, pcsp)};
	return true;
}

/* The starts of goroutines and threads, and the calls that leave a goroutine's stack behind. */
static bool is_outermost(struct span name)
{
	const char *const names[] = {"goexit", "mstart", "mcall", "morestack", "rt0_go"};

	if (!span_drop_prefix(&name, SPAN("runtime.")))
		return span_starts_with(name, SPAN("_rt0_amd64"));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (span_equal(name, span_of(names[i])))
			return true;
	return false;
}

/*
 * The offset from which the function may be on another stack, where pcsp does not hold; or its
 * size. Only the runtime does that, and it keeps the chain of frame pointers as it goes.
 */
static size_t find_stack_switch(struct span code, struct span name)
{
	size_t at = 0;

	if (!span_starts_with(name, SPAN("runtime.")) && !span_equal(name, SPAN("time.now")))
		return code.size;
	while (at < code.size) {
		struct x86_instruction instruction = x86_decode(span_skip(code, at));

		at += instruction.size;
		if (instruction.effect == X86_SET_SP)
			break;
	}
	return at;
}

/* Every function that has a frame keeps the caller's rbp at its top. */
static struct unwind_rule rule_of_frame(int32_t size)
{
	struct unwind_rule rule = rule_of_depth(size);

	if (size) {
		rule.flags = RULE_SAVES_BP;
		rule.bp_offset = -16;
	}
	return rule;
}

/* Pairs of a zig-zag change in value, which starts at -1, and a count of bytes; then a 0. */
static bool write_frame_sizes(uint64_t elf_vaddr, size_t size, struct span pcsp,
			      struct row_writer *writer)
{
	struct cursor in = cursor_over(pcsp);
	uint64_t frame_size = UINT64_MAX;
	bool had_frame = false;

	for (uint64_t at = 0, change; at < size && (change = cursor_uleb(&in));) {
		uint64_t length = cursor_uleb(&in);

		frame_size += change & 1 ? ~(change >> 1) : change >> 1;
		if (frame_size > MAX_FRAME_SIZE || !length || length > UINT32_MAX)
			return false;

		/* Before Go 1.21, the prologue makes room first and saves rbp next. */
		if (frame_size && !had_frame) {
			row_writer_add(writer, elf_vaddr + at, rule_of_depth((int32_t)frame_size));
			at++;
			length--;
			had_frame = true;
		}
		row_writer_add(writer, elf_vaddr + at, rule_of_frame((int32_t)frame_size));
		at += length;
	}
	return frame_size != UINT64_MAX && !in.failed;
}

bool go_function_describe(const struct go_function *function, const struct machine_code *code,
			  struct row_writer *writer)
{
	struct span name = function->name;

	if (is_outermost(name)) {
		row_writer_add(writer, code->elf_vaddr, rule_of_kind(RULE_OUTERMOST));
		return true;
	}
	if (span_starts_with(name, SPAN("runtime.sigreturn"))) {
		bare_code_describe(code, 0, writer);
		return true;
	}

	size_t switch_at = find_stack_switch(code->bytes, name);
	if (!write_frame_sizes(code->elf_vaddr, switch_at, function->pcsp, writer)) {
		row_writer_add(writer, code->elf_vaddr, rule_of_kind(RULE_UNUSABLE));
		return false;
	}
	if (switch_at < code->bytes.size)
		row_writer_add(writer, code->elf_vaddr + switch_at,
			       rule_of_kind(RULE_FRAME_POINTER));
	return true;
}
