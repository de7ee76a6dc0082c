/* Appends rows to a table in order of address, sharing equal rules and joining equal rows. */
#pragma once

#include "base/interner.h"
#include "symbolize/unwind/table.h"

enum { RECENT_RULE_BITS = 9 };

struct row_writer {
	struct unwind_table *table;
	uint64_t span; /* no row starts this far from the base, or farther */
	struct interner rule_numbers;
	uint32_t recent[1 << RECENT_RULE_BITS]; /* rules' numbers, by a quick hash */
};

/* Rows hold 32-bit offsets, so a table describes no more code than this. */
#define MAX_TABLE_SPAN ((uint64_t)UINT32_MAX)

/* `table` is empty, and has its base. */
void row_writer_init(struct row_writer *writer, struct unwind_table *table);

/* Also trims the table's spare room. */
void row_writer_deinit(struct row_writer *writer);

/* `rule` holds from `elf_vaddr` on, in place of whatever was written for those addresses. Below the
 * base, it holds from there. */
void row_writer_add(struct row_writer *writer, uint64_t elf_vaddr, struct unwind_rule rule);

static inline const struct unwind_rule *row_writer_last(const struct row_writer *writer)
{
	return &writer->table->rules.items[vec_last(&writer->table->rows).rule];
}

static inline struct unwind_rule rule_of_kind(enum rule_kind kind)
{
	return (struct unwind_rule){.kind = (uint8_t)kind};
}
