#include "agent/capture/bpf_engine/tables.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "agent/test_limits.h"
#include "base/clock.h"
#include "symbolize/budget.h"
#include "symbolize/elf/elf_file.h"

/* A part that was used this lately is likely to be needed again. */
#define RECENT_USE_NS (60 * NS_PER_SECOND)

/* Such a table takes about a tenth of a second, and 4 MiB. */
enum { MOST_CODE_LOADED_WHOLE = 32 * 1024 * 1024, MOST_REMEMBERED = 4096 };

void kernel_tables_init(struct kernel_tables *tables, const struct sampler *sampler,
			const struct recorder *recorder)
{
	*tables = (struct kernel_tables){sampler, recorder->unwinder};
	kernel_tables_clear(tables);
}

void kernel_tables_deinit(struct kernel_tables *tables)
{
	vec_deinit(&tables->parts);
	idmap_deinit(&tables->loaded);
	idmap_deinit(&tables->whole);
	interner_deinit(&tables->rules);
}

static uint32_t table_id(struct kernel_tables *tables, const struct binary *binary)
{
	uint32_t id = tables->id_base + (uint32_t)binary_serial(binary);

	tables->highest_id = MAX(tables->highest_id, id);
	return id;
}

/* The kernel side counts 32 bits from here. */
static uint64_t table_base(const struct binary *binary)
{
	vec_foreach (segment, &binary_file(binary)->segments)
		if (segment->p_type == PT_LOAD)
			return segment->p_vaddr - segment->p_vaddr % TABLE_PART_SIZE;
	return 0;
}

struct code_range kernel_tables_range(struct kernel_tables *tables, const struct binary *binary,
				      const struct mapping *mapping, uint64_t load_bias)
{
	return (struct code_range){mapping->start, mapping->end, load_bias + table_base(binary),
				   table_id(tables, binary), RANGE_TABLE};
}

static uint16_t load_rule(struct kernel_tables *tables, const struct unwind_rule *rule)
{
	uint32_t index;

	if (interner_find(&tables->rules, SPAN_OF_OBJECT(*rule), &index))
		return (uint16_t)index;
	if (interner_count(&tables->rules) >= test_limit("rules", MAX_RULES)) {
		tables->lacks_rules = true;
		return RULE_INDEX_MISSING;
	}
	index = interner_add(&tables->rules, SPAN_OF_OBJECT(*rule));
	tables->sampler->rules[index] = *rule;
	return (uint16_t)index;
}

static uint64_t most_chunks(void)
{
	return budget_bytes(BUDGET_TABLES) / CHUNK_BYTES;
}

static void delete_chunks(const struct kernel_tables *tables, struct chunk_key last)
{
	for (struct chunk_key key = {last.table, last.part}; key.number <= last.number;
	     key.number++)
		bpf_map_delete_elem(tables->sampler->chunks_fd, &key);
}

static void evict(struct kernel_tables *tables, struct loaded_part *part)
{
	delete_chunks(tables, part->last);
	tables->chunk_count -= part->last.number + 1U;
	idmap_remove(&tables->loaded, idmap_pair(part->last.table, part->last.part));
	*part = tables->parts.items[--tables->parts.count];
}

/* The clock algorithm. After one lap, marks are ignored: walks may set them as fast as we clear. */
static void make_room(struct kernel_tables *tables, uint64_t needed)
{
	uint64_t now_ns = monotonic_ns();

	for (size_t spared = 0; tables->chunk_count + needed > most_chunks(); tables->hand++) {
		tables->hand %= tables->parts.count;

		struct loaded_part *part = &tables->parts.items[tables->hand];
		__u8 *mark =
			&tables->sampler->use_marks[USE_MARK(part->last.table, part->last.part)];
		if (*mark && spared++ < tables->parts.count) {
			*mark = 0;
			part->used_ns = now_ns;
			continue;
		}
		if (part->used_ns + RECENT_USE_NS > now_ns)
			budget_bind(BUDGET_TABLES);
		evict(tables, part);
	}
}

static void pad(struct table_chunk *chunk, size_t count)
{
	for (size_t i = count; i < CHUNK_ROWS; i++)
		chunk->rows[i] = chunk->rows[count - 1];
}

