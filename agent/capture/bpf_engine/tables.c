#include "agent/capture/bpf_engine/tables.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "agent/test_limits.h"

typedef VEC(struct unwind_row) row_vec;

void kernel_tables_init(struct kernel_tables *tables, const struct sampler *sampler,
			const struct recorder *recorder)
{

	*tables = (struct kernel_tables){
		.sampler = sampler,
		.unwinder = recorder->unwinder,
		.most_chunks = recorder->settings->table_budget_bytes / ARCH_PAGE_SIZE,
	};
	kernel_tables_clear(tables);
}

void kernel_tables_deinit(struct kernel_tables *tables)
{
	idmap_foreach (entry, &tables->by_binary)
		free(idmap_pointer(entry));
	idmap_deinit(&tables->by_binary);
	interner_deinit(&tables->rules);
}

static uint32_t load_rule(struct kernel_tables *tables, const struct unwind_rule *rule)
{
	uint32_t index;

	if (interner_find(&tables->rules, SPAN_OF_OBJECT(*rule), &index))
		return index;
	if (interner_count(&tables->rules) >= test_limit("rules", MAX_RULES)) {
		tables->lacks_rules = true;
		return RULE_INDEX_MISSING;
	}
	index = interner_add(&tables->rules, SPAN_OF_OBJECT(*rule));
	tables->sampler->rules[index] = *rule;
	return index;
}

static void delete_chunks(struct kernel_tables *tables, uint32_t first, uint32_t last)
{
	for (uint32_t id = first; id <= last; id++)
		if (bpf_map_delete_elem(tables->sampler->chunks_fd, &id) == 0)
			tables->chunk_count--;
}

static void evict_least_used(struct kernel_tables *tables)
{
	struct kernel_table *oldest = NULL;
	uint64_t serial = 0;

	idmap_foreach (entry, &tables->by_binary) {
		struct kernel_table *table = idmap_pointer(entry);

		if (!oldest || table->last_use < oldest->last_use) {
			oldest = table;
			serial = entry->key;
		}
	}
	if (!oldest)
		return;
	delete_chunks(tables, oldest->first_chunk, oldest->root);
	idmap_remove(&tables->by_binary, serial);
	free(oldest);
}

static size_t count_chunks(size_t row_count)
{
	size_t total = 0;

	do {
		row_count = howmany(row_count, CHUNK_ROWS);
		total += row_count;
	} while (row_count > 1);
	return total;
}

/*
 * Loads one level of the tree, and appends the rows of the level above to `parents`. For the lowest
 * level, `indexes` turns the table's rule numbers into the kernel's.
 */
static bool load_level(struct kernel_tables *tables, const struct unwind_row *rows, size_t count,
		       const uint32_t *indexes, row_vec *parents)
{
	for (size_t first = 0; first < count; first += CHUNK_ROWS) {
		struct table_chunk chunk;
		uint32_t id = ++tables->last_chunk;

		memset(&chunk, 0xff, sizeof(chunk));
		for (size_t i = 0; i < MIN(count - first, CHUNK_ROWS); i++) {
			chunk.rows[i] = rows[first + i];
			if (indexes)
				chunk.rows[i].rule = indexes[chunk.rows[i].rule];
		}
		if (count - first > CHUNK_ROWS)
			chunk.next = rows[first + CHUNK_ROWS];
		if (bpf_map_update_elem(tables->sampler->chunks_fd, &id, &chunk, BPF_NOEXIST) < 0)
			return false;
		tables->chunk_count++;
		vec_push(parents, (struct unwind_row){rows[first].start, id});
	}
	return true;
}

static bool load_tree(struct kernel_tables *tables, const struct unwind_table *table,
		      struct kernel_table *ret)
{
	SCOPED(vec_deinit) u32_vec indexes = {0};
	SCOPED(vec_deinit) row_vec level = {0};

	vec_foreach (rule, &table->rules)
		vec_push(&indexes, load_rule(tables, rule));
	*ret = (struct kernel_table){table->base_vaddr, tables->last_chunk + 1, .levels = 1};

	bool is_loaded =
		load_level(tables, table->rows.items, table->rows.count, indexes.items, &level);
	for (; is_loaded && level.count > 1; ret->levels++) {
		SCOPED(vec_deinit) row_vec below = level;

		level = (row_vec){0};
		is_loaded = load_level(tables, below.items, below.count, NULL, &level);
	}
	ret->root = tables->last_chunk;
	if (is_loaded && ret->levels <= MAX_TABLE_LEVELS)
		return true;
	delete_chunks(tables, ret->first_chunk, ret->root);
	return false;
}

struct kernel_table *kernel_tables_find(const struct kernel_tables *tables,
					const struct binary *binary)
{
	return idmap_get_pointer(&tables->by_binary, binary_serial(binary));
}

const struct kernel_table *kernel_tables_get(struct kernel_tables *tables, struct binary *binary)
{
	struct kernel_table *kept = kernel_tables_find(tables, binary);

	if (!kept) {
		const struct unwind_table *table = unwinder_table(tables->unwinder, binary);
		size_t needed = table ? count_chunks(table->rows.count) : 0;
		struct kernel_table loaded;

		if (!needed || needed > tables->most_chunks)
			return NULL;
		while (tables->by_binary.count &&
		       tables->chunk_count + needed > tables->most_chunks)
			evict_least_used(tables);
		if (!load_tree(tables, table, &loaded))
			return NULL;
		kept = xmemdup(&loaded, sizeof(loaded));
		idmap_put_pointer(&tables->by_binary, binary_serial(binary), kept);
	}
	kept->last_use = ++tables->clock;
	return kept;
}

void kernel_tables_touch(struct kernel_tables *tables, const struct binary *binary)
{
	struct kernel_table *kept = kernel_tables_find(tables, binary);

	if (kept)
		kept->last_use = ++tables->clock;
}

void kernel_tables_clear(struct kernel_tables *tables)
{
	const struct unwind_rule frame_pointer = {.kind = RULE_FRAME_POINTER};

	while (tables->by_binary.count)
		evict_least_used(tables);
	interner_deinit(&tables->rules);
	interner_add(&tables->rules, SPAN_OF_OBJECT(frame_pointer));
	tables->lacks_rules = false;
}
