#include "symbolize/unwind/row_writer.h"

#include <sys/param.h>

#include "base/hash.h"

static uint32_t add_rule(struct row_writer *writer, struct unwind_rule rule)
{
	uint32_t number = interner_add(&writer->rule_numbers, SPAN_OF_OBJECT(rule));

	if (number == writer->table->rules.count)
		vec_push(&writer->table->rules, rule);
	return number;
}

/* A million rows share a thousand rules. Asking the interner for each took a fifth of a build. */
static uint32_t number_rule(struct row_writer *writer, struct unwind_rule rule)
{
	uint64_t words[2];

	memcpy(words, &rule, sizeof(rule));

	uint32_t *recent =
		&writer->recent[hash_u64(words[0] + 31 * words[1]) >> (64 - RECENT_RULE_BITS)];
	if (memcmp(&writer->table->rules.items[*recent], words, sizeof(words)) != 0)
		*recent = add_rule(writer, rule);
	return *recent;
}

void row_writer_init(struct row_writer *writer, struct unwind_table *table)
{
	*writer = (struct row_writer){table, MAX_TABLE_SPAN + 1};
	add_rule(writer, rule_of_kind(RULE_FRAME_POINTER));
	vec_push(&table->rows, (struct unwind_row){0});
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

	elf_vaddr = MAX(elf_vaddr, table->base_vaddr);
	if (elf_vaddr - table->base_vaddr >= writer->span)
		return;

	struct unwind_row row = {
		.start = (uint32_t)(elf_vaddr - table->base_vaddr),
		.rule = number_rule(writer, rule),
	};
	while (table->rows.count && vec_last(&table->rows).start >= row.start)
		table->rows.count--;
	if (!table->rows.count || vec_last(&table->rows).rule != row.rule)
		vec_push(&table->rows, row);
}
