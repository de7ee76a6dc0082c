/*
 * A .dwo file or .dwp package. With split DWARF the binary keeps only a skeleton of each unit,
 * with its addresses and lines; the functions are in a split unit that has the same dwo id.
 */
#pragma once

#include "symbolize/dwarf/unit.h"

/* What a skeleton says of its split unit. */
struct dwo_link {
	uint64_t id;
	const char *comp_dir, *name;
};

/* Returns a file that has the unit. Or NULL, with the path of any that was refused, to be freed. */
typedef struct elf_file *split_finder(void *context, struct dwo_link link, char **ret_refused);

struct split_file;

bool split_file_has_unit(const struct elf_file *elf, uint64_t dwo_id);

/* Takes `elf` over. The functions below take NULL for a file with no units. */
struct split_file *split_file_new(struct elf_file *elf);

void split_file_free(struct split_file *file);

/* NULL if the file lacks it. Valid until the next call. The skeleton's file must outlive it. */
const struct dwarf_unit *split_file_unit(struct split_file *file,
					 const struct dwarf_unit *skeleton);

/* See debug_section_trim(). */
void split_file_trim(struct split_file *file);

/* Bytes of memory. */
size_t split_file_memory(const struct split_file *file);
