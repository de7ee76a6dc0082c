/* The source files of one DWARF unit, and the line that each of its instructions came from. */
#pragma once

#include "base/buffer.h"
#include "symbolize/dwarf/unit.h"

struct line_row {
	uint64_t elf_vaddr;
	uint32_t file, line;
};

struct line_path {
	struct dwarf_value name;
	uint64_t folder;
};

typedef VEC(struct line_path) line_path_vec;

struct line_table {
	line_path_vec folders, files;
	VEC(struct line_row) rows;
	struct range_map sequences; /* values: the first row and the count, as an idmap_pair() */
};

/* False if the line program is damaged. What came before the damage is in the table. */
bool line_table_init(struct line_table *table, const struct dwarf_unit *unit);
void line_table_deinit(struct line_table *table);

/* NULL if no row covers the address. */
const struct line_row *line_table_find(const struct line_table *table, uint64_t elf_vaddr);

/* Puts a file's path into `path`, which is empty, and stays so if there is no such file. */
void line_table_path(const struct line_table *table, const struct dwarf_unit *unit, uint32_t file,
		     struct buffer *path);
