#include "symbolize/unwind/row_writer.h"

void row_writer_init(struct row_writer *writer, struct unwind_table *table)
{
	*writer = (struct row_writer){.table = table};
	row_writer_add(writer, table->base_vaddr, rule_of_kind(RULE_FRAME_POINTER));
}

void row_writer_deinit(struct row_writer *writer)
{
	struct unwind_table *table = writer->table;

	table->rows.capacity = table->rows.count;
	table->rows.items =
		xreallocarray(table->rows.items, table->rows.count, sizeof(struct unwind_row));
	interner_deinit(&writer->rule_numbers);
}

void row_writer_add(struct row_writer *writer, uint64_t elf_vaddr, struct unwind_rule rule)
{
	struct unwind_table *table = writer->table;

	if (elf_vaddr < table->base_vaddr || elf_vaddr - table->base_vaddr > MAX_TABLE_SPAN)
		return;

	struct unwind_row row = {
		.start = (uint32_t)(elf_vaddr - table->base_vaddr),
		.rule = interner_add(&writer->rule_numbers, SPAN_OF_OBJECT(rule)),
	};
	if (row.rule == table->rules.count)
		vec_push(&table->rules, rule);
	while (table->rows.count && vec_last(&table->rows).start >= row.start)
		table->rows.count--;
	if (!table->rows.count || vec_last(&table->rows).rule != row.rule)
		vec_push(&table->rows, row);
}
