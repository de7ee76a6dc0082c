#include "symbolize/runtimes/hotspot/hotspot.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "bpf/shared/runtimes/hotspot.h"
#include "symbolize/runtimes/hotspot/methods.h"
#include "symbolize/runtimes/hotspot/scopes.h"
#include "symbolize/runtimes/hotspot/threads.h"

enum { LONGEST_STUB_NAME = 128 };

struct reader {
	struct jvm jvm;
	const struct naming_options *naming;
	bool has_dense_records;	     /* by DebugNonSafepoints */
	struct jvm_threads *threads; /* or NULL */
	struct methods methods;
	struct buffer stub_name;
	struct hotspot_state state;
};

static bool is_likely_file(struct span name)
{
	return span_starts_with(name, SPAN("libjvm.so"));
}

static struct error *detect(struct binary *binary, struct buffer *ret_facts)
{
	struct table_symbols symbols;
	struct binary_symbol entry;

	if (table_symbols_find(binary, &symbols))
		buffer_add(ret_facts, SPAN_OF_OBJECT(symbols));
	else if (is_likely_file(span_basename(span_of(binary_path(binary)))) &&
		 binary_find_symbol(binary, "JNI_CreateJavaVM", &entry))
		return error_new("we cannot walk this JVM, since %s lacks HotSpot's tables",
				 binary_path(binary));
	return NULL;
}

static struct error *attach(const struct runtime_site *site, struct runtime_description *ret,
			    void **ret_reader)
{
	SCOPED(vm_tables_deinit) struct vm_tables tables = {0};
	struct jvm jvm;

	vm_tables_read(&tables, site->memory, site->facts, site->load_bias);

	struct error *err = jvm_describe(&tables, site->memory, &jvm);
	if (err || !jvm.release)
		return err;

	memcpy(ret->layout.fields, &jvm.layout, sizeof(jvm.layout));
	ret->ranges[0] = (struct runtime_range){jvm.layout.code_start, jvm.layout.code_end};
	snprintf(ret->version, sizeof(ret->version), "HotSpot %u", jvm.release);
	bool has_dense_records = vm_flag_is_set(&tables, site->memory, "DebugNonSafepoints");
	if (!has_dense_records)
		snprintf(ret->advice, sizeof(ret->advice),
			 "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints would sharpen the "
			 "line and the inlined methods of the innermost frame");

	struct reader *reader = *ret_reader = xcalloc(1, sizeof(*reader));
	reader->jvm = jvm;
	reader->has_dense_records = has_dense_records;
	reader->naming = site->naming;
	reader->threads = jvm_threads_new(&tables, &jvm);
	return NULL;
}

static enum walk_end step(void *pointer, const struct runtime_layout *layout,
			  struct unwind_registers *registers, struct unwind_memory *memory,
			  struct runtime_frame *ret)
{
	struct reader *reader = pointer;

	return hotspot_step(layout, &reader->state, registers, memory, ret);
}

static bool add_method(struct reader *reader, struct scope scope, uint32_t fingerprint,
		       enum frame_kind kind, named_frame_vec *ret)
{
	struct named_frame frame;

	if (!methods_name(&reader->methods, &reader->jvm, reader->naming->raw_names, scope.method,
			  fingerprint, scope.bci, &frame))
		return false;
	frame.kind = kind;
	vec_push(ret, frame);
	return true;
}

static bool name_interpreted(struct reader *reader, const struct runtime_frame *frame,
			     named_frame_vec *ret)
{
	struct scope scope = {WORD_PAYLOAD(frame->words[0]), (uint16_t)frame->words[1]};

	return frame->count == 2 &&
	       add_method(reader, scope, (uint32_t)(frame->words[1] >> HOTSPOT_BCI_BITS),
			  FRAME_INTERPRETED, ret);
}

