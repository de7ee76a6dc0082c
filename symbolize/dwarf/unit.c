/* Section numbers are those of the DWARF 5 standard. */
#include "symbolize/dwarf/unit.h"

#include <dwarf.h>

#include "base/bisect.h"

enum {
	MAX_EXTENT = 128 * 1024 * 1024,
	MAX_HEADER_SIZE = 32,
	MAX_ENTRY_SIZE = 16 * 1024,
	MAX_ABBREVIATIONS_SIZE = 1024 * 1024,
	MAX_ATTRIBUTES = 64, /* of one entry */
	VARIABLE_SIZE = -1,
};

struct cursor dwarf_cursor(struct debug_section *section, uint64_t offset, uint64_t size)
{
	struct cursor in = cursor_over(debug_section_read(section, offset, size));

	in.origin = offset;
	return in;
}

uint64_t dwarf_read_number(struct cursor *in, unsigned size)
{
	struct span bytes = cursor_bytes(in, size);
	uint64_t value = 0;

	memcpy(&value, bytes.data, bytes.size < sizeof(value) ? bytes.size : sizeof(value));
	return value;
}

bool dwarf_read_extent(struct debug_section *section, uint64_t offset, uint8_t *ret_offset_size,
		       uint64_t *ret_start, uint64_t *ret_end)
{
	struct cursor in = dwarf_cursor(section, offset, sizeof(uint32_t) + sizeof(uint64_t));
	uint64_t length = cursor_u32(&in);

	*ret_offset_size = length == DWARF3_LENGTH_64_BIT ? 8 : 4;
	if (length == DWARF3_LENGTH_64_BIT)
		length = cursor_u64(&in);
	*ret_start = offset + in.at;
	*ret_end = *ret_start + length;
	return !in.failed && length && length <= MAX_EXTENT &&
	       *ret_end <= debug_section_size(section);
}

/* 7.5.6 */
static int size_of_form(struct dwarf_encoding encoding, uint64_t form)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sup8:
	case DW_FORM_ref_sig8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_addr:
		return encoding.address_size;
	case DW_FORM_ref_addr:
		return encoding.version < 3 ? encoding.address_size : encoding.offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return encoding.offset_size;
	default:
		return VARIABLE_SIZE;
	}
}

static uint64_t read_variable_value(struct cursor *in, uint64_t form)
{
	uint64_t offset = in->origin + in->at;

	switch (form) {
	case DW_FORM_sdata:
		return (uint64_t)cursor_sleb(in);
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		return cursor_uleb(in);
	case DW_FORM_string:
		cursor_string(in);
		break;
	case DW_FORM_block1:
		cursor_skip(in, cursor_u8(in));
		break;
	case DW_FORM_block2:
		cursor_skip(in, cursor_u16(in));
		break;
	case DW_FORM_block4:
		cursor_skip(in, cursor_u32(in));
		break;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		cursor_skip(in, cursor_uleb(in));
		break;
	default:
		cursor_fail(in);
	}
	return offset;
}

struct dwarf_value dwarf_read_value(struct cursor *in, struct dwarf_encoding encoding,
				    uint64_t form)
{
	if (form == DW_FORM_indirect)
		form = cursor_uleb(in);

	int size = size_of_form(encoding, form);

	return (struct dwarf_value){(uint32_t)form,
				    size == VARIABLE_SIZE ? read_variable_value(in, form)
							  : dwarf_read_number(in, (unsigned)size)};
}

static enum dwarf_field field_of(uint64_t attribute)
{
	switch (attribute) {
	case DW_AT_name:
		return FIELD_NAME;
	case DW_AT_linkage_name:
	case DW_AT_MIPS_linkage_name:
		return FIELD_LINKAGE_NAME;
	case DW_AT_abstract_origin:
	case DW_AT_specification:
		return FIELD_ORIGIN;
	case DW_AT_decl_line:
		return FIELD_DECL_LINE;
	case DW_AT_low_pc:
		return FIELD_LOW_PC;
	case DW_AT_high_pc:
		return FIELD_HIGH_PC;
	case DW_AT_ranges:
		return FIELD_RANGES;
	case DW_AT_call_file:
		return FIELD_CALL_FILE;
	case DW_AT_call_line:
		return FIELD_CALL_LINE;
	case DW_AT_stmt_list:
		return FIELD_STMT_LIST;
	case DW_AT_comp_dir:
		return FIELD_COMP_DIR;
	case DW_AT_str_offsets_base:
		return FIELD_STR_OFFSETS_BASE;
	case DW_AT_addr_base:
	case DW_AT_GNU_addr_base:
		return FIELD_ADDR_BASE;
	case DW_AT_rnglists_base:
		return FIELD_RNGLISTS_BASE;
	case DW_AT_dwo_name:
	case DW_AT_GNU_dwo_name:
		return FIELD_DWO_NAME;
	case DW_AT_GNU_dwo_id:
		return FIELD_DWO_ID;
	case DW_AT_GNU_ranges_base:
		return FIELD_SPLIT_RANGES_BASE;
	default:
		return FIELD_IGNORED;
	}
}

