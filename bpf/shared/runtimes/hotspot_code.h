/* Finds the blob at an address of HotSpot's code cache, and tells one Method from another. */
#pragma once

#include "bpf/shared/runtimes/hotspot_layout.h"

enum hotspot_blob_kind {
	BLOB_NMETHOD,
	BLOB_ADAPTER,	   /* moves arguments between interpreted and compiled code */
	BLOB_DEOPTIMIZER,  /* replaces a compiled frame with interpreted ones */
	BLOB_CONTINUATION, /* brings a virtual thread's older frames back from the heap */
	BLOB_SAFEPOINT,	   /* entered from a poll, with no call */
	BLOB_STUB,
};

struct hotspot_blob {
	__u64 start, end, name;
	__u64 code, frame_complete;
	__u32 kind, frame_size; /* in bytes, with the return address; 0 if it has none */
	__u32 block_length;	/* in segments */

	/* Only of an nmethod. */
	__u64 verified_entry, deopt_handler, deopt_mh_handler;
	__u32 compile_id, original_pc;

	__u8 header[512 + 8]; /* scratch, with room for any masked offset */
};

struct hotspot_method {
	__u64 bytecodes;
	__u32 fingerprint; /* of its name and its class's, since addresses are reused */
	__u32 code_size;
};

enum { FREE_SEGMENT = 0xff, MAX_SEGMENT_HOPS = 64, MAX_FRAME_WORDS = 1 << 17 };

/* The first eight bytes of a name, as a little-endian number. */
#define NAME_START(text)                                                                           \
	((__u64)(text)[0] | (__u64)(text)[1] << 8 | (__u64)(text)[2] << 16 |                       \
	 (__u64)(text)[3] << 24 | (__u64)(text)[4] << 32 | (__u64)(text)[5] << 40 |                \
	 (__u64)(text)[6] << 48 | (__u64)(text)[7] << 56)

UNWIND_INLINE __u64 blob_field(const struct hotspot_blob *blob, __u16 offset)
{
	struct __attribute__((packed, may_alias)) unaligned {
		__u64 value;
	};

	return ((const struct unaligned *)&blob->header[offset & 511])->value;
}

UNWIND_INLINE __u64 blob_place(const struct hotspot_blob *blob, const struct hotspot_place *place)
{
	__u64 value = blob_field(blob, place->offset);

	if (place->form == PLACE_ADDRESS)
		return value;
	return place->form == PLACE_FROM_BLOB ? blob->start + (__u32)value
					      : blob->code + (__u16)value;
}

UNWIND_INLINE enum hotspot_blob_kind blob_kind(struct unwind_memory *memory, __u64 name)
{
	__u64 start = step_read(memory, name, 8);

	if (start == NAME_START("nmethod") || start == NAME_START("native nmethod"))
		return BLOB_NMETHOD;
	if (start == NAME_START("I2C/C2I adapters") || start == NAME_START("MethodHandles"))
		return BLOB_ADAPTER;
	if (start == NAME_START("DeoptimizationBlob") || start == NAME_START("UncommonTrapBlob"))
		return BLOB_DEOPTIMIZER;
	if (start == NAME_START("SafepointBlob"))
		return BLOB_SAFEPOINT;
	if (start == NAME_START("StubRoutines") &&
	    step_read(memory, name + sizeof("StubRoutines"), 8) == NAME_START("(continuation"))
		return BLOB_CONTINUATION;
	return BLOB_STUB;
}

/*
 * Reads the header of the block around the blob at `start`, and the blob's first `size` bytes, into
 * `scratch->header`. Returns the block's length in segments, or 0 if it is free.
 */
UNWIND_INLINE __u32 read_block(const struct hotspot_layout *jvm, struct unwind_memory *memory,
			       __u64 start, __u32 size, struct hotspot_blob *scratch)
{
	if (!unwind_read_bytes(memory, start - jvm->block_size, (jvm->block_size + size) & 511,
			       scratch->header) ||
	    !(__u8)blob_field(scratch, jvm->block_used))
		return 0;
	return (__u32)blob_field(scratch, jvm->block_length);
}

