#include "symbolize/runtimes/hotspot/scopes.h"

#include "bpf/shared/runtimes/hotspot_code.h"
#include "bpf/shared/runtimes/hotspot_frame.h"

/* Method handles are inlined beyond MaxInlineLevel, up to MaxForceInlineLevel. */
enum { DEEPEST_INLINING = 256, LONGEST_SCOPE_START = 3 * 5 };
enum { LONGEST_LOOP_END = 64 /* instructions */ };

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

/* A PcDesc. */
struct record {
	uint64_t pc;
	uint32_t scope; /* an offset in the nmethod's scopes, or 0 */
};

/* The first at or after `pc`. Past the last it has the blob's end, and no scope. */
static bool find_record(const struct jvm *jvm, const struct hotspot_blob *blob, uint64_t pc,
			struct record *ret)
{
	uint64_t start = find_table(jvm, blob->start, jvm->immutable_data, jvm->pcs);
	uint64_t end = find_table(jvm, blob->start, jvm->immutable_data, jvm->pcs_end);

	*ret = (struct record){blob->end};
	if (end < start || pc < blob->code || pc > blob->end)
		return false;
	for (uint64_t low = 0, high = (end - start) / jvm->pc_size; low < high;) {
		uint64_t middle = low + (high - low) / 2, at = start + middle * jvm->pc_size;
		int32_t offset;

		if (!target_memory_read(jvm->memory, at + jvm->pc_offset, sizeof(offset), &offset))
			return false;
		if (offset < (int64_t)(pc - blob->code)) {
			low = middle + 1;
		} else {
			high = middle;
			*ret = (struct record){blob->code + (uint32_t)offset,
					       (uint32_t)jvm_number(jvm, at + jvm->pc_scope, 4)};
		}
	}
	return true;
}

uint64_t nmethod_next_recorded_pc(const struct jvm *jvm, struct nmethod nmethod, uint64_t address)
{
	struct unwind_memory memory = {.live = jvm->memory};
	struct hotspot_blob blob = {.start = nmethod.address};
	struct hotspot_flow flow = {address};
	struct record next, in_loop;

	if (!hotspot_read_blob(&jvm->layout, &memory, &blob) ||
	    !find_record(jvm, &blob, address + 1, &next))
		return address + 1;

	for (int i = 0; i < LONGEST_LOOP_END && flow.next && flow.next < next.pc &&
			hotspot_read_flow(&memory, flow.next, &flow);
	     i++)
		if (flow.target && flow.target <= address &&
		    find_record(jvm, &blob, flow.target, &in_loop) && in_loop.pc <= address)
			return in_loop.pc;
	return address + 1;
}

bool nmethod_scopes(const struct jvm *jvm, struct nmethod nmethod, uint64_t pc, scope_vec *ret)
{
	struct unwind_memory memory = {.live = jvm->memory};
	struct hotspot_blob blob = {.start = nmethod.address};
	struct record record;

	if (!hotspot_read_blob(&jvm->layout, &memory, &blob) ||
	    !find_record(jvm, &blob, pc, &record))
		return false;

	uint64_t methods = find_table(jvm, blob.start, jvm->mutable_data, jvm->metadata);
	uint64_t scopes = jvm->scopes_is_address
				  ? jvm_pointer(jvm, blob.start + jvm->scopes)
				  : find_table(jvm, blob.start, jvm->immutable_data, jvm->scopes);
	for (uint32_t depth = 0, offset = record.scope; offset; depth++) {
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
