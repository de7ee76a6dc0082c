/* The functions of one DWARF unit and the calls inlined into them, by address. */
#pragma once

#include "symbolize/dwarf/unit.h"

struct scope {
	uint32_t entry;	 /* its offset from the start of the unit */
	uint32_t caller; /* the number, from 1, of the scope that it is inlined into; or 0 */
	uint32_t call_file, call_line;
};

struct scope_table {
	VEC(struct scope) scopes; /* a caller comes before what is inlined into it */
	struct range_map innermost;
};

/* False if the unit is damaged. What came before the damage is in the table. */
bool scope_table_init(struct scope_table *table, const struct dwarf_unit *unit);
void scope_table_deinit(struct scope_table *table);

/* The innermost scope at an address, or NULL. */
const struct scope *scope_table_find(const struct scope_table *table, uint64_t elf_vaddr);

static inline const struct scope *scope_caller(const struct scope_table *table,
					       const struct scope *scope)
{
	return scope->caller ? &table->scopes.items[scope->caller - 1] : NULL;
}