/* Describes the blob at `blob->start`. False if that is freed or makes no sense. */
STEP_FUNCTION hotspot_read_blob(const struct hotspot_layout *jvm, struct unwind_memory *memory,
				struct hotspot_blob *blob)
{
	if (!jvm || !blob)
		return false;

	blob->block_length = read_block(jvm, memory, blob->start, 0, blob);
	if (!blob->block_length ||
	    !unwind_read_bytes(memory, blob->start, HOTSPOT_BLOB_HEADER_SIZE, blob->header))
		return false;

	__u32 frame_words = (__u32)blob_field(blob, jvm->frame_size);
	__s16 frame_complete = (__s16)blob_field(blob, jvm->frame_complete);
	blob->end = blob->start + (__u32)blob_field(blob, jvm->blob_size);
	blob->name = blob_field(blob, jvm->blob_name);
	blob->kind = blob_kind(memory, blob->name);
	blob->code = blob_place(blob, &jvm->code);
	blob->frame_complete = blob->code + (__u64)(__s64)frame_complete; /* -1 is unknown */
	blob->frame_size = frame_words < MAX_FRAME_WORDS ? frame_words * 8 : 0;
	if (blob->kind != BLOB_NMETHOD)
		return true;

	if (!unwind_read_bytes(memory, blob->start, jvm->nmethod_size & 511, blob->header))
		return false;
	blob->verified_entry = blob_place(blob, &jvm->verified_entry);
	blob->deopt_handler = blob_place(blob, &jvm->deopt_handler);
	blob->deopt_mh_handler = blob_place(blob, &jvm->deopt_mh_handler);
	blob->compile_id = (__u32)blob_field(blob, jvm->compile_id);
	blob->original_pc = (__u32)blob_field(blob, jvm->original_pc);
	return blob->end - blob->start < 1 << HOTSPOT_OFFSET_BITS;
}

/*
 * Sets `ret->start`. A heap's map has a byte for each segment: how far to go back towards the start
 * of its block.
 */
STEP_FUNCTION hotspot_find_blob(const struct hotspot_layout *jvm, struct unwind_memory *memory,
				__u64 address, struct hotspot_blob *ret)
{
	if (!jvm || !ret)
		return false;

	const struct hotspot_heap *heap = &jvm->heaps[0];
	for (int i = 1; i < HOTSPOT_MAX_HEAPS; i++)
		if (address >= jvm->heaps[i].start && address < jvm->heaps[i].end)
			heap = &jvm->heaps[i];
	if (address < heap->start || address >= heap->end)
		return false;

	__u32 shift = jvm->segment_shift & 31;
	__u64 segment = (address - heap->start) >> shift;
	for (int hops = 0;; hops++) {
		__u64 back = step_read(memory, heap->segment_map + segment, 1);

		if (hops == MAX_SEGMENT_HOPS || back == FREE_SEGMENT || back > segment)
			return false;
		if (!back)
			break;
		segment -= back;
	}
	ret->start = heap->start + (segment << shift) + jvm->block_size;
	return address >= ret->start;
}

/* False if no Method is at that address. */
STEP_FUNCTION hotspot_identify_method(const struct hotspot_layout *jvm,
				      struct unwind_memory *memory, __u64 method,
				      struct hotspot_method *ret)
{
	if (!jvm || !ret)
		return false;

	__u64 body = step_read(memory, method + jvm->const_method, 8);
	__u64 pool = step_read(memory, body + jvm->constants, 8);
	__u64 index = step_read(memory, body + jvm->name_index, 2);
	__u64 name = step_read(memory, pool + jvm->pool_size + 8 * index, 8);
	__u64 holder = step_read(memory, pool + jvm->pool_holder, 8);
	__u64 class_name = step_read(memory, holder + jvm->class_name, 8);

	/* A Symbol's address is reused too, but each gets a random hash. */
	__u64 hash = hotspot_mix(name, step_read(memory, name + jvm->symbol_hash, 2));
	hash = hotspot_mix(hotspot_mix(hash, class_name),
			   step_read(memory, class_name + jvm->symbol_hash, 2));
	ret->bytecodes = body + jvm->const_method_size;
	ret->code_size = (__u32)step_read(memory, body + jvm->code_size, 2);
	ret->fingerprint = (__u32)(hotspot_mix(hash, ret->code_size) >> 32);
	return name && class_name;
}
