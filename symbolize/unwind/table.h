/* A binary's .eh_frame and .debug_frame, compiled into the rows and rules that a walk looks up. */
#pragma once

#include "bpf/shared/unwind_rule.h"
#include "symbolize/binary/binary.h"

struct unwind_table {
	uint64_t base_vaddr; /* rows count from this ELF address */

	/*
	 * Sorted. The first starts at 0, and each holds until the next. Code of which nothing is
	 * known has rule 0, and so has the last row.
	 */
	VEC(struct unwind_row) rows;
	VEC(struct unwind_rule) rules; /* distinct; the first is all zeros */

	const char *source;   /* what most rules came from, such as ".eh_frame" */
	size_t damaged_count; /* entries that could not be read: their code is RULE_UNUSABLE */
};

/* Never fails: damage becomes RULE_UNUSABLE rows. */
struct unwind_table *unwind_table_build(struct binary *binary);

void unwind_table_free(struct unwind_table *table);
DEFINE_AUTO(struct unwind_table, unwind_table_free)

const struct unwind_rule *unwind_table_lookup(const struct unwind_table *table, uint64_t elf_vaddr);

/* The bytes of memory that it takes. */
size_t unwind_table_size(const struct unwind_table *table);
