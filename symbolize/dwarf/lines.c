/* DWARF 5, section 6.2. */
#include "symbolize/dwarf/lines.h"

#include <dwarf.h>

#include "base/bisect.h"
#include "base/idmap.h"
#include "symbolize/dwarf/ranges.h"

enum { MAX_PATHS = 256 * 1024, MAX_ROWS = 4 * 1024 * 1024, MAX_COLUMNS = 16 };

struct program {
	struct dwarf_encoding encoding;
	uint8_t instruction_size;
	int8_t line_base;
	uint8_t line_range, opcode_base;
	struct span operand_counts; /* of the standard opcodes */

	struct line_row state;
	size_t first_row; /* of the sequence being read */
};

/* Before DWARF 5, numbers count from 1, and folder 0 is that of the compilation. */
static void read_old_paths(struct cursor *in, line_path_vec *paths, bool are_files)
{
	vec_push(paths, (struct line_path){0});
	while (paths->count < MAX_PATHS) {
		struct line_path path = {{DW_FORM_string, in->origin + in->at}};

		if (!cursor_string(in).size)
			break;
		if (are_files) {
			path.folder = cursor_uleb(in);
			cursor_uleb(in); /* time */
			cursor_uleb(in); /* size */
		}
		vec_push(paths, path);
	}
}

static void read_paths(struct cursor *in, struct dwarf_encoding encoding, line_path_vec *paths)
{
	uint64_t contents[MAX_COLUMNS];
	uint64_t forms[MAX_COLUMNS];
	uint8_t column_count = cursor_u8(in);

	if (column_count > MAX_COLUMNS) {
		cursor_fail(in);
		return;
	}
	for (size_t i = 0; i < column_count; i++) {
		contents[i] = cursor_uleb(in);
		forms[i] = cursor_uleb(in);
	}

	uint64_t count = cursor_uleb(in);

	if (count > MAX_PATHS || count > cursor_left(in))
		cursor_fail(in);
	while (paths->count < count && !in->failed) {
		struct line_path path = {0};

		for (size_t i = 0; i < column_count; i++) {
			struct dwarf_value value = dwarf_read_value(in, encoding, forms[i]);

			if (contents[i] == DW_LNCT_path)
				path.name = value;
			else if (contents[i] == DW_LNCT_directory_index)
				path.folder = value.number;
		}
		vec_push(paths, path);
	}
}

static bool read_header(struct line_table *table, struct cursor *in, struct program *program)
{
	struct dwarf_encoding *encoding = &program->encoding;

	encoding->version = cursor_u16(in);
	if (encoding->version >= 5)
		cursor_u16(in); /* the sizes of an address and of a segment selector */

	struct cursor header = cursor_part(in, dwarf_read_number(in, encoding->offset_size));

	program->instruction_size = cursor_u8(&header);
	if (encoding->version >= 4)
		cursor_u8(&header); /* operations per instruction */
	cursor_u8(&header);	    /* whether rows start as statements */
	program->line_base = (int8_t)cursor_u8(&header);
	program->line_range = cursor_u8(&header);
	program->opcode_base = cursor_u8(&header);
	program->operand_counts = cursor_bytes(&header, program->opcode_base - UINT64_C(1));
	if (encoding->version >= 5) {
		read_paths(&header, *encoding, &table->folders);
		read_paths(&header, *encoding, &table->files);
	} else {
		read_old_paths(&header, &table->folders, false);
		read_old_paths(&header, &table->files, true);
	}
	return !header.failed && program->line_range;
}

/* Only the last row at an address counts, and only one that changes the line. */
static void add_row(struct line_table *table, const struct program *program)
{
	const struct line_row *row = &program->state;

	if (table->rows.count > program->first_row) {
		struct line_row *last = &vec_last(&table->rows);

		if (last->elf_vaddr == row->elf_vaddr)
			*last = *row;
		if (last->file == row->file && last->line == row->line)
			return;
	}
	vec_push(&table->rows, *row);
}

static void start_sequence(const struct line_table *table, struct program *program)
{
	program->first_row = table->rows.count;
	program->state = (struct line_row){.file = 1, .line = 1};
}

static void end_sequence(struct line_table *table, struct program *program)
{
	size_t first = program->first_row;
	size_t count = table->rows.count - first;
	uint64_t start = count ? table->rows.items[first].elf_vaddr : 0;

	if (dwarf_is_live_range(start, program->state.elf_vaddr))
		range_map_put(&table->sequences,
			      (struct range){start, program->state.elf_vaddr,
					     idmap_pair((uint32_t)first, (uint32_t)count)});
	else
		table->rows.count = first;
	start_sequence(table, program);
}

