/*
 * Pointers from a 64-bit file's data to its own addresses. In position-independent files, some
 * linkers store them, and others, such as lld, leave zeros and give the value only in a relocation.
 * Section headers are not needed.
 */
#pragma once

#include "symbolize/elf/elf_file.h"

/* The ELF address that the pointer at `elf_vaddr` holds, or 0. */
uint64_t pointers_read(const struct elf_file *file, uint64_t elf_vaddr);

/* Finds where writable data has a pointer to `first` and then one to `second`. */
bool pointers_find_pair(const struct elf_file *file, uint64_t first, uint64_t second,
			uint64_t *ret_vaddr);
