/* The functions in an ELF .symtab or .dynsym, by address. Their names stay in the file. */
#pragma once

#include "symbolize/elf/elf_file.h"

struct symtab;

/* Of `type` SHT_SYMTAB or SHT_DYNSYM. NULL if there is none. The file must outlive it. */
struct symtab *symtab_load(const struct elf_file *file, uint32_t type);

void symtab_free(struct symtab *table);

/* The raw name, less any version; empty if no function covers the address. Takes a NULL table. */
struct span symtab_lookup(const struct symtab *table, uint64_t elf_vaddr);

/* Bytes of memory. Takes NULL. */
size_t symtab_size(const struct symtab *table);

/* Scans for a defined symbol of any type, without a table. */
bool symtab_find(const struct elf_file *file, uint32_t type, const char *name, GElf_Sym *ret);

/* The name of entry `index` in the symbol table `section`, or none. */
struct span symtab_name_of_entry(const struct elf_file *file, const struct elf_section *section,
				 size_t index);
