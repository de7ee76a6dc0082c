#include "symbolize/dwarf/ranges.h"

#include <dwarf.h>

enum {
	MAX_LIST_ITEMS = 1024 * 1024,
	MAX_ITEM_SIZE = 32,
	WINDOW_SIZE = 512,
};

#define DISCARDED_BASE (UINT64_C(1) << 63)

static uint64_t table_item(const struct dwarf_unit *unit, enum dwarf_section section,
			   enum dwarf_field base, uint64_t index, unsigned size)
{
	struct cursor in = dwarf_cursor(unit->file->sections[section],
					unit->root.fields[base].number + index * size, size);

	return dwarf_read_number(&in, size);
}

static uint64_t indexed_address(const struct dwarf_unit *unit, uint64_t index)
{
	return table_item(unit, DEBUG_ADDR, FIELD_ADDR_BASE, index, unit->encoding.address_size);
}

static bool is_indexed_address(uint32_t form)
{
	return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static uint64_t address_of(const struct dwarf_unit *unit, struct dwarf_value value)
{
	return is_indexed_address(value.form) ? indexed_address(unit, value.number) : value.number;
}

static void add(range_vec *ranges, uint64_t start, uint64_t end)
{
	if (dwarf_is_live_range(start, end))
		vec_push(ranges, (struct range){start, end});
}

/* Before DWARF 5: pairs of addresses. False at the end of the list. */
static bool read_pair(const struct dwarf_unit *unit, struct cursor *in, uint64_t *base,
		      range_vec *ranges)
{
	unsigned size = unit->encoding.address_size;
	uint64_t start = dwarf_read_number(in, size);
	uint64_t end = dwarf_read_number(in, size);

	if (start == (size == sizeof(uint64_t) ? UINT64_MAX : UINT32_MAX))
		*base = end;
	else
		add(ranges, *base + start, *base + end);
	return start || end;
}

/* DWARF 5, section 2.17.3. False at the end of the list. */
static bool read_item(const struct dwarf_unit *unit, struct cursor *in, uint64_t *base,
		      range_vec *ranges)
{
	unsigned size = unit->encoding.address_size;
	uint8_t kind = cursor_u8(in);
	bool is_indexed = kind <= DW_RLE_startx_length;

	if (kind == DW_RLE_end_of_list || kind > DW_RLE_start_length)
		return false;

	uint64_t start = kind == DW_RLE_offset_pair ? *base + cursor_uleb(in)
			 : is_indexed		    ? indexed_address(unit, cursor_uleb(in))
						    : dwarf_read_number(in, size);

	switch (kind) {
	case DW_RLE_base_address:
	case DW_RLE_base_addressx:
		*base = dwarf_is_live_range(start, start + 1) ? start : DISCARDED_BASE;
		break;
	case DW_RLE_offset_pair:
		add(ranges, start, *base + cursor_uleb(in));
		break;
	case DW_RLE_startx_endx:
		add(ranges, start, indexed_address(unit, cursor_uleb(in)));
		break;
	case DW_RLE_start_end:
		add(ranges, start, dwarf_read_number(in, size));
		break;
	default:
		add(ranges, start, start + cursor_uleb(in));
	}
	return true;
}

static size_t read_list(const struct dwarf_unit *unit, struct dwarf_value list, range_vec *ranges)
{
	bool is_old = unit->encoding.version < 5;
	struct debug_section *section =
		unit->file->sections[is_old ? DEBUG_RANGES : DEBUG_RNGLISTS];
	uint64_t base = address_of(unit, unit->root.fields[FIELD_LOW_PC]);
	struct cursor in = {.origin = unit->ranges_base + list.number};
	size_t count = 0;

	if (list.form == DW_FORM_rnglistx)
		in.origin = unit->root.fields[FIELD_RNGLISTS_BASE].number +
			    table_item(unit, DEBUG_RNGLISTS, FIELD_RNGLISTS_BASE, list.number,
				       unit->encoding.offset_size);
	do {
		if (cursor_left(&in) < MAX_ITEM_SIZE)
			in = dwarf_cursor(section, in.origin + in.at, WINDOW_SIZE);
	} while (++count < MAX_LIST_ITEMS &&
		 (is_old ? read_pair : read_item)(unit, &in, &base, ranges));
	return count;
}

size_t dwarf_entry_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
			  range_vec *ret)
{
	struct dwarf_value high = entry->fields[FIELD_HIGH_PC];
	uint64_t start = address_of(unit, entry->fields[FIELD_LOW_PC]);

	ret->count = 0;
	if (entry->fields[FIELD_RANGES].form)
		return read_list(unit, entry->fields[FIELD_RANGES], ret);
	if (high.form == DW_FORM_addr || is_indexed_address(high.form))
		add(ret, start, address_of(unit, high));
	else
		add(ret, start, start + high.number);
	return 1;
}
