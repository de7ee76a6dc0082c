/*
 * A table is built in two passes. The first lists the functions that something describes, and sorts
 * them. The second goes through the code in order of address, and writes the rows of each function
 * and of each gap between them. So rows are never sorted, and take little more than their own room.
 */
#include "symbolize/unwind/table.h"

#include <sys/param.h>

#include "symbolize/unwind/cfi/cfi_program.h"
#include "symbolize/unwind/x86_64/bare_code.h"
#include "symbolize/unwind/x86_64/go_code.h"

/* Best first. */
enum source { SOURCE_EH_FRAME, SOURCE_DEBUG_FRAME, SOURCE_GO, SOURCE_COUNT };

struct function {
	uint32_t start, end; /* from the table's base */
	uint32_t source;
	uint32_t where; /* the offset of its FDE, or its index among Go's functions */
};

struct builder {
	struct unwind_table *table;
	const struct elf_file *file;
	struct code_layout layout;
	struct cfi_section debug_frame;
	struct cfi_reader readers[SOURCE_GO];
	struct gopclntab go;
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

static void add_function(struct builder *builder, enum source source, uint64_t start, uint64_t end,
			 size_t where)
{
	uint64_t base = builder->table->base_vaddr;

	/* Linkers leave the FDEs of discarded functions in .debug_frame, at 0 or -1. */
	if (!start || start < base || start >= end ||
	    end > machine_code_end(&vec_last(&builder->layout.code)) || where > UINT32_MAX)
		return;
	builder->described_bytes[source] += end - start;
	vec_push(&builder->functions,
		 (struct function){(uint32_t)(start - base), (uint32_t)(end - base), source,
				   (uint32_t)where});
}

static void list_fdes(struct builder *builder, enum source source,
		      const struct cfi_section *section)
{
	struct cfi_reader *reader = &builder->readers[source];
	struct fde fde;

	reader->section = section;
	for (enum cfi_found found; (found = cfi_next_fde(reader, &fde)) != CFI_END;) {
		if (found == CFI_FDE) {
			add_function(builder, source, fde.start, fde.end, fde.offset);
		} else {
			builder->table->damaged_count++;
			builder->lost_entries = true;
		}
	}
}

static void list_go_functions(struct builder *builder)
{
	struct go_function function;
	uint64_t end = 0;

	/* Functions that overlap are damaged, and would have their code decoded over and over. */
	for (size_t i = 0; i < builder->go.function_count; i++) {
		if (go_function_read(&builder->go, i, &function) && function.elf_vaddr >= end) {
			end = function.elf_vaddr + function.size;
			add_function(builder, SOURCE_GO, function.elf_vaddr, end, i);
		}
	}
}

static bool eh_frame_covers_most(const struct builder *builder)
{
	uint64_t code_bytes = 0;

	vec_foreach (range, &builder->layout.code)
		code_bytes += range->bytes.size;
	return builder->described_bytes[SOURCE_EH_FRAME] > code_bytes / 2;
}

/* Looking for a debug file takes time. */
static bool wants_debug_frame(const struct builder *builder)
{
	return elf_file_section(builder->file, ".debug_frame") || !eh_frame_covers_most(builder);
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	return a->source != b->source ? COMPARE(a->source, b->source) : COMPARE(a->where, b->where);
}

static void list_functions(struct builder *builder, struct binary *binary)
{
	struct binary_section section;

	list_fdes(builder, SOURCE_EH_FRAME, &builder->layout.eh_frame);
	if (gopclntab_init(&builder->go, builder->file)) {
		/* Its .debug_frame says less: nothing of rbp, nor of switches between stacks. */
		list_go_functions(builder);
	} else if (wants_debug_frame(builder) &&
		   binary_find_section(binary, ".debug_frame", &section)) {
		builder->debug_frame = (struct cfi_section){section.bytes, .is_debug_frame = true};
		list_fdes(builder, SOURCE_DEBUG_FRAME, &builder->debug_frame);
	}
	vec_sort(&builder->functions, compare_functions);
}

/* Through elf_file_read(), so that the pages of a large binary's code do not add up. */
static struct machine_code read_code(const struct builder *builder,
				     const struct machine_code *range, uint64_t start, uint64_t end)
{
	struct span bytes =
		elf_file_read(builder->file, range->bytes, start - range->elf_vaddr, end - start);

	return (struct machine_code){start, bytes};
}

static bool write_go_function(struct builder *builder, const struct machine_code *range,
			      size_t index)
{
	struct go_function function;

	if (!go_function_read(&builder->go, index, &function))
		return false;

	struct machine_code code =
		read_code(builder, range, function.elf_vaddr, function.elf_vaddr + function.size);
	return go_function_describe(&function, &code, &builder->writer);
}

/* False if it is damaged. */
static bool write_function(struct builder *builder, const struct machine_code *range,
			   const struct function *function)
{
	if (function->source == SOURCE_GO)
		return write_go_function(builder, range, function->where);

	struct cfi_reader *reader = &builder->readers[function->source];
	struct fde fde;

	reader->next_offset = function->where;
	return cfi_next_fde(reader, &fde) == CFI_FDE &&
	       cfi_program_run(&reader->cie, &fde, &builder->writer);
}

static void write_gap(struct builder *builder, const struct machine_code *range, uint64_t start,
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

	struct machine_code gap = read_code(builder, range, start, end);
	bare_code_describe(&gap, builder->layout.entry_vaddr, &builder->writer);
}

static void write_rows(struct builder *builder)
{
	uint64_t base = builder->table->base_vaddr;
	uint64_t done = base;
	size_t next = 0;

	vec_foreach (range, &builder->layout.code) {
		uint64_t end = machine_code_end(range);

		done = MAX(done, range->elf_vaddr);
		for (; next < builder->functions.count; next++) {
			const struct function *function = &builder->functions.items[next];

			if (base + function->start >= end)
				break;
			if (base + function->end <= done)
				continue;
			write_gap(builder, range, done, base + function->start);
			builder->table->damaged_count += !write_function(builder, range, function);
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

	if (bytes[SOURCE_GO])
		return bytes[SOURCE_EH_FRAME] ? ".gopclntab and .eh_frame" : ".gopclntab";
	if (bytes[SOURCE_DEBUG_FRAME])
		return bytes[SOURCE_EH_FRAME] ? ".eh_frame and .debug_frame" : ".debug_frame";
	if (!builder->layout.code.count)
		return "nothing: it holds no x86-64 code";
	if (!bytes[SOURCE_EH_FRAME])
		return "instructions and frame pointers";
	return eh_frame_covers_most(builder) ? ".eh_frame" : ".eh_frame and instructions";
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
