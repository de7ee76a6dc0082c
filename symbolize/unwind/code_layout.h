/* Where a binary keeps its code and its call frame information, with or without section headers. */
#pragma once

#include "symbolize/elf/elf_file.h"
#include "symbolize/unwind/cfi/cfi_entry.h"

struct unwind_arch;

struct machine_code {
	uint64_t elf_vaddr;
	struct span bytes;
};

static inline uint64_t machine_code_end(const struct machine_code *range)
{
	return range->elf_vaddr + range->bytes.size;
}

/* The bytes are the binary's. */
struct code_layout {
	const struct unwind_arch *arch;
	VEC(struct machine_code) code; /* in order of address, without overlaps */
	uint64_t entry_vaddr;	       /* where a process starts, or 0 */
	struct cfi_section eh_frame;
};

/* A binary for another architecture has no code. */
void code_layout_init(struct code_layout *layout, const struct elf_file *file);

void code_layout_deinit(struct code_layout *layout);