/* 7.5.3 */
static void read_abbreviation(struct dwarf_unit *unit, struct cursor *in, uint64_t code)
{
	struct dwarf_abbreviation layout = {code, (uint32_t)cursor_uleb(in)};

	layout.has_children = cursor_u8(in);
	layout.first_attribute = (uint32_t)unit->attributes.count;
	for (;;) {
		uint64_t name = cursor_uleb(in);
		struct dwarf_attribute attribute = {(uint16_t)cursor_uleb(in),
						    (uint8_t)field_of(name)};
		int size = size_of_form(unit->encoding, attribute.form);

		if (!name && !attribute.form)
			break;
		if (attribute.form == DW_FORM_implicit_const)
			attribute.implicit_value = cursor_sleb(in);
		if (++layout.attribute_count > MAX_ATTRIBUTES)
			cursor_fail(in);
		layout.has_code |= name == DW_AT_high_pc || name == DW_AT_ranges;
		layout.fixed_size = size == VARIABLE_SIZE || layout.fixed_size == VARIABLE_SIZE
					    ? VARIABLE_SIZE
					    : layout.fixed_size + size;
		vec_push(&unit->attributes, attribute);
	}
	vec_push(&unit->abbreviations, layout);
}

static int compare_abbreviations(const void *left, const void *right)
{
	const struct dwarf_abbreviation *a = left;
	const struct dwarf_abbreviation *b = right;

	return COMPARE(a->code, b->code);
}

/* The table's length is not stored, so it is tried in ever larger windows. */
static bool read_abbreviations(struct dwarf_unit *unit, uint64_t offset)
{
	for (size_t size = MAX_ABBREVIATIONS_SIZE / 64; size <= MAX_ABBREVIATIONS_SIZE; size *= 8) {
		struct cursor in = dwarf_cursor(unit->file->sections[DEBUG_ABBREV], offset, size);
		bool is_sorted = true;

		unit->abbreviations.count = unit->attributes.count = 0;
		for (uint64_t code; (code = cursor_uleb(&in));) {
			read_abbreviation(unit, &in, code);
			is_sorted &= code == unit->abbreviations.count;
		}
		if (!is_sorted)
			vec_sort(&unit->abbreviations, compare_abbreviations);
		if (!in.failed)
			return true;
	}
	return false;
}

/* 7.5.1 */
bool dwarf_unit_init(struct dwarf_unit *unit, struct dwarf_file *file, uint64_t offset,
		     uint64_t abbreviations_base)
{
	struct dwarf_encoding *encoding = &unit->encoding;
	uint8_t type = DW_UT_compile;
	uint64_t start;

	*unit = (struct dwarf_unit){file, offset};
	if (!dwarf_read_extent(file->sections[DEBUG_INFO], offset, &encoding->offset_size, &start,
			       &unit->end_offset))
		return false;

	struct cursor in = dwarf_cursor(file->sections[DEBUG_INFO], start, MAX_HEADER_SIZE);

	encoding->version = cursor_u16(&in);
	if (encoding->version >= 5) {
		type = cursor_u8(&in);
		encoding->address_size = cursor_u8(&in);
	}

	uint64_t abbreviations_offset = dwarf_read_number(&in, encoding->offset_size);

	if (encoding->version < 5)
		encoding->address_size = cursor_u8(&in);

	bool has_id = type == DW_UT_skeleton || type == DW_UT_split_compile;

	if (has_id)
		unit->dwo_id = cursor_u64(&in);
	unit->entries_offset = start + in.at;

	bool is_valid = !in.failed && encoding->version >= 2 && encoding->version <= 5 &&
			(type == DW_UT_compile || type == DW_UT_partial || has_id) &&
			(encoding->address_size == 4 || encoding->address_size == 8) &&
			read_abbreviations(unit, abbreviations_base + abbreviations_offset) &&
			dwarf_read_entry(unit, unit->entries_offset, &unit->root);

	if (!has_id)
		unit->dwo_id = unit->root.fields[FIELD_DWO_ID].number;
	return is_valid;
}

