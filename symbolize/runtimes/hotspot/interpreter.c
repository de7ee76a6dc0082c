#include "symbolize/runtimes/hotspot/interpreter.h"

#include "base/cleanup.h"
#include "symbolize/runtimes/hotspot/entry.h"

enum { LARGEST_INTERPRETER = 4 * 1024 * 1024, LONGEST_DESCRIPTION = 128 };

/* Notes the codelet at `address`, which enters one kind of method. False if we do not follow it. */
static bool add_entry(struct hotspot_layout *layout, size_t *count, uint64_t address,
		      struct span code)
{
	struct hotspot_entry entry;

	layout->entries_start = layout->entries_start ?: address;
	layout->entries_end = address + code.size;
	if (!hotspot_read_entry(code, layout, &entry))
		return false;
	if (!entry.end)
		return true;
	if (*count == HOTSPOT_MAX_ENTRIES ||
	    layout->entries_end - layout->entries_start > UINT16_MAX)
		return false;

	/* Those that open no frame share an entry with their neighbours. */
	uint16_t offset = (uint16_t)(address - layout->entries_start);
	if (entry.opens || !*count || layout->entries[*count - 1].opens)
		layout->entries[(*count)++] = (struct hotspot_entry){
			offset + entry.start, entry.opens ? offset + entry.opens : 0};
	layout->entries[*count - 1].end = offset + entry.end;
	return true;
}

enum interpreter_state hotspot_describe_interpreter(struct vm_tables *tables, struct jvm *jvm)
{
	SCOPED(buffer_deinit) struct buffer code = {0};
	SCOPED(buffer_deinit) struct buffer description = {0};
	struct hotspot_layout *layout = &jvm->layout;
	uint64_t queue = jvm_pointer(jvm, vm_tables_need(tables, "AbstractInterpreter::_code"));
	uint64_t start =
		jvm_pointer(jvm, queue + vm_tables_need(tables, "StubQueue::_stub_buffer"));
	uint64_t size = jvm_number(jvm, queue + vm_tables_need(tables, "StubQueue::_queue_end"), 4);
	uint64_t size_at = vm_tables_need(tables, "InterpreterCodelet::_size");
	uint64_t description_at = vm_tables_need(tables, "InterpreterCodelet::_description");
	size_t entry_count = 0;
	bool is_finished = false;

	layout->call_stub_return =
		jvm_pointer(jvm, vm_tables_need(tables, "StubRoutines::_call_stub_return_address"));
	layout->interpreter_start = start;
	layout->interpreter_end = start + size;
	layout->saved_bcp = hotspot_saved_bcp(jvm->release);
	if (size > LARGEST_INTERPRETER)
		return INTERPRETER_IS_UNKNOWN;
	if (!target_memory_append(jvm->memory, start, size, &code))
		return INTERPRETER_IS_UNFINISHED;

	for (uint64_t at = 0, length; at < size; at += length) {
		length = jvm_number(jvm, start + at + size_at, 4);
		if (length < sizeof(uint64_t) || length > size - at)
			return INTERPRETER_IS_UNKNOWN;
		description.size = 0;
		target_memory_append_string(jvm->memory,
					    jvm_pointer(jvm, start + at + description_at),
					    LONGEST_DESCRIPTION, &description);

		/* From JDK 21 on, it is generated after the first thread has been listed. */
		is_finished |=
			span_equal(buffer_span(&description), SPAN("deoptimization entry points"));
		if (span_contains(buffer_span(&description), SPAN("method entry point")) &&
		    !add_entry(layout, &entry_count, start + at,
			       span_slice(buffer_span(&code), at, at + length)))
			return INTERPRETER_IS_UNKNOWN;
	}
	if (!is_finished)
		return INTERPRETER_IS_UNFINISHED;
	return entry_count ? INTERPRETER_IS_READY : INTERPRETER_IS_UNKNOWN;
}
