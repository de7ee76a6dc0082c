/*
 * Goes through the code in order of address, and writes the rows of each function of the outline
 * and of each gap between them. So rows are never sorted, and take little more than their own room.
 */
#include "symbolize/unwind/table.h"

#include <sys/param.h>

#include "base/bisect.h"
#include "symbolize/unwind/cfi/cfi_program.h"
#include "symbolize/unwind/go_code.h"
#include "symbolize/unwind/outline.h"

/* For the padding at the start of a gap, which keeps the rule of the code before it. */
#define RULE_UNWRITTEN (RULE_UNUSABLE + 1)

/* What a binary keeps between one part of its table and the next. */
struct compiler {
	struct outline outline;
	struct idmap large_gaps; /* their tables, by start: a gap can only be decoded whole */
};

struct builder {
	struct compiler *compiler;
	const struct outline *outline;
	const struct unwind_arch *arch;
	struct cfi_reader readers[SOURCE_GO];
	uint64_t from, until; /* ELF addresses */
	struct row_writer writer;
};

static void compiler_free(void *pointer)
{
	AUTO(free) struct compiler *compiler = pointer;

	outline_deinit(&compiler->outline);
	idmap_foreach (entry, &compiler->large_gaps)
		unwind_table_free(idmap_pointer(entry));
	idmap_deinit(&compiler->large_gaps);
}

/* Through elf_file_read(), so that the pages of a large binary's code do not add up. */
static struct machine_code read_code(const struct builder *builder,
				     const struct machine_code *range, uint64_t start, uint64_t end)
{
	struct span bytes = elf_file_read(builder->outline->file, range->bytes,
					  start - range->elf_vaddr, end - start);

	return (struct machine_code){start, bytes};
}

static bool write_go_function(struct builder *builder, const struct machine_code *range,
			      size_t index)
{
	struct go_function function;

	if (!go_function_read(&builder->outline->go, index, &function))
		return false;

	struct machine_code code =
		read_code(builder, range, function.elf_vaddr, function.elf_vaddr + function.size);
	return go_function_describe(builder->arch, &function, &code, &builder->writer);
}

/* False if it is damaged. */
static bool write_function(struct builder *builder, const struct machine_code *range,
			   const struct described_function *function)
{
	if (function->source == SOURCE_GO)
		return write_go_function(builder, range, function->where);

	struct cfi_reader *reader = &builder->readers[function->source];
	struct fde fde;

	reader->next_offset = function->where;
	if (cfi_next_fde(reader, &fde) == CFI_FDE)
		return cfi_program_run(builder->arch, &reader->cie, &fde, &builder->writer);
	row_writer_add(&builder->writer, builder->outline->base_vaddr + function->start,
		       rule_of_kind(RULE_UNUSABLE));
	return false;
}

static const struct unwind_table *
large_gap(struct builder *builder, const struct machine_code *range, uint64_t start, uint64_t end)
{
	struct unwind_table *table = idmap_get_pointer(&builder->compiler->large_gaps, start);
	struct row_writer writer;

	if (table)
		return table;
	table = xcalloc(1, sizeof(*table));
	table->base_vaddr = start;

	struct machine_code gap = read_code(builder, range, start, end);
	row_writer_init(&writer, table);
	row_writer_add(&writer, start, rule_of_kind(RULE_UNWRITTEN));
	builder->arch->describe_bare_code(&gap, builder->outline->layout.entry_vaddr, &writer);
	row_writer_deinit(&writer);
	idmap_put_pointer(&builder->compiler->large_gaps, start, table);
	return table;
}

static void copy_rows(struct builder *builder, const struct unwind_table *table, uint64_t start,
		      uint64_t end)
{
	for (const struct unwind_row *row =
		     vec_floor(&table->rows, start, MAX(builder->from, start) - start);
	     row <= &vec_last(&table->rows) && start + row->start < MIN(end, builder->until); row++)
		if (table->rules.items[row->rule].kind != RULE_UNWRITTEN)
			row_writer_add(&builder->writer, start + row->start,
				       table->rules.items[row->rule]);
}