void dwarf_unit_deinit(struct dwarf_unit *unit)
{
	vec_deinit(&unit->abbreviations);
	vec_deinit(&unit->attributes);
}

const struct dwarf_abbreviation *dwarf_begin_entry(const struct dwarf_unit *unit, struct cursor *in)
{
	uint64_t code = cursor_uleb(in);

	if (!code)
		return NULL;

	/* Compilers number them from 1. */
	if (code <= unit->abbreviations.count && unit->abbreviations.items[code - 1].code == code)
		return &unit->abbreviations.items[code - 1];

	const struct dwarf_abbreviation *layout = vec_floor(&unit->abbreviations, code, code);

	if (layout && layout->code == code)
		return layout;
	cursor_fail(in);
	return NULL;
}

void dwarf_skip_fields(const struct dwarf_unit *unit, const struct dwarf_abbreviation *layout,
		       struct cursor *in)
{
	if (layout->fixed_size != VARIABLE_SIZE) {
		cursor_skip(in, (uint64_t)layout->fixed_size);
		return;
	}
	for (uint32_t i = 0; i < layout->attribute_count; i++)
		dwarf_read_value(in, unit->encoding,
				 unit->attributes.items[layout->first_attribute + i].form);
}

void dwarf_read_fields(const struct dwarf_unit *unit, const struct dwarf_abbreviation *layout,
		       struct cursor *in, struct dwarf_entry *ret)
{
	*ret = (struct dwarf_entry){0};
	for (uint32_t i = 0; i < layout->attribute_count; i++) {
		const struct dwarf_attribute *attribute =
			&unit->attributes.items[layout->first_attribute + i];
		struct dwarf_value *value = &ret->fields[attribute->field];

		*value = dwarf_read_value(in, unit->encoding, attribute->form);
		if (attribute->form == DW_FORM_implicit_const)
			value->number = (uint64_t)attribute->implicit_value;
	}
}

bool dwarf_read_entry(const struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *ret)
{
	if (offset < unit->entries_offset || offset >= unit->end_offset)
		return false;

	struct cursor in = dwarf_cursor(unit->file->sections[DEBUG_INFO], offset, MAX_ENTRY_SIZE);
	const struct dwarf_abbreviation *layout = dwarf_begin_entry(unit, &in);

	if (layout)
		dwarf_read_fields(unit, layout, &in, ret);
	return layout && !in.failed;
}

static uint64_t indexed_string_offset(const struct dwarf_unit *unit, uint64_t index)
{
	unsigned size = unit->encoding.offset_size;
	uint64_t offset = unit->root.fields[FIELD_STR_OFFSETS_BASE].number + index * size;
	struct cursor in = dwarf_cursor(unit->file->sections[DEBUG_STR_OFFSETS], offset, size);

	return in.size == size ? dwarf_read_number(&in, size) : UINT64_MAX;
}

struct span dwarf_string(const struct dwarf_unit *unit, enum dwarf_section home,
			 struct dwarf_value value)
{
	const struct dwarf_file *file = unit->file;

	switch (value.form) {
	case DW_FORM_string:
		return debug_section_string(file->sections[home], value.number);
	case DW_FORM_strp:
		return debug_section_string(file->sections[DEBUG_STR], value.number);
	case DW_FORM_line_strp:
		return debug_section_string(file->sections[DEBUG_LINE_STR], value.number);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return debug_section_string(file->shared ? file->shared->sections[DEBUG_STR] : NULL,
					    value.number);
	case DW_FORM_strx:
	case DW_FORM_strx1:
	case DW_FORM_strx2:
	case DW_FORM_strx3:
	case DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		return debug_section_string(file->sections[DEBUG_STR],
					    indexed_string_offset(unit, value.number));
	default:
		return SPAN("");
	}
}
