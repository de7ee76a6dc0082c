/*
 * A table is built in two passes. The first lists the functions that something describes, and sorts
 * them. The second goes through the code in order of address, and writes the rows of each function
 * and of each gap between them. So rows are never sorted, and take little more than their own room.
 */
#include "symbolize/unwind/table.h"

#include <sys/param.h>

#include "symbolize/unwind/bare_code.h"
#include "symbolize/unwind/cfi_program.h"

/* Best first. */
enum source { SOURCE_EH_FRAME, SOURCE_DEBUG_FRAME, SOURCE_COUNT };

struct function {
	uint32_t start, end; /* from the table's base */
	uint32_t source;
	uint32_t offset; /* of its FDE */
};

struct builder {
	struct unwind_table *table;
	const struct elf_file *file;
	struct code_layout layout;
	struct cfi_section debug_frame;
	struct cfi_reader readers[SOURCE_COUNT];
	VEC(struct function) functions;
	uint64_t described_bytes[SOURCE_COUNT];
	bool lost_entries; /* so a gap may be a function whose FDE is damaged */
	struct row_writer writer;
};

static void builder_deinit(struct builder *builder)
{
	code_layout_deinit(&builder->layout);
	vec_deinit(&builder->functions);
}

static void add_function(struct builder *builder, enum source source, const struct fde *fde)
{
	uint64_t base = builder->table->base_vaddr;

	/* Linkers leave the FDEs of discarded functions in .debug_frame, at 0 or -1. */
	if (!fde->start || fde->start < base || fde->start >= fde->end ||
	    fde->end > code_range_end(&vec_last(&builder->layout.code)) || fde->offset > UINT32_MAX)
		return;
	builder->described_bytes[source] += fde->end - fde->start;
	vec_push(&builder->functions,
		 (struct function){(uint32_t)(fde->start - base), (uint32_t)(fde->end - base),
				   source, (uint32_t)fde->offset});
}

static void list_fdes(struct builder *builder, enum source source,
		      const struct cfi_section *section)
{
	struct cfi_reader *reader = &builder->readers[source];
	struct fde fde;

	reader->section = section;
	for (enum cfi_found found; (found = cfi_next_fde(reader, &fde)) != CFI_END;) {
		if (found == CFI_FDE) {
			add_function(builder, source, &fde);
		} else {
			builder->table->damaged_count++;
			builder->lost_entries = true;
		}
	}
}

/* Looking for a debug file takes time, so only when .eh_frame leaves most of the code out. */
static bool wants_debug_frame(const struct builder *builder)
{
	uint64_t code_bytes = 0;

	vec_foreach (range, &builder->layout.code)
		code_bytes += range->bytes.size;
	return elf_file_section(builder->file, ".debug_frame") ||
	       builder->described_bytes[SOURCE_EH_FRAME] < code_bytes / 2;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	return a->source != b->source ? COMPARE(a->source, b->source)
				      : COMPARE(a->offset, b->offset);
}

static void list_functions(struct builder *builder, struct binary *binary)
{
	struct binary_section section;

	list_fdes(builder, SOURCE_EH_FRAME, &builder->layout.eh_frame);
	if (wants_debug_frame(builder) && binary_find_section(binary, ".debug_frame", &section)) {
		builder->debug_frame = (struct cfi_section){section.bytes, .is_debug_frame = true};
		list_fdes(builder, SOURCE_DEBUG_FRAME, &builder->debug_frame);
	}
	vec_sort(&builder->functions, compare_functions);
}

static void write_function(struct builder *builder, const struct function *function)
{
	struct cfi_reader *reader = &builder->readers[function->source];
	struct fde fde;

	reader->next_offset = function->offset;
	if (cfi_next_fde(reader, &fde) != CFI_FDE ||
	    !cfi_program_run(&reader->cie, &fde, &builder->writer))
		builder->table->damaged_count++;
}

