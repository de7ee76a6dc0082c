/* One running JVM: where it keeps things, and the readers that all parts share. */
#pragma once

#include "base/cursor.h"
#include "bpf/shared/runtimes/hotspot_layout.h"
#include "symbolize/runtimes/hotspot/tables.h"
#include "symbolize/target/stack_copy.h"

struct jvm {
	struct target_memory *memory;
	unsigned release; /* as in JDK 21 */
	struct hotspot_layout layout;

	/* Offsets of the fields that only naming needs. */
	uint16_t symbol_length, symbol_body;
	uint16_t method_flags, method_words, signature_index;
	uint16_t pool_length, source_file_index;
	bool pool_has_source_file; /* or else the class has */

	/* Likewise in an nmethod. The two pointers are 0 until its tables move out of it. */
	uint16_t root_method, immutable_data, mutable_data;
	uint16_t pcs, pcs_end, scopes, metadata;
	bool scopes_is_address;
	uint16_t pc_size, pc_offset, pc_scope;
};

/* Leaves `ret->release` 0 while the JVM is starting. */
struct error *jvm_describe(struct vm_tables *tables, struct target_memory *memory, struct jvm *ret);

static inline uint64_t jvm_number(const struct jvm *jvm, uint64_t address, size_t size)
{
	return target_memory_number(jvm->memory, address, size);
}

static inline uint64_t jvm_pointer(const struct jvm *jvm, uint64_t address)
{
	return jvm_number(jvm, address, sizeof(uint64_t));
}

/* Appends the Symbol at that index of a constant pool, or the one at that address. */
bool jvm_append_constant(const struct jvm *jvm, uint64_t pool, uint64_t index, struct buffer *out);
bool jvm_append_symbol(const struct jvm *jvm, uint64_t symbol, struct buffer *out);

/* A number in the coding of HotSpot's compressed streams (unsigned5.hpp). */
uint32_t jvm_unsigned5(const struct jvm *jvm, struct cursor *in);
