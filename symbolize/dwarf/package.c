/*
 * DWARF 5, section 7.3.5.3. After the header come a hash table of ids, the row number for each
 * slot, and a table of offsets with a column for each section, whose row 0 names the columns.
 */
#include "symbolize/dwarf/package.h"

#include <dwarf.h>

enum {
	HEADER_SIZE = 16,
	ID_SIZE = 8,
	CELL_SIZE = 4,
	GNU_VERSION = 2, /* goes with DWARF 4 */
	MAX_COLUMNS = 16,
	MAX_PROBES = 1024,
};

static uint64_t number_at(struct debug_section *index, uint64_t offset, unsigned size)
{
	struct cursor in = dwarf_cursor(index, offset, size);

	return dwarf_read_number(&in, size);
}

/* 0 if there is none. */
static uint64_t find_row(struct debug_section *index, uint64_t slot_count, uint64_t dwo_id)
{
	uint64_t rows_offset = HEADER_SIZE + slot_count * ID_SIZE;
	uint64_t step = dwo_id >> 32 | 1;

	for (uint64_t probe = 0; probe < slot_count && probe < MAX_PROBES; probe++) {
		uint64_t slot = (dwo_id + probe * step) & (slot_count - 1);
		uint64_t row = number_at(index, rows_offset + slot * CELL_SIZE, CELL_SIZE);

		if (!row || number_at(index, HEADER_SIZE + slot * ID_SIZE, ID_SIZE) == dwo_id)
			return row;
	}
	return 0;
}

bool package_find(struct debug_section *index, uint64_t dwo_id, struct contributions *ret)
{
	struct cursor in = dwarf_cursor(index, 0, HEADER_SIZE);
	uint32_t version = cursor_u32(&in);
	uint64_t column_count = cursor_u32(&in);
	uint64_t row_count = cursor_u32(&in);
	uint64_t slot_count = cursor_u32(&in);

	if ((version != GNU_VERSION && version != 5) || column_count > MAX_COLUMNS)
		return false;

	uint64_t row = find_row(index, slot_count, dwo_id);
	uint64_t table_offset = HEADER_SIZE + slot_count * (ID_SIZE + CELL_SIZE);
	uint64_t row_size = column_count * CELL_SIZE;
	struct cursor columns = dwarf_cursor(index, table_offset, row_size);
	struct cursor offsets = dwarf_cursor(index, table_offset + row * row_size, row_size);

	*ret = (struct contributions){0};
	for (uint64_t i = 0; i < column_count; i++) {
		uint32_t section = cursor_u32(&columns);
		uint32_t offset = cursor_u32(&offsets);

		if (section == DW_SECT_INFO)
			ret->info = offset;
		else if (section == DW_SECT_ABBREV)
			ret->abbrev = offset;
		else if (section == DW_SECT_STR_OFFSETS)
			ret->str_offsets = offset;
		else if (section == DW_SECT_RNGLISTS && version != GNU_VERSION)
			ret->rnglists = offset;
	}
	return row && row <= row_count && !offsets.failed;
}
