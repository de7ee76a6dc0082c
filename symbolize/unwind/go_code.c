#include "symbolize/unwind/go_code.h"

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
		return span_starts_with(name, SPAN("_rt0_"));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (span_equal(name, span_of(names[i])))
			return true;
	return false;
}

/*
 * The offset from which the function may be on another stack, where pcsp does not hold; or its
 * size. Only the runtime does that, and it keeps the chain of frame pointers as it goes.
 */
static size_t find_stack_switch(const struct unwind_arch *arch, struct span code, struct span name)
{
	if (!span_starts_with(name, SPAN("runtime.")) && !span_equal(name, SPAN("time.now")))
		return code.size;
	return arch->find_stack_switch(code);
}

/* A signal handler makes these calls. On arm64 it pushes x30 first, which pcsp does not tell. */
static bool is_injected(struct span name)
{
	return span_equal(name, SPAN("runtime.asyncPreempt")) ||
	       span_equal(name, SPAN("runtime.sigpanic"));
}

/* Pairs of a zig-zag change in value, which starts at -1, and a count of bytes; then a 0. */
static bool write_frame_sizes(const struct unwind_arch *arch, uint64_t elf_vaddr, size_t size,
			      struct span pcsp, struct row_writer *writer)
{
	struct cursor in = cursor_over(pcsp);
	uint64_t frame_size = UINT64_MAX;
	bool had_frame = false;

	for (uint64_t at = 0, change; at < size && (change = cursor_uleb(&in));) {
		uint64_t length = cursor_uleb(&in);

		frame_size += change & 1 ? ~(change >> 1) : change >> 1;
		if (frame_size > MAX_FRAME_SIZE || !length || length > UINT32_MAX)
			return false;
		length *= arch->instruction_unit;

		/* The prologue may make room first, and save the frame pointer next. */
		if (frame_size && !had_frame) {
			row_writer_add(writer, elf_vaddr + at,
				       arch->rule_of_go_frame((int32_t)frame_size, false));
			at += arch->instruction_unit;
			length -= arch->instruction_unit;
			had_frame = true;
		}
		row_writer_add(writer, elf_vaddr + at,
			       arch->rule_of_go_frame((int32_t)frame_size, frame_size));
		at += length;
	}
	return frame_size != UINT64_MAX && !in.failed;
}

bool go_function_describe(const struct unwind_arch *arch, const struct go_function *function,
			  const struct machine_code *code, struct row_writer *writer)
{
	struct span name = function->name;

	if (is_outermost(name)) {
		row_writer_add(writer, code->elf_vaddr, rule_of_kind(RULE_OUTERMOST));
		return true;
	}
	/* On arm64, C calls crosscall2, which lays out its frame as C does. */
	if (span_starts_with(name, SPAN("runtime.sigreturn")) ||
	    (arch->id == ARCH_ARM64 && span_equal(name, SPAN("crosscall2")))) {
		arch->describe_bare_code(code, 0, writer);
		return true;
	}
	if (arch->id == ARCH_ARM64 && is_injected(name)) {
		row_writer_add(writer, code->elf_vaddr, rule_of_kind(RULE_UNUSABLE));
		return true;
	}

	size_t switch_at = find_stack_switch(arch, code->bytes, name);
	if (!write_frame_sizes(arch, code->elf_vaddr, switch_at, function->pcsp, writer)) {
		row_writer_add(writer, code->elf_vaddr, rule_of_kind(RULE_UNUSABLE));
		return false;
	}
	if (switch_at < code->bytes.size)
		row_writer_add(writer, code->elf_vaddr + switch_at,
			       rule_of_kind(RULE_FRAME_POINTER));
	return true;
}
