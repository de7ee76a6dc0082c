#include "symbolize/runtimes/hotspot/methods.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "bpf/shared/runtimes/hotspot_code.h"
#include "symbolize/jit/jit_name.h"

enum { HAS_LINE_TABLE = 1, LONG_LINE_ENTRY = 0xff, LARGEST_LINE_TABLE = 256 * 1024 };
enum { BYTES_PER_ENTRY = 48 };

static bool identify(const struct jvm *jvm, uint64_t address, struct hotspot_method *ret)
{
	struct unwind_memory memory = {.live = jvm->memory};

	return hotspot_identify_method(&jvm->layout, &memory, address, ret);
}

bool method_fingerprint(const struct jvm *jvm, uint64_t address, uint32_t *ret)
{
	struct hotspot_method method = {0};
	bool is_found = identify(jvm, address, &method);

	*ret = method.fingerprint;
	return is_found;
}

static uint32_t read_signed(const struct jvm *jvm, struct cursor *in)
{
	uint32_t value = jvm_unsigned5(jvm, in);

	return value >> 1 ^ -(value & 1);
}

struct line_entry {
	uint32_t bci, line;
};

/* An entry has its distances from the last: in one byte, or after a mark as two numbers. */
static bool next_line(const struct jvm *jvm, struct cursor *in, struct line_entry *entry)
{
	uint8_t byte = cursor_u8(in);

	entry->bci += byte == LONG_LINE_ENTRY ? read_signed(jvm, in) : byte >> 3U;
	entry->line += byte == LONG_LINE_ENTRY ? read_signed(jvm, in) : byte & 7U;
	return byte && !in->failed;
}

uint32_t method_line(const struct jvm *jvm, struct span table, uint32_t bci)
{
	struct cursor in = cursor_over(table);
	struct line_entry entry = {0}, best = {0};

	while (next_line(jvm, &in, &entry)) {
		if (entry.bci == bci)
			return entry.line;
		if (entry.bci < bci && entry.bci >= best.bci)
			best = entry;
	}
	return best.line;
}

/* It follows the bytecodes, and other tables follow it. */
static bool read_line_table(const struct jvm *jvm, const struct hotspot_method *method,
			    struct buffer *out)
{
	uint64_t body = method->bytecodes - jvm->layout.const_method_size;
	uint64_t start = method->bytecodes + method->code_size;
	uint64_t end = body + 8 * jvm_number(jvm, body + jvm->method_words, 4);

	if (!(jvm_number(jvm, body + jvm->method_flags, 1) & HAS_LINE_TABLE))
		return true;
	if (end < start ||
	    !target_memory_append(jvm->memory, start, MIN(end - start, LARGEST_LINE_TABLE), out))
		return false;

	struct cursor in = cursor_over(buffer_span(out));
	for (struct line_entry entry = {0}; next_line(jvm, &in, &entry);)
		continue;
	out->size = in.at;
	return true;
}

struct method_text {
	struct buffer class, method, name, file, line_table;
};

static void method_text_deinit(struct method_text *text)
{
	buffer_deinit(&text->class);
	buffer_deinit(&text->method);
	buffer_deinit(&text->name);
	buffer_deinit(&text->file);
	buffer_deinit(&text->line_table);
}

static bool read_text(const struct jvm *jvm, const struct hotspot_method *method, bool raw_names,
		      struct method_text *ret)
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t body = method->bytecodes - layout->const_method_size;
	uint64_t pool = jvm_pointer(jvm, body + layout->constants);
	uint64_t holder = jvm_pointer(jvm, pool + layout->pool_holder);
	uint64_t file_index = jvm_number(
		jvm, (jvm->pool_has_source_file ? pool : holder) + jvm->source_file_index, 2);

	/* An intrinsic such as MethodHandle.invokeBasic has its class's index, but a tiny pool. */
	if (file_index >= jvm_number(jvm, pool + jvm->pool_length, 4))
		file_index = 0;
	if (!jvm_append_symbol(jvm, jvm_pointer(jvm, holder + layout->class_name), &ret->class) ||
	    !jvm_append_constant(jvm, pool, jvm_number(jvm, body + layout->name_index, 2),
				 &ret->method) ||
	    (file_index && !jvm_append_constant(jvm, pool, file_index, &ret->file)) ||
	    !read_line_table(jvm, method, &ret->line_table))
		return false;
	if (!raw_names) {
		jit_name_java(buffer_span(&ret->class), buffer_span(&ret->method), &ret->name);
		return true;
	}
	buffer_add(&ret->name, buffer_span(&ret->class));
	buffer_add_char(&ret->name, '.');
	buffer_add(&ret->name, buffer_span(&ret->method));
	return jvm_append_constant(jvm, pool, jvm_number(jvm, body + jvm->signature_index, 2),
				   &ret->name);
}

static bool read_record(struct methods *methods, const struct jvm *jvm, bool raw_names,
			uint64_t address, uint32_t fingerprint)
{
	SCOPED(method_text_deinit) struct method_text text = {0};
	struct hotspot_method method;

	if (!identify(jvm, address, &method) || method.fingerprint != fingerprint ||
	    !read_text(jvm, &method, raw_names, &text))
		return false;

	/* Its class may have been unloaded meanwhile. */
	target_memory_forget(jvm->memory);
	if (!identify(jvm, address, &method) || method.fingerprint != fingerprint)
		return false;
	vec_push(&methods->records,
		 (struct method_record){
			 interner_add(&methods->strings, buffer_span(&text.name)),
			 interner_add(&methods->strings, buffer_span(&text.file)),
			 interner_add(&methods->strings, buffer_span(&text.line_table))});
	return true;
}

bool methods_name(struct methods *methods, const struct jvm *jvm, bool raw_names, uint64_t address,
		  uint32_t fingerprint, uint32_t bci, struct named_frame *ret)
{
	uint64_t identity[] = {address, fingerprint};
	uint32_t number;

	if (!interner_find(&methods->identities, SPAN_OF_OBJECT(identity), &number)) {
		if (!read_record(methods, jvm, raw_names, address, fingerprint))
			return false;
		number = interner_add(&methods->identities, SPAN_OF_OBJECT(identity));
	}

	const struct method_record *record = &methods->records.items[number];
	*ret = (struct named_frame){
		.name = interner_get(&methods->strings, record->name),
		.file = interner_get(&methods->strings, record->file),
		.line = method_line(jvm, interner_get(&methods->strings, record->line_table), bci)};
	return true;
}

size_t methods_size(const struct methods *methods)
{
	return (methods->records.count + interner_count(&methods->strings)) * BYTES_PER_ENTRY +
	       methods->identities.byte_count + methods->strings.byte_count;
}

void methods_deinit(struct methods *methods)
{
	interner_deinit(&methods->identities);
	vec_deinit(&methods->records);
	interner_deinit(&methods->strings);
	*methods = (struct methods){0};
}