static void write_gap(struct builder *builder, const struct machine_code *range, uint64_t start,
		      uint64_t end)
{
	enum { FUNCTION_ALIGNMENT = 16 };

	if (start >= end || end <= builder->from || start > builder->until)
		return;

	/*
	 * Padding, but for a rare stub too small to have a frame. Reading every such gap would
	 * bring in all the code from disk. A task inside rt_sigreturn is just past its trampoline's
	 * end.
	 */
	if (end - start < FUNCTION_ALIGNMENT && end % FUNCTION_ALIGNMENT == 0 &&
	    start > range->elf_vaddr && end < machine_code_end(range) &&
	    !builder->outline->lost_count) {
		if (row_writer_last(&builder->writer)->kind != RULE_SIGNAL)
			row_writer_add(&builder->writer, start,
				       builder->arch->rule_of_go_frame(0, false));
		return;
	}
	if (builder->outline->lost_count) {
		row_writer_add(&builder->writer, start, rule_of_kind(RULE_UNUSABLE));
		return;
	}

	if (end - start > TABLE_PART_SIZE && builder->until - builder->from <= TABLE_PART_SIZE) {
		copy_rows(builder, large_gap(builder, range, start, end), start, end);
		return;
	}

	struct machine_code gap = read_code(builder, range, start, end);
	builder->arch->describe_bare_code(&gap, builder->outline->layout.entry_vaddr,
					  &builder->writer);
}

/* Also what starts right at `until`, since a trampoline's rule holds from the byte before it. */
static void write_rows(struct builder *builder, const function_vec *functions)
{
	uint64_t base = builder->outline->base_vaddr;
	uint64_t done = base;
	size_t next = 0;

	vec_foreach (range, &builder->outline->layout.code) {
		uint64_t end = machine_code_end(range);

		done = MAX(done, range->elf_vaddr);
		for (; next < functions->count && base + functions->items[next].start < end;
		     next++) {
			const struct described_function *function = &functions->items[next];

			if (base + function->end <= done)
				continue;
			if (base + function->start > builder->from)
				write_gap(builder, range, done, base + function->start);
			if (base + function->start > builder->until)
				return;
			builder->writer.table->damaged_count +=
				!write_function(builder, range, function);
			done = base + function->end;
		}
		write_gap(builder, range, done, end);
		done = MAX(done, end);
		row_writer_add(&builder->writer, done, rule_of_kind(RULE_FRAME_POINTER));
	}
}

static struct unwind_table *compile(struct compiler *compiler, const function_vec *functions,
				    uint64_t from, uint64_t until)
{
	struct unwind_table *table = xcalloc(1, sizeof(*table));
	const struct outline *outline = &compiler->outline;
	struct builder builder = {compiler,
				  outline,
				  outline->layout.arch,
				  {{&outline->layout.eh_frame}, {&outline->debug_frame}},
				  from,
				  until};

	table->base_vaddr = from;
	row_writer_init(&builder.writer, table);
	builder.writer.span = until - from;
	write_rows(&builder, functions);
	row_writer_deinit(&builder.writer);
	return table;
}

struct unwind_table *unwind_table_build(struct binary *binary)
{
	struct compiler compiler = {0};
	const struct outline *outline = &compiler.outline;

	outline_scan(&compiler.outline, binary);

	struct unwind_table *table = compile(&compiler, &outline->functions, outline->base_vaddr,
					     outline->base_vaddr + MAX_TABLE_SPAN + 1);
	table->source = outline_describe(outline);
	table->damaged_count += outline->lost_count;
	outline_deinit(&compiler.outline);
	binary_release_pages(binary);
	return table;
}

struct unwind_table *unwind_table_build_part(struct binary *binary, uint64_t elf_vaddr)
{
	struct binary_attachment *kept = binary_attachment(binary);
	uint64_t from = elf_vaddr - elf_vaddr % TABLE_PART_SIZE;
	SCOPED(vec_deinit) function_vec functions = {0};
	struct compiler *compiler = kept->content;

	if (!compiler) {
		compiler = xcalloc(1, sizeof(*compiler));
		*kept = (struct binary_attachment){compiler, compiler_free};
		outline_open(&compiler->outline, binary);
		if (!compiler->outline.index.count)
			binary_release_pages(binary);
	}
	outline_list(&compiler->outline, from, from + TABLE_PART_SIZE, &functions);

	struct unwind_table *table = compile(compiler, &functions, from, from + TABLE_PART_SIZE);
	table->switches_stacks = compiler->outline.described_bytes[SOURCE_GO];
	table->depends_on_debug_file = compiler->outline.depends_on_debug_file;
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
