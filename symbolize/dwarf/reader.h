/*
 * Inlined calls and source lines from DWARF.
 *
 * This is not libdw, which decompresses every section whole, never frees a unit that it has read,
 * and opens paths that it finds in the file. Here a lookup reads one unit, and memory stays small.
 */
#pragma once

#include "symbolize/dwarf/split.h"
#include "symbolize/naming.h"

struct dwarf_reader;

/*
 * `shared` is the file that .gnu_debugaltlink names, or NULL. Both must outlive the reader. Of the
 * files that `find_split` gives, one is open at a time, and none after a rest.
 */
struct dwarf_reader *dwarf_reader_new(const struct elf_file *file, const struct elf_file *shared,
				      split_finder *find_split, void *context);

void dwarf_reader_free(struct dwarf_reader *reader);

/*
 * Replaces the content of `ret` with the function at an address and those inlined into it. Names
 * are raw, and empty where only a line is known. The spans last until the next call.
 */
void dwarf_reader_lookup(struct dwarf_reader *reader, uint64_t elf_vaddr, named_frame_vec *ret);

/* NULL, or why lookups have given less than they should. */
const char *dwarf_reader_problem(const struct dwarf_reader *reader);

/* After a batch of lookups: frees all but the indexes and, unless it was small, 2 MiB of units. */
void dwarf_reader_rest(struct dwarf_reader *reader);

/* The same when the next batch comes soon: a few MiB of units and inflated blocks are kept. */
void dwarf_reader_pause(struct dwarf_reader *reader);

/* Bytes of memory. */
size_t dwarf_reader_memory(const struct dwarf_reader *reader);
