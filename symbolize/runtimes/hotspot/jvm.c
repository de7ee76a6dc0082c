#include "symbolize/runtimes/hotspot/jvm.h"

#include <sys/param.h>

#include "symbolize/runtimes/hotspot/interpreter.h"

/* The layout of an interpreted frame is in no table, so a newer release cannot be trusted. */
enum { OLDEST_RELEASE = 8, NEWEST_RELEASE = 25, HOTSPOT_VERSION_OF_JDK_8 = 25 };

enum { FIRST_RELEASE_WITHOUT_ZERO_BYTES = 20 };

static unsigned read_release(struct vm_tables *tables, const struct jvm *jvm)
{
	uint64_t major = jvm_number(
		jvm, vm_tables_need(tables, "Abstract_VM_Version::_vm_major_version"), 4);

	if (vm_tables_has(tables, "Abstract_VM_Version::_vm_security_version"))
		return (unsigned)major;
	return major == HOTSPOT_VERSION_OF_JDK_8 ? 8 : 7;
}

static bool describe_heaps(struct vm_tables *tables, struct jvm *jvm)
{
	struct hotspot_layout *layout = &jvm->layout;
	uint64_t pointers = vm_tables_need(tables, "CodeCache::_heaps|CodeCache::_heap");
	uint64_t count = 1;

	if (vm_tables_has(tables, "CodeCache::_heaps")) {
		uint64_t array = jvm_pointer(jvm, pointers);
		const char *length = "GrowableArrayBase::_len|GenericGrowableArray::_len";

		count = jvm_number(jvm, array + vm_tables_need(tables, length), 4);
		pointers = jvm_pointer(jvm,
				       array + vm_tables_need(tables, "GrowableArray<int>::_data"));
	}
	if (count > HOTSPOT_MAX_HEAPS)
		return false;

	uint64_t low = vm_tables_need(tables, "VirtualSpace::_low_boundary");
	uint64_t high = vm_tables_need(tables, "VirtualSpace::_high_boundary");
	layout->code_start = UINT64_MAX;
	for (size_t i = 0; i < count; i++) {
		uint64_t heap = jvm_pointer(jvm, pointers + 8 * i);
		uint64_t space = heap + vm_tables_need(tables, "CodeHeap::_memory");
		uint64_t map = heap + vm_tables_need(tables, "CodeHeap::_segmap");

		layout->heaps[i] = (struct hotspot_heap){jvm_pointer(jvm, space + low),
							 jvm_pointer(jvm, space + high),
							 jvm_pointer(jvm, map + low)};
		layout->segment_shift = (uint16_t)jvm_number(
			jvm, heap + vm_tables_need(tables, "CodeHeap::_log2_segment_size"), 2);
		layout->code_start = MIN(layout->code_start, layout->heaps[i].start);
		layout->code_end = MAX(layout->code_end, layout->heaps[i].end);
	}
	layout->block_size = vm_tables_need_offset(tables, "HeapBlock");
	layout->block_length = vm_tables_need_offset(tables, "HeapBlock::Header::_length");
	layout->block_used = vm_tables_need_offset(tables, "HeapBlock::Header::_used");
	return layout->code_start && layout->code_start < layout->code_end &&
	       layout->code_end - layout->code_start <= UINT32_MAX;
}

static struct hotspot_place find_place(struct vm_tables *tables, const char *address_keys,
				       const char *offset_keys, enum hotspot_place_form offset_form)
{
	bool is_address = vm_tables_has(tables, address_keys);

	return (struct hotspot_place){
		vm_tables_need_offset(tables, is_address ? address_keys : offset_keys),
		(uint16_t)(is_address ? PLACE_ADDRESS : offset_form)};
}

