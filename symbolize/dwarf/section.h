/* A debug section, of which only the parts that are read take memory, compressed or not. */
#pragma once

#include "symbolize/elf/elf_file.h"

struct debug_section;

/* NULL if the file has none. The functions below take NULL for an empty section. */
struct debug_section *debug_section_open(const struct elf_file *file, const char *name);

/* The same for one of several that have the same name. */
struct debug_section *debug_section_new(const struct elf_file *file,
					const struct elf_section *found);

void debug_section_free(struct debug_section *section);

/* Without opening it. `name` is the like of ".debug_info". */
bool debug_section_exists(const struct elf_file *file, const char *name);

/* When decompressed. */
uint64_t debug_section_size(const struct debug_section *section);

/* Up to `size` bytes; what cannot be decompressed reads as zeros. Valid until the next trim. */
struct span debug_section_read(struct debug_section *section, uint64_t offset, uint64_t size);

/* Empty unless a string of a sane length starts there. */
struct span debug_section_string(struct debug_section *section, uint64_t offset);

/* Forgets what was decompressed, if that is much and forgetting has not proved costly. */
void debug_section_trim(struct debug_section *section);

/* Forgets it in any case. */
void debug_section_release(struct debug_section *section);

/* Bytes of memory. */
size_t debug_section_memory(const struct debug_section *section);
