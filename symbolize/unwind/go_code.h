/*
 * Rules for Go functions. Frame pointers alone would skip the caller of every function that has no
 * frame, or none yet. Go's own table of frame sizes, pcsp, is exact and survives stripping.
 */
#pragma once

#include "symbolize/elf/gopclntab.h"
#include "symbolize/unwind/arch.h"

struct go_function {
	uint64_t elf_vaddr, size;
	struct span name;
	struct span pcsp; /* starts with the function's table */
};

/* False if it is damaged, or has no table, as C that Go's linker took in. */
bool go_function_read(const struct gopclntab *table, size_t index, struct go_function *ret);

/* `code` is the function's. If its table is damaged, the rule is RULE_UNUSABLE. */
bool go_function_describe(const struct unwind_arch *arch, const struct go_function *function,
			  const struct machine_code *code, struct row_writer *writer);
