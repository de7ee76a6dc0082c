/*
 * The tables in which libjvm.so describes itself (vmStructs.hpp): offsets of fields, addresses of
 * static fields, and sizes of types. They are complete only in a running process.
 */
#pragma once

#include "base/interner.h"
#include "symbolize/binary/binary.h"
#include "symbolize/target/memory.h"

enum { TABLE_SYMBOL_COUNT = 11 };

/* ELF addresses of the exported variables that lead to the tables and describe their rows. */
struct table_symbols {
	uint64_t vaddrs[TABLE_SYMBOL_COUNT];
};

/* All zeros is an empty one. */
struct vm_tables {
	struct interner keys; /* "Type::field", or "Type" for its size */
	u64_vec values;
	const char *missing; /* the first keys that vm_tables_need() did not find */
};

bool table_symbols_find(struct binary *binary, struct table_symbols *ret);

void vm_tables_read(struct vm_tables *tables, struct target_memory *memory,
		    const struct table_symbols *symbols, uint64_t load_bias);
void vm_tables_deinit(struct vm_tables *tables);

/* Fields get renamed, so each takes several keys with `|` between, and uses the first it finds. */
bool vm_tables_has(const struct vm_tables *tables, const char *keys);
uint64_t vm_tables_get(const struct vm_tables *tables, const char *keys); /* or 0 */
uint64_t vm_tables_need(struct vm_tables *tables, const char *keys);

/* The same for an offset or a size. One that does not fit counts as missing. */
uint16_t vm_tables_need_offset(struct vm_tables *tables, const char *keys);

/* The value of a boolean -XX flag, or false if this JVM has none of that name. */
bool vm_flag_is_set(const struct vm_tables *tables, struct target_memory *memory, const char *name);