static bool describe_blobs(struct vm_tables *tables, struct hotspot_layout *layout)
{
	layout->blob_name = vm_tables_need_offset(tables, "CodeBlob::_name");
	layout->blob_size = vm_tables_need_offset(tables, "CodeBlob::_size");
	layout->frame_size = vm_tables_need_offset(tables, "CodeBlob::_frame_size");
	layout->frame_complete = vm_tables_need_offset(tables, "CodeBlob::_frame_complete_offset");
	layout->code = find_place(tables, "CodeBlob::_code_begin", "CodeBlob::_code_offset",
				  PLACE_FROM_BLOB);
	layout->nmethod_size = vm_tables_need_offset(tables, "nmethod");
	layout->compile_id = vm_tables_need_offset(tables, "nmethod::_compile_id");
	layout->original_pc = vm_tables_need_offset(tables, "nmethod::_orig_pc_offset");
	layout->verified_entry = find_place(tables, "nmethod::_verified_entry_point",
					    "nmethod::_verified_entry_offset", PLACE_FROM_CODE_U16);
	layout->deopt_handler = find_place(
		tables, "CompiledMethod::_deopt_handler_begin",
		"nmethod::_deopt_handler_offset|nmethod::_deoptimize_offset", PLACE_FROM_BLOB);
	layout->deopt_mh_handler =
		find_place(tables, "CompiledMethod::_deopt_mh_handler_begin",
			   "nmethod::_deopt_mh_handler_offset|nmethod::_deoptimize_mh_offset",
			   PLACE_FROM_BLOB);
	return vm_tables_need(tables, "CodeBlob") <= HOTSPOT_BLOB_HEADER_SIZE &&
	       layout->nmethod_size < HOTSPOT_NMETHOD_HEADER_SIZE;
}

static void describe_scopes(struct vm_tables *tables, struct jvm *jvm)
{
	jvm->root_method =
		vm_tables_need_offset(tables, "nmethod::_method|CompiledMethod::_method");
	jvm->pcs = vm_tables_need_offset(tables, "nmethod::_scopes_pcs_offset");
	jvm->scopes_is_address = vm_tables_has(tables, "CompiledMethod::_scopes_data_begin");
	jvm->scopes = vm_tables_need_offset(
		tables, "CompiledMethod::_scopes_data_begin|nmethod::_scopes_data_offset");
	if (vm_tables_has(tables, "nmethod::_immutable_data")) {
		jvm->immutable_data = vm_tables_need_offset(tables, "nmethod::_immutable_data");
		jvm->mutable_data = vm_tables_need_offset(tables, "CodeBlob::_mutable_data");
		jvm->metadata = vm_tables_need_offset(tables, "CodeBlob::_relocation_size");
		jvm->pcs_end = jvm->scopes;
	} else {
		jvm->metadata = vm_tables_need_offset(tables, "nmethod::_metadata_offset");
		jvm->pcs_end = vm_tables_need_offset(tables, "nmethod::_dependencies_offset");
	}
	jvm->pc_size = vm_tables_need_offset(tables, "PcDesc");
	jvm->pc_offset = vm_tables_need_offset(tables, "PcDesc::_pc_offset");
	jvm->pc_scope = vm_tables_need_offset(tables, "PcDesc::_scope_decode_offset");
}

