/* One unit of .debug_info: its entries, and the values of their attributes. DWARF 2 to 5. */
#pragma once

#include "base/cursor.h"
#include "base/range_map.h"
#include "symbolize/dwarf/section.h"

enum dwarf_section {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_ARANGES,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_LINE,
	DEBUG_LINE_STR,
	DEBUG_SECTION_COUNT,
};

struct dwarf_file {
	struct debug_section *sections[DEBUG_SECTION_COUNT];
	struct dwarf_file *shared; /* where dwz moved what several files have in common; or NULL */
};

/* As it is stored. Form 0 means absent; an inline string is its offset in its section. */
struct dwarf_value {
	uint32_t form;
	uint64_t number;
};

/* The attributes that we use. */
enum dwarf_field {
	FIELD_IGNORED,
	FIELD_NAME,
	FIELD_LINKAGE_NAME,
	FIELD_ORIGIN, /* abstract origin or specification: the entry that has the rest */
	FIELD_DECL_LINE,
	FIELD_LOW_PC,
	FIELD_HIGH_PC,
	FIELD_RANGES,
	FIELD_CALL_FILE,
	FIELD_CALL_LINE,
	FIELD_STMT_LIST,
	FIELD_COMP_DIR,
	FIELD_STR_OFFSETS_BASE,
	FIELD_ADDR_BASE,
	FIELD_RNGLISTS_BASE,
	FIELD_DWO_NAME,
	FIELD_DWO_ID,
	FIELD_SPLIT_RANGES_BASE,
	FIELD_COUNT,
};

struct dwarf_entry {
	struct dwarf_value fields[FIELD_COUNT];
};

/* The layout that entries of one kind share. */
struct dwarf_abbreviation {
	uint64_t code;
	uint32_t tag;
	bool has_children;
	bool has_code;	    /* that is, an address or ranges */
	int32_t fixed_size; /* of all its values; -1 if that varies */
	uint32_t first_attribute, attribute_count;
};

struct dwarf_attribute {
	uint16_t form;
	uint8_t field;
	int64_t implicit_value;
};

struct dwarf_encoding {
	uint16_t version;
	uint8_t offset_size, address_size;
};

struct dwarf_unit {
	struct dwarf_file *file;
	uint64_t offset, entries_offset, end_offset;
	struct dwarf_encoding encoding;
	VEC(struct dwarf_abbreviation) abbreviations; /* by code */
	VEC(struct dwarf_attribute) attributes;
	struct dwarf_entry root;
	uint64_t dwo_id;      /* of a skeleton or a split unit */
	uint64_t ranges_base; /* from which a split unit counts the offsets of range lists */
};

/* A cursor over up to `size` bytes of a section, whose origin is their offset. */
struct cursor dwarf_cursor(struct debug_section *section, uint64_t offset, uint64_t size);

/* A little-endian number of up to 8 bytes. */
uint64_t dwarf_read_number(struct cursor *in, unsigned size);

/*
 * Units, line programs and address tables all begin with their length. Gives the offset of what
 * follows the length, and of the end. False unless it lies within the section.
 */
bool dwarf_read_extent(struct debug_section *section, uint64_t offset, uint8_t *ret_offset_size,
		       uint64_t *ret_start, uint64_t *ret_end);

struct dwarf_value dwarf_read_value(struct cursor *in, struct dwarf_encoding encoding,
				    uint64_t form);

/*
 * False if it is damaged or holds no code. Needs dwarf_unit_deinit() either way.
 * `abbreviations_base` is 0 outside a package.
 */
bool dwarf_unit_init(struct dwarf_unit *unit, struct dwarf_file *file, uint64_t offset,
		     uint64_t abbreviations_base);
void dwarf_unit_deinit(struct dwarf_unit *unit);

/* Starts on an entry. NULL for the end of a list of children, and on failure. */
const struct dwarf_abbreviation *dwarf_begin_entry(const struct dwarf_unit *unit,
						   struct cursor *in);

/* One of these finishes it. */
void dwarf_skip_fields(const struct dwarf_unit *unit, const struct dwarf_abbreviation *layout,
		       struct cursor *in);
void dwarf_read_fields(const struct dwarf_unit *unit, const struct dwarf_abbreviation *layout,
		       struct cursor *in, struct dwarf_entry *ret);

/* The entry at an offset in .debug_info, which must lie in this unit. */
bool dwarf_read_entry(const struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *ret);

/* `home` is the section from which the value was read. Valid until the sections are trimmed. */
struct span dwarf_string(const struct dwarf_unit *unit, enum dwarf_section home,
			 struct dwarf_value value);