static void run_extended(struct line_table *table, struct program *program, struct cursor in)
{
	uint8_t opcode = cursor_u8(&in);

	if (opcode == DW_LNE_end_sequence)
		end_sequence(table, program);
	else if (opcode == DW_LNE_set_address)
		program->state.elf_vaddr = dwarf_read_number(&in, (unsigned)cursor_left(&in));
}

static void run_opcode(struct line_table *table, struct program *program, struct cursor *in)
{
	struct line_row *state = &program->state;
	uint64_t step = program->instruction_size;
	uint8_t opcode = cursor_u8(in);

	if (opcode >= program->opcode_base) {
		int special = opcode - program->opcode_base;

		state->elf_vaddr += step * (uint64_t)(special / program->line_range);
		state->line += (uint32_t)(program->line_base + special % program->line_range);
		add_row(table, program);
		return;
	}
	switch (opcode) {
	case 0:
		run_extended(table, program, cursor_part(in, cursor_uleb(in)));
		break;
	case DW_LNS_copy:
		add_row(table, program);
		break;
	case DW_LNS_advance_pc:
		state->elf_vaddr += step * cursor_uleb(in);
		break;
	case DW_LNS_advance_line:
		state->line += (uint32_t)cursor_sleb(in);
		break;
	case DW_LNS_set_file:
		state->file = (uint32_t)cursor_uleb(in);
		break;
	case DW_LNS_const_add_pc:
		state->elf_vaddr +=
			step * (uint64_t)((UINT8_MAX - program->opcode_base) / program->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		state->elf_vaddr += cursor_u16(in);
		break;
	default:
		for (uint8_t left = (uint8_t)program->operand_counts.data[opcode - 1]; left; left--)
			cursor_uleb(in);
	}
}

bool line_table_init(struct line_table *table, const struct dwarf_unit *unit)
{
	struct debug_section *section = unit->file->sections[DEBUG_LINE];
	struct dwarf_value offset = unit->root.fields[FIELD_STMT_LIST];
	struct program program = {.encoding = unit->encoding};
	uint64_t start;
	uint64_t end;

	*table = (struct line_table){0};
	if (!offset.form || !section)
		return true;
	if (!dwarf_read_extent(section, offset.number, &program.encoding.offset_size, &start, &end))
		return false;

	struct cursor in = dwarf_cursor(section, start, end - start);

	if (!read_header(table, &in, &program))
		return false;
	start_sequence(table, &program);
	while (cursor_left(&in) && table->rows.count < MAX_ROWS)
		run_opcode(table, &program, &in);
	return !in.failed && !cursor_left(&in);
}

void line_table_deinit(struct line_table *table)
{
	vec_deinit(&table->folders);
	vec_deinit(&table->files);
	vec_deinit(&table->rows);
	range_map_deinit(&table->sequences);
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t elf_vaddr)
{
	uint64_t sequence;

	if (!range_map_find(&table->sequences, elf_vaddr, &sequence))
		return NULL;

	const struct line_row *rows = table->rows.items + (sequence >> 32);
	size_t after = UPPER_BOUND(rows, (uint32_t)sequence, elf_vaddr, elf_vaddr);

	return after ? &rows[after - 1] : NULL;
}

/* As `cd` would follow it. */
static void descend(struct buffer *path, struct span part)
{
	if (span_starts_with(part, SPAN("/")))
		path->size = 0;
	if (path->size && part.size) {
		span_drop_prefix(&part, SPAN("./"));
		buffer_add_char(path, '/');
	}
	buffer_add(path, part);
}

void line_table_path(const struct line_table *table, const struct dwarf_unit *unit, uint32_t file,
		     struct buffer *path)
{
	if (file >= table->files.count || !table->files.items[file].name.form)
		return;

	const struct line_path *entry = &table->files.items[file];

	descend(path, dwarf_string(unit, DEBUG_INFO, unit->root.fields[FIELD_COMP_DIR]));
	if (entry->folder && entry->folder < table->folders.count)
		descend(path,
			dwarf_string(unit, DEBUG_LINE, table->folders.items[entry->folder].name));
	descend(path, dwarf_string(unit, DEBUG_LINE, entry->name));
}