static void describe_methods(struct vm_tables *tables, struct jvm *jvm)
{
	struct hotspot_layout *layout = &jvm->layout;

	layout->const_method = vm_tables_need_offset(tables, "Method::_constMethod");
	layout->const_method_size = vm_tables_need_offset(tables, "ConstMethod");
	layout->constants = vm_tables_need_offset(tables, "ConstMethod::_constants");
	layout->code_size = vm_tables_need_offset(tables, "ConstMethod::_code_size");
	layout->name_index = vm_tables_need_offset(tables, "ConstMethod::_name_index");
	layout->pool_size = vm_tables_need_offset(tables, "ConstantPool");
	layout->pool_holder = vm_tables_need_offset(tables, "ConstantPool::_pool_holder");
	layout->class_name = vm_tables_need_offset(tables, "Klass::_name");
	layout->symbol_hash =
		vm_tables_need_offset(tables, "Symbol::_identity_hash|Symbol::_hash_and_refcount");
	if (vm_tables_has(tables, "Symbol::_hash_and_refcount"))
		layout->symbol_hash += 2; /* the upper half */
	layout->collection_count =
		jvm_pointer(jvm, vm_tables_need(tables, "Universe::_collectedHeap")) +
		vm_tables_need(tables, "CollectedHeap::_total_collections");

	jvm->symbol_length = vm_tables_need_offset(tables, "Symbol::_length");
	jvm->symbol_body = vm_tables_need_offset(tables, "Symbol::_body");
	jvm->method_flags =
		vm_tables_need_offset(tables, "ConstMethod::_flags|ConstMethod::_flags._flags");
	jvm->method_words = vm_tables_need_offset(tables, "ConstMethod::_constMethod_size");
	jvm->signature_index = vm_tables_need_offset(tables, "ConstMethod::_signature_index");
	jvm->pool_length = vm_tables_need_offset(tables, "ConstantPool::_length");
	jvm->pool_has_source_file = vm_tables_has(tables, "ConstantPool::_source_file_name_index");
	jvm->source_file_index = vm_tables_need_offset(
		tables,
		"ConstantPool::_source_file_name_index|InstanceKlass::_source_file_name_index");
}

struct error *jvm_describe(struct vm_tables *tables, struct target_memory *memory, struct jvm *ret)
{
	struct jvm jvm = {memory};

	*ret = jvm;
	if (!jvm_number(&jvm, vm_tables_get(tables, "Threads::_number_of_threads"), 4))
		return NULL;
	jvm.release = read_release(tables, &jvm);
	if (jvm.release < OLDEST_RELEASE || jvm.release > NEWEST_RELEASE)
		return error_new("it runs HotSpot %u, and we can walk only %d to %d", jvm.release,
				 OLDEST_RELEASE, NEWEST_RELEASE);

	bool is_sound = describe_heaps(tables, &jvm);
	is_sound &= describe_blobs(tables, &jvm.layout);
	describe_scopes(tables, &jvm);
	describe_methods(tables, &jvm);

	enum interpreter_state interpreter = hotspot_describe_interpreter(tables, &jvm);
	if (tables->missing) {
		struct span keys = span_of(tables->missing);
		struct span first = span_cut(&keys, '|');

		return error_new("we cannot walk this HotSpot %u, whose tables lack %.*s",
				 jvm.release, SPAN_ARG(first));
	}
	if (!is_sound || !jvm.pc_size || interpreter == INTERPRETER_IS_UNKNOWN)
		return error_new(
			"we cannot walk this HotSpot %u, whose %s is new to us", jvm.release,
			interpreter == INTERPRETER_IS_UNKNOWN ? "interpreter" : "code cache");
	if (interpreter == INTERPRETER_IS_READY)
		*ret = jvm;
	return NULL;
}

bool jvm_append_symbol(const struct jvm *jvm, uint64_t symbol, struct buffer *out)
{
	uint64_t length = jvm_number(jvm, symbol + jvm->symbol_length, 2);

	return length && target_memory_append(jvm->memory, symbol + jvm->symbol_body, length, out);
}

bool jvm_append_constant(const struct jvm *jvm, uint64_t pool, uint64_t index, struct buffer *out)
{
	return index &&
	       jvm_append_symbol(jvm, jvm_pointer(jvm, pool + jvm->layout.pool_size + 8 * index),
				 out);
}

uint32_t jvm_unsigned5(const struct jvm *jvm, struct cursor *in)
{
	enum { LONGEST = 5, FIRST_HIGH_BYTE = 192, BITS_PER_BYTE = 6 };
	uint32_t excluded = jvm->release >= FIRST_RELEASE_WITHOUT_ZERO_BYTES;
	uint32_t sum = 0;

	for (int i = 0; i < LONGEST; i++) {
		uint32_t byte = cursor_u8(in);

		if (byte < excluded)
			cursor_fail(in);
		if (in->failed)
			return 0;
		sum += (byte - excluded) << (BITS_PER_BYTE * i);
		if (byte < FIRST_HIGH_BYTE)
			break;
	}
	return sum;
}