static void write_gap(struct builder *builder, const struct code_range *range, uint64_t start,
		      uint64_t end)
{
	enum { FUNCTION_ALIGNMENT = 16 };

	if (start >= end)
		return;

	/*
	 * Padding, but for a rare stub too small to have a frame. Reading every such gap would
	 * bring in all the code from disk. A task inside rt_sigreturn is just past its trampoline's
	 * end.
	 */
	if (end - start < FUNCTION_ALIGNMENT && end % FUNCTION_ALIGNMENT == 0 &&
	    start > range->elf_vaddr && !builder->lost_entries) {
		if (row_writer_last(&builder->writer)->kind != RULE_SIGNAL)
			row_writer_add(&builder->writer, start, rule_of_depth(0));
		return;
	}
	if (builder->lost_entries) {
		row_writer_add(&builder->writer, start, rule_of_kind(RULE_UNUSABLE));
		return;
	}

	struct code_range gap = {
		.elf_vaddr = start,
		.bytes = span_slice(range->bytes, start - range->elf_vaddr, end - range->elf_vaddr),
		.is_plt = range->is_plt,
	};
	bare_code_describe(&gap, builder->layout.entry_vaddr, &builder->writer);
}

static void write_rows(struct builder *builder)
{
	uint64_t base = builder->table->base_vaddr;
	uint64_t done = base;
	size_t next = 0;

	vec_foreach (range, &builder->layout.code) {
		uint64_t end = code_range_end(range);

		done = MAX(done, range->elf_vaddr);
		for (; next < builder->functions.count; next++) {
			const struct function *function = &builder->functions.items[next];

			if (base + function->start >= end)
				break;
			if (base + function->end <= done)
				continue;
			write_gap(builder, range, done, base + function->start);
			write_function(builder, function);
			done = base + function->end;
		}
		write_gap(builder, range, done, end);
		done = MAX(done, end);
		row_writer_add(&builder->writer, done, rule_of_kind(RULE_FRAME_POINTER));
	}
}

static const char *describe_source(const struct builder *builder)
{
	const uint64_t *bytes = builder->described_bytes;

	if (bytes[SOURCE_DEBUG_FRAME])
		return bytes[SOURCE_EH_FRAME] ? ".eh_frame and .debug_frame" : ".debug_frame";
	return bytes[SOURCE_EH_FRAME] ? ".eh_frame" : "frame pointers";
}

struct unwind_table *unwind_table_build(struct binary *binary)
{
	struct unwind_table *table = xcalloc(1, sizeof(*table));
	SCOPED(builder_deinit) struct builder builder = {table, binary_file(binary)};

	code_layout_init(&builder.layout, builder.file);
	if (builder.layout.code.count) {
		table->base_vaddr = builder.layout.code.items[0].elf_vaddr;
		list_functions(&builder, binary);
	}
	row_writer_init(&builder.writer, table);
	write_rows(&builder);
	row_writer_deinit(&builder.writer);
	table->source = describe_source(&builder);
	binary_release_pages(binary);
	return table;
}

void unwind_table_free(struct unwind_table *table)
{
	if (!table)
		return;
	vec_deinit(&table->rows);
	vec_deinit(&table->rules);
	free(table);
}

const struct unwind_rule *unwind_table_lookup(const struct unwind_table *table, uint64_t elf_vaddr)
{
	const struct unwind_row *row = table->rows.items;

	if (elf_vaddr < table->base_vaddr)
		return &table->rules.items[0];

	/* No branch depends on the rows: it would be mispredicted every other time. */
	uint64_t offset = elf_vaddr - table->base_vaddr;
	for (size_t count = table->rows.count; count > 1; count -= count / 2)
		row += row[count / 2].start <= offset ? count / 2 : 0;
	return &table->rules.items[row->rule];
}

size_t unwind_table_size(const struct unwind_table *table)
{
	return sizeof(*table) + table->rows.capacity * sizeof(struct unwind_row) +
	       table->rules.capacity * sizeof(struct unwind_rule);
}
