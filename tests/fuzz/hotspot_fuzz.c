/*
 * The bytes as a JVM's memory, at address 0 so that small numbers are pointers. The layout, the
 * registers and the tables' values come from them too, since a JVM chooses those as well.
 */
#include "bpf/shared/runtimes/hotspot.h"

#include <assert.h>

#include "base/cleanup.h"
#include "symbolize/runtimes/hotspot/methods.h"
#include "symbolize/runtimes/hotspot/scopes.h"
#include "symbolize/runtimes/hotspot/threads.h"
#include "tests/fuzz/fuzz.h"

static void fill_offsets(uint16_t *first, const void *end, struct cursor *in)
{
	for (char *at = (char *)first; at < (const char *)end; at += sizeof(*first))
		memcpy(at, &(uint16_t){cursor_u8(in)}, sizeof(*first));
}

static struct jvm invent_jvm(struct target_memory *memory, struct cursor *in)
{
	struct jvm jvm = {memory, cursor_u8(in) % 26};
	struct hotspot_layout *layout = &jvm.layout;

	layout->code_end = layout->heaps[0].end = in->size;
	layout->heaps[0].segment_map = cursor_u16(in);
	layout->interpreter_start = layout->entries_start = cursor_u16(in);
	layout->entries_end = layout->entries_start + cursor_u8(in);
	layout->interpreter_end = layout->entries_end + cursor_u8(in);
	layout->call_stub_return = cursor_u16(in);
	fill_offsets(&layout->entries[0].start, layout + 1, in);
	fill_offsets(&jvm.symbol_length, &jvm.pool_has_source_file, in);
	fill_offsets(&jvm.root_method, &jvm.scopes_is_address, in);
	fill_offsets(&jvm.pc_size, &jvm.pc_scope + 1, in);
	jvm.pc_size |= 1;
	return jvm;
}

static void walk(const struct jvm *jvm, struct span bytes, struct cursor *in)
{
	AUTO(free) struct hotspot_state *state = xcalloc(1, sizeof(*state));
	struct runtime_layout layout = {RUNTIME_HOTSPOT, 1};
	struct stack_piece piece = {0, bytes};
	struct unwind_memory memory = {&piece, 1, jvm->memory};
	struct unwind_registers registers = {.pc = cursor_u16(in), .exact = cursor_u8(in) & 1};
	enum walk_end end = WALK_GOING;

	memcpy(layout.fields, &jvm->layout, sizeof(jvm->layout));
	for (size_t i = 0; i < GENERAL_REGISTER_COUNT; i++)
		registers.general[i] = cursor_u16(in);
	for (int depth = 0; depth < 16 && end == WALK_GOING; depth++) {
		struct runtime_frame frame = {unwind_lookup_address(&registers)};

		end = hotspot_step(&layout, state, &registers, &memory, &frame);
		assert(frame.count >= 1 && frame.count <= MAX_TAGGED_WORDS);
		for (size_t i = 0; i < frame.count; i++)
			assert(WORD_IS_TAGGED(frame.words[i]));
	}
}

static void name(const struct jvm *jvm, struct cursor *in)
{
	SCOPED(methods_deinit) struct methods methods = {0};
	SCOPED(vec_deinit) scope_vec scopes = {0};
	struct nmethod nmethod = {cursor_u16(in)};

	vec_push(&scopes, (struct scope){cursor_u16(in), cursor_u8(in)});
	nmethod_scopes(jvm, nmethod, nmethod_next_recorded_pc(jvm, nmethod, cursor_u16(in)),
		       &scopes);
	vec_foreach (scope, &scopes) {
		struct named_frame frame;
		uint32_t fingerprint;

		if (method_fingerprint(jvm, scope->method, &fingerprint) &&
		    methods_name(&methods, jvm, scope->bci & 1, scope->method, fingerprint,
				 scope->bci, &frame))
			assert(frame.name.size);
	}
}

/* Each round adds a key that the last one missed, until the tables are whole. */
static void describe(const struct jvm *invented, struct cursor *in)
{
	SCOPED(vm_tables_deinit) struct vm_tables tables = {0};
	SCOPED(buffer_deinit) struct buffer thread_name = {0};
	struct table_symbols symbols;
	struct jvm jvm;

	for (size_t i = 0; i < TABLE_SYMBOL_COUNT; i++)
		symbols.vaddrs[i] = cursor_u8(in);
	vm_tables_read(&tables, invented->memory, &symbols, 0);
	for (const char *key = "Abstract_VM_Version::_vm_security_version"; key;
	     key = tables.missing) {
		struct span keys = span_of(key);

		if (interner_add(&tables.keys, span_cut(&keys, '|')) < tables.values.count)
			break;
		vec_push(&tables.values, cursor_u8(in));
		tables.missing = NULL;
		error_free(jvm_describe(&tables, invented->memory, &jvm));

		AUTO(free) struct jvm_threads *threads = jvm_threads_new(&tables, invented);
		if (threads)
			jvm_threads_name(threads, invented, 0, (struct task_name){0}, &thread_name);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span bytes = fuzz_span(data, size);
	AUTO(target_memory_free) struct target_memory *memory = target_memory_of_image(0, bytes);
	struct cursor in = cursor_over(bytes);

	cursor_skip(&in, 8); /* what null pointers lead to */

	struct jvm jvm = invent_jvm(memory, &in);
	method_line(&jvm, bytes, (uint32_t)size);
	walk(&jvm, bytes, &in);
	name(&jvm, &in);
	if (size % 16 == 0) /* it is slow */
		describe(&jvm, &in);
	return 0;
}
