/* The table of functions, inlined calls and lines that Go 1.18 and later keep even when stripped.
 */
#pragma once

#include "symbolize/elf/elf_file.h"
#include "symbolize/naming.h"

/* Parts of the file; nothing is copied or indexed. */
struct gopclntab {
	const struct elf_file *file;
	struct span names, units, files, values, functions;
	struct span function_data; /* holds the inlined calls; empty if it was not found */
	uint64_t function_count, text_vaddr;
	uint8_t instruction_size;
	bool has_start_lines; /* since Go 1.20 */
};

/* False if the file has none. */
bool gopclntab_init(struct gopclntab *table, const struct elf_file *file);

/* Replaces the content of `ret` with the function at an address and those inlined into it. */
void gopclntab_lookup(const struct gopclntab *table, uint64_t elf_vaddr, named_frame_vec *ret);

bool gopclntab_find(const struct gopclntab *table, const char *name, uint64_t *ret_vaddr,
		    uint64_t *ret_size);