static bool name_compiled(struct reader *reader, const struct runtime_frame *frame,
			  named_frame_vec *ret)
{
	SCOPED(vec_deinit) scope_vec scopes = {0};
	const struct jvm *jvm = &reader->jvm;
	uint64_t payload = WORD_PAYLOAD(frame->words[0]);
	struct nmethod nmethod = {frame->address - payload % (1 << HOTSPOT_OFFSET_BITS),
				  (uint32_t)(payload >> HOTSPOT_OFFSET_BITS)};
	uint64_t root = nmethod_root(jvm, nmethod);

	/* A record describes the instructions that end at its pc. */
	uint64_t pc = frame->count > 1 ? WORD_PAYLOAD(frame->words[1]) : frame->address + 1;
	if (WORD_TAG(frame->words[0]) == HOTSPOT_COMPILED_LEAF && frame->count == 1 &&
	    !reader->has_dense_records)
		pc = nmethod_next_recorded_pc(jvm, nmethod, frame->address);
	if (!root || (WORD_TAG(frame->words[0]) != HOTSPOT_COMPILED_EDGE &&
		      !nmethod_scopes(jvm, nmethod, pc, &scopes)))
		return false;

	bool has_position = scopes.count || WORD_TAG(frame->words[0]) == HOTSPOT_COMPILED_EDGE;
	if (!scopes.count)
		vec_push(&scopes, (struct scope){root});
	if (vec_last(&scopes).method != root)
		return false;

	size_t shown_count = reader->naming->no_inline ? 1 : scopes.count;
	for (size_t i = 0; i < shown_count; i++) {
		struct scope scope = scopes.items[scopes.count - 1 - i];
		uint32_t fingerprint;

		if (!method_fingerprint(jvm, scope.method, &fingerprint) ||
		    !add_method(reader, scope, fingerprint, i ? FRAME_INLINED : FRAME_JIT, ret))
			return false;
	}
	if (!has_position)
		vec_last(ret).line = 0;

	/* While an nmethod lasts, so do its tables and the classes of its methods. */
	target_memory_forget(jvm->memory);
	return nmethod_root(jvm, nmethod) == root;
}

static bool name_stub(struct reader *reader, uint64_t name, named_frame_vec *ret)
{
	reader->stub_name.size = 0;
	if (!target_memory_append_string(reader->jvm.memory, name, LONGEST_STUB_NAME,
					 &reader->stub_name) ||
	    !reader->stub_name.size)
		return false;
	vec_push(ret,
		 (struct named_frame){.name = buffer_span(&reader->stub_name), .kind = FRAME_JIT});
	return true;
}

static bool name(void *reader, const struct runtime_frame *frame, named_frame_vec *ret)
{
	switch (WORD_TAG(frame->words[0])) {
	case HOTSPOT_HIDDEN:
		return true;
	case HOTSPOT_STUB:
		return name_stub(reader, WORD_PAYLOAD(frame->words[0]), ret);
	case HOTSPOT_METHOD:
		return name_interpreted(reader, frame, ret);
	case HOTSPOT_COMPILED:
	case HOTSPOT_COMPILED_LEAF:
	case HOTSPOT_COMPILED_EDGE:
		return name_compiled(reader, frame, ret);
	default:
		return false;
	}
}

static bool name_thread(void *pointer, pid_t inner_tid, struct task_name kernel_name,
			struct buffer *ret)
{
	struct reader *reader = pointer;

	return reader->threads &&
	       jvm_threads_name(reader->threads, &reader->jvm, inner_tid, kernel_name, ret);
}

static size_t cache_size(const void *pointer)
{
	const struct reader *reader = pointer;

	return methods_size(&reader->methods);
}

static void forget(void *pointer)
{
	struct reader *reader = pointer;

	methods_deinit(&reader->methods);
}

static void reader_free(void *pointer)
{
	struct reader *reader = pointer;

	methods_deinit(&reader->methods);
	buffer_deinit(&reader->stub_name);
	free(reader->threads);
	free(reader);
}

const struct runtime_support hotspot_support = {
	.is_likely_file = is_likely_file,
	.detect = detect,
	.attach = attach,
	.step = step,
	.name = name,
	.name_thread = name_thread,
	.cache_size = cache_size,
	.forget = forget,
	.free = reader_free,
};
