/* A binary's .eh_frame and .debug_frame, compiled into the rows and rules that a walk looks up. */
#pragma once

#include "bpf/shared/unwind_rule.h"
#include "symbolize/binary/binary.h"

struct unwind_table {
	uint64_t base_vaddr; /* rows count from this ELF address */

	/*
	 * Sorted. The first starts at 0, and each holds until the next. Code of which nothing is
	 * known has rule 0, and in a whole table so has the last row.
	 */
	VEC(struct unwind_row) rows;
	VEC(struct unwind_rule) rules; /* distinct; the first is all zeros */

	const char *source;   /* what most rules came from, such as ".eh_frame" */
	size_t damaged_count; /* entries that could not be read: their code is RULE_UNUSABLE */
	bool switches_stacks; /* its code may run on a stack other than the thread's */
	bool depends_on_debug_file; /* which may come or go while the binary stays */
};

/* Never fails: damage becomes RULE_UNUSABLE rows. */
struct unwind_table *unwind_table_build(struct binary *binary);

/* The same for the TABLE_PART_SIZE bytes around an address. It has no `source`. */
struct unwind_table *unwind_table_build_part(struct binary *binary, uint64_t elf_vaddr);

void unwind_table_free(struct unwind_table *table);
DEFINE_AUTO(struct unwind_table, unwind_table_free)

const struct unwind_rule *unwind_table_lookup(const struct unwind_table *table, uint64_t elf_vaddr);

/* The bytes of memory that it takes. */
size_t unwind_table_size(const struct unwind_table *table);
