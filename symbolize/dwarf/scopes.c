#include "symbolize/dwarf/scopes.h"

#include <dwarf.h>

#include "symbolize/dwarf/ranges.h"

enum { MAX_NESTING = 4096, MAX_RANGES = 2 * 1024 * 1024 };

struct walk {
	struct scope_table *table;
	const struct dwarf_unit *unit;
	range_vec ranges;
	size_t range_count;
};

/* Returns its number, or 0 if it has no code. */
static uint32_t add_scope(struct walk *walk, const struct dwarf_entry *entry, uint64_t offset,
			  uint32_t caller)
{
	struct scope_table *table = walk->table;

	walk->range_count += dwarf_entry_ranges(walk->unit, entry, &walk->ranges);
	if (!walk->ranges.count)
		return 0;
	vec_foreach (range, &walk->ranges)
		range_map_put(&table->innermost,
			      (struct range){range->start, range->end, table->scopes.count});
	vec_push(&table->scopes, (struct scope){
					 (uint32_t)(offset - walk->unit->offset),
					 caller,
					 (uint32_t)entry->fields[FIELD_CALL_FILE].number,
					 (uint32_t)entry->fields[FIELD_CALL_LINE].number,
				 });
	return (uint32_t)table->scopes.count;
}

bool scope_table_init(struct scope_table *table, const struct dwarf_unit *unit)
{
	struct cursor in = dwarf_cursor(unit->file->sections[DEBUG_INFO], unit->entries_offset,
					unit->end_offset - unit->entries_offset);
	struct walk walk = {table, unit};
	uint32_t enclosing[MAX_NESTING + 1] = {0}; /* the scope at each level of the tree */
	size_t depth = 0;

	*table = (struct scope_table){0};
	while (cursor_left(&in) && depth < MAX_NESTING && walk.range_count < MAX_RANGES) {
		uint64_t offset = in.origin + in.at;
		const struct dwarf_abbreviation *layout = dwarf_begin_entry(unit, &in);
		uint32_t scope = enclosing[depth];

		if (!layout) {
			depth -= depth > 0;
			continue;
		}

		/* The inlined calls of a discarded function can seem to lie in other code. */
		bool is_call = layout->tag == DW_TAG_inlined_subroutine && scope;

		if (layout->has_code && (is_call || layout->tag == DW_TAG_subprogram)) {
			struct dwarf_entry entry;

			dwarf_read_fields(unit, layout, &in, &entry);

			uint32_t added = add_scope(&walk, &entry, offset, is_call ? scope : 0);

			scope = added || !is_call ? added : scope;
		} else {
			dwarf_skip_fields(unit, layout, &in);
		}
		if (layout->has_children)
			enclosing[++depth] = scope;
	}
	vec_deinit(&walk.ranges);
	return !in.failed && !cursor_left(&in);
}

void scope_table_deinit(struct scope_table *table)
{
	vec_deinit(&table->scopes);
	range_map_deinit(&table->innermost);
}

const struct scope *scope_table_find(const struct scope_table *table, uint64_t elf_vaddr)
{
	uint64_t index;

	return range_map_find(&table->innermost, elf_vaddr, &index) ? &table->scopes.items[index]
								    : NULL;
}