/* Puts the part's first chunk last, so that no walk finds it before the others. */
static void fill_chunks(struct kernel_tables *tables, const struct unwind_table *part,
			struct table_chunk *chunks, size_t count)
{
	const struct unwind_row *rows = part->rows.items;
	AUTO(free) uint16_t *indexes = xcalloc(part->rules.count, sizeof(*indexes));
	struct table_chunk *index = &chunks[count - 1];

	for (size_t i = 0; i < part->rules.count; i++)
		indexes[i] = load_rule(tables, &part->rules.items[i]);
	for (size_t first = 0, number = 0; first < part->rows.count;
	     first += CHUNK_ROWS, number++) {
		size_t used = MIN(part->rows.count - first, CHUNK_ROWS);
		struct table_chunk *chunk = &chunks[number];

		for (size_t i = 0; i < used; i++)
			chunk->rows[i] = (struct chunk_row){(uint16_t)rows[first + i].start,
							    indexes[rows[first + i].rule]};
		pad(chunk, used);
		chunk->end =
			first + used < part->rows.count ? (uint16_t)rows[first + used].start : 0;
		if (count > 1)
			index->rows[number] =
				(struct chunk_row){chunk->rows[0].start, (uint16_t)(number + 1)};
	}
	index->is_index = count > 1;
	if (count > 1)
		pad(index, count - 1);
}

void kernel_tables_load(struct kernel_tables *tables, struct binary *binary, uint64_t elf_vaddr)
{
	uint64_t offset = elf_vaddr - table_base(binary);
	struct chunk_key last = {table_id(tables, binary), (uint16_t)(offset / TABLE_PART_SIZE)};

	if (offset > UINT32_MAX || idmap_find(&tables->loaded, idmap_pair(last.table, last.part)))
		return;

	const struct unwind_table *part = unwinder_part(tables->unwinder, binary, elf_vaddr);
	size_t leaves = part ? howmany(part->rows.count, CHUNK_ROWS) : 0;
	uint32_t count = (uint32_t)(leaves + (leaves > 1));
	if (count > most_chunks())
		budget_bind(BUDGET_TABLES);
	if (!leaves || leaves > CHUNK_ROWS || count > most_chunks())
		return;

	AUTO(free) struct table_chunk *chunks = xcalloc(count, sizeof(*chunks));
	AUTO(free) struct chunk_key *keys = xcalloc(count, sizeof(*keys));
	for (uint32_t i = 0; i < count; i++)
		keys[i] = (struct chunk_key){last.table, last.part, (uint16_t)((i + 1) % count)};
	last.number = (uint16_t)(count - 1);
	fill_chunks(tables, part, chunks, count);
	make_room(tables, count);
	if (bpf_map_update_batch(tables->sampler->chunks_fd, keys, chunks, &count, NULL) < 0) {
		delete_chunks(tables, last);
		return;
	}
	tables->chunk_count += count;
	idmap_slot(&tables->loaded, idmap_pair(last.table, last.part));
	vec_push(&tables->parts, (struct loaded_part){last, monotonic_ns()});
}

void kernel_tables_load_whole(struct kernel_tables *tables, struct binary *binary)
{
	uint64_t left = MOST_CODE_LOADED_WHOLE;

	if (tables->whole.count > MOST_REMEMBERED)
		idmap_deinit(&tables->whole);
	if ((*idmap_slot(&tables->whole, table_id(tables, binary)))++)
		return;
	vec_foreach (segment, &binary_file(binary)->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    segment->p_filesz > left)
			continue;
		left -= segment->p_filesz;

		uint64_t lead = segment->p_vaddr % TABLE_PART_SIZE;
		for (uint64_t at = 0;
		     at < lead + segment->p_filesz && tables->chunk_count < most_chunks() / 2;
		     at += TABLE_PART_SIZE)
			kernel_tables_load(tables, binary, segment->p_vaddr - lead + at);
	}
}

void kernel_tables_clear(struct kernel_tables *tables)
{
	const struct unwind_rule frame_pointer = {.kind = RULE_FRAME_POINTER};

	while (tables->parts.count)
		evict(tables, &vec_last(&tables->parts));
	tables->id_base = tables->highest_id;
	interner_deinit(&tables->rules);
	interner_add(&tables->rules, SPAN_OF_OBJECT(frame_pointer));
	tables->lacks_rules = false;
}
