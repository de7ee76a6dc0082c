#include "symbolize/runtimes/hotspot/scopes.h"

#include "bpf/shared/runtimes/hotspot_code.h"

/* Method handles are inlined beyond MaxInlineLevel, up to MaxForceInlineLevel. */
enum { DEEPEST_INLINING = 256, LONGEST_SCOPE_START = 3 * 5 };

uint64_t nmethod_root(const struct jvm *jvm, struct nmethod nmethod)
{
	struct unwind_memory memory = {.live = jvm->memory};
	struct hotspot_blob blob = {.start = nmethod.address};

	if (!hotspot_read_blob(&jvm->layout, &memory, &blob) || blob.kind != BLOB_NMETHOD ||
	    blob.compile_id != nmethod.compile_id)
		return 0;
	return jvm_pointer(jvm, nmethod.address + jvm->root_method);
}

/* Where a table starts: at an offset from the nmethod, or from the pointer in `base_field`. */
static uint64_t find_table(const struct jvm *jvm, uint64_t nmethod, uint16_t base_field,
			   uint16_t offset_field)
{
	return (base_field ? jvm_pointer(jvm, nmethod + base_field) : nmethod) +
	       jvm_number(jvm, nmethod + offset_field, 4);
}

/* The offset of the record's scope, or 0. The records, PcDescs, are in order of their pcs. */
static bool find_scope(const struct jvm *jvm, uint64_t nmethod, int64_t pc_offset, uint32_t *ret)
{
	uint64_t start = find_table(jvm, nmethod, jvm->immutable_data, jvm->pcs);
	uint64_t end = find_table(jvm, nmethod, jvm->immutable_data, jvm->pcs_end);
	uint64_t count = (end - start) / jvm->pc_size, low = 0;

	if (end < start)
		return false;
	for (uint64_t high = count; low < high;) {
		uint64_t middle = low + (high - low) / 2;
		int32_t found;

		if (!target_memory_read(jvm->memory, start + middle * jvm->pc_size + jvm->pc_offset,
					sizeof(found), &found))
			return false;
		if (found < pc_offset)
			low = middle + 1;
		else
			high = middle;
	}
	*ret = 0;
	return low == count ||
	       target_memory_read(jvm->memory, start + low * jvm->pc_size + jvm->pc_scope,
				  sizeof(*ret), ret);
}

bool nmethod_scopes(const struct jvm *jvm, struct nmethod nmethod, uint64_t pc, scope_vec *ret)
{
	struct unwind_memory memory = {.live = jvm->memory};
	struct hotspot_blob blob = {.start = nmethod.address};
	uint32_t offset;

	if (!hotspot_read_blob(&jvm->layout, &memory, &blob) || pc < blob.code || pc > blob.end ||
	    !find_scope(jvm, blob.start, (int64_t)(pc - blob.code), &offset))
		return false;

	uint64_t methods = find_table(jvm, blob.start, jvm->mutable_data, jvm->metadata);
	uint64_t scopes = jvm->scopes_is_address
				  ? jvm_pointer(jvm, blob.start + jvm->scopes)
				  : find_table(jvm, blob.start, jvm->immutable_data, jvm->scopes);
	for (size_t depth = 0; offset; depth++) {
		char bytes[LONGEST_SCOPE_START];
		struct cursor in = cursor_over((struct span){bytes, sizeof(bytes)});

		if (depth == DEEPEST_INLINING ||
		    !target_memory_read(jvm->memory, scopes + offset, sizeof(bytes), bytes))
			return false;
		offset = jvm_unsigned5(jvm, &in);

		/* Both count from 1. A bytecode index of 0 is the method's entry. */
		uint64_t index = jvm_unsigned5(jvm, &in);
		uint32_t bci = jvm_unsigned5(jvm, &in);
		if (in.failed || !index)
			return false;
		vec_push(ret, (struct scope){jvm_pointer(jvm, methods + 8 * (index - 1)),
					     bci ? bci - 1 : 0});
	}
	return true;
}
