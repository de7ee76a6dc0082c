/* The formats are in Linux's tools/perf/Documentation: jit-interface and jitdump-specification. */
#include "symbolize/jit/jit_table.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "base/bisect.h"
#include "base/cursor.h"
#include "base/quantity.h"
#include "base/words.h"
#include "symbolize/budget.h"

enum {
	SMALL_SIZE = 64 * 1024,
	BYTES_PER_ENTRY = 160, /* with its range, its link, and room to grow */
	PAGE_SHIFT = 12,
	MOST_LINKED_PAGES = 256, /* of one entry */
	MOST_VISITED_LINKS = 4096,
	JITDUMP_FLAGS_AT = 32,
	JITDUMP_COUNTS_CYCLES = 1,
	MAX_NAME_SIZE = 4096,
	V8_CODE_ALIGNMENT = 16, /* at least */

	JITDUMP_MAGIC = 0x4a695444,
	JITDUMP_HEADER_SIZE = 40,
	RECORD_HEADER_SIZE = 16,
	RECORD_CODE_LOAD = 0,
	RECORD_CODE_MOVE = 1,
	RECORD_PREFIX_SIZE = 2 * MAX_NAME_SIZE, /* all that is read of a record */
};

static _Atomic size_t shared_size;

void jit_table_deinit(struct jit_table *table)
{
	vec_deinit(&table->entries);
	range_map_deinit(&table->latest);
	idmap_deinit(&table->pages);
	vec_deinit(&table->links);
	interner_deinit(&table->names);
	shared_size -= table->size;
	table->size = 0;
}

static void make_room(struct jit_table *table)
{
	size_t size = table->entries.count * BYTES_PER_ENTRY + table->names.byte_count +
		      table->links.count * sizeof(struct jit_link) +
		      table->pages.capacity * sizeof(struct idmap_entry);

	shared_size += size - table->size;
	table->size = size;

	/* Addresses that were sampled are few, and are what it is for. */
	if (shared_size <= budget_bytes(BUDGET_PERF_MAPS) || size <= SMALL_SIZE ||
	    (table->only && size <= budget_bytes(BUDGET_PERF_MAPS)))
		return;
	budget_bind(BUDGET_PERF_MAPS);
	jit_table_deinit(table);
	table->has_dropped = true;
}

static void add_entry(struct jit_table *table, uint64_t start, uint64_t size, struct span name,
		      struct time_span written)
{
	uint32_t number = (uint32_t)table->entries.count;

	vec_push(&table->entries, (struct jit_entry){start, (uint32_t)MIN(size, UINT32_MAX),
						     interner_add(&table->names, name), written});
	range_map_put(&table->latest, (struct range){start, start + size, number});
	for (uint64_t i = 0, first = start >> PAGE_SHIFT;
	     size && i < MOST_LINKED_PAGES && first + i <= (start + size - 1) >> PAGE_SHIFT; i++) {
		uint64_t *last = idmap_slot(&table->pages, first + i);

		vec_push(&table->links, (struct jit_link){number, (uint32_t)*last});
		*last = table->links.count;
	}
}

/* One byte for each, so that these older entries hide no newer one. */
static void add_wanted_addresses(struct jit_table *table, uint64_t start, uint64_t size,
				 struct span name)
{
	const struct {
		uint64_t address;
	} *wanted = (const void *)table->only->items;

	for (size_t i = start ? UPPER_BOUND(wanted, table->only->count, address, start - 1) : 0;
	     i < table->only->count && wanted[i].address - start < size; i++)
		add_entry(table, wanted[i].address, 1, name, table->written);
}

/* V8 lists its bytecode too. That is never sampled, and lies at ever new places in the heap. */
static bool is_v8_bytecode(uint64_t start, struct span name)
{
	return start % V8_CODE_ALIGNMENT && span_contains(take_first_word(&name), SPAN(":~"));
}

static bool add_code(struct jit_table *table, uint64_t start, uint64_t size, struct span name,
		     struct time_span written)
{
	if (!name.size || start + size < start)
		return false;
	if (is_v8_bytecode(start, name))
		return true;
	if (name.size > MAX_NAME_SIZE)
		name.size = MAX_NAME_SIZE;
	if (table->only)
		add_wanted_addresses(table, start, size, name);
	else
		add_entry(table, start, size, name, written);
	return true;
}

/*
 * Code is written down about when it is made, so an entry holds from then until the next one for
 * its address. The first also serves for all earlier times: a JVM lists its code only when asked.
 */
enum jit_answer jit_table_lookup(const struct jit_table *table, uint64_t address,
				 struct time_span when, struct span *ret)
{
	uint64_t number;

	if (!range_map_find(&table->latest, address, &number))
		return JIT_UNKNOWN;

	const struct jit_entry *entry = &table->entries.items[number];
	const uint64_t *last = idmap_find(&table->pages, address >> PAGE_SHIFT);
	enum jit_answer answer = JIT_NAMED;
	size_t visited = 0;
	for (uint64_t link = last ? *last : 0; link; link = table->links.items[link - 1].earlier) {
		const struct jit_entry *earlier =
			&table->entries.items[table->links.items[link - 1].entry];

		if (++visited > MOST_VISITED_LINKS) {
			answer = entry->written.until_ns <= when.from_ns ? JIT_NAMED_THEN
									 : JIT_AMBIGUOUS;
			break;
		}
		if (earlier >= entry || address - earlier->start >= earlier->size)
			continue;
		if (earlier->name != entry->name) {
			answer = JIT_NAMED_THEN;
			if (entry->written.until_ns <= when.from_ns)
				break;
			if (entry->written.from_ns <= when.until_ns)
				return JIT_AMBIGUOUS;
		}
		entry = earlier;
	}
	*ret = interner_get(&table->names, entry->name);
	return answer;
}

size_t jit_table_read_map(struct jit_table *table, struct span bytes)
{
	struct span rest = bytes;
	uint64_t start;
	uint64_t size;

	span_drop_prefix(&rest, SPAN("\xef\xbb\xbf"));

	/* A line without its end is still being written. */
	while (span_contains(rest, SPAN("\n"))) {
		struct span line = span_trim(span_cut(&rest, '\n'));

		make_room(table);
		if (line.size && !(parse_hex(take_first_word(&line), &start) &&
				   parse_hex(take_first_word(&line), &size) &&
				   add_code(table, start, size, line, table->written)))
			table->damaged_count++;
	}
	return bytes.size - rest.size;
}

uint32_t jitdump_header_size(struct span bytes)
{
	struct cursor in = cursor_over(bytes);
	uint32_t magic = cursor_u32(&in);

	cursor_u32(&in); /* version */

	uint32_t size = cursor_u32(&in);

	return magic == JITDUMP_MAGIC && size >= JITDUMP_HEADER_SIZE ? size : 0;
}

bool jitdump_has_clock_times(struct span bytes)
{
	struct cursor in = cursor_over(bytes);

	cursor_seek(&in, JITDUMP_FLAGS_AT);
	return !(cursor_u64(&in) & JITDUMP_COUNTS_CYCLES);
}

static bool read_record(struct jit_table *table, uint32_t type, uint64_t time_ns, struct cursor in)
{
	if (type != RECORD_CODE_LOAD && type != RECORD_CODE_MOVE)
		return true;
	make_room(table);
	cursor_skip(&in, 2 * sizeof(uint32_t) + sizeof(uint64_t)); /* pid, tid, vma */

	uint64_t old_start = type == RECORD_CODE_MOVE ? cursor_u64(&in) : 0;
	uint64_t start = cursor_u64(&in);
	uint64_t size = cursor_u64(&in);

	cursor_u64(&in); /* index */

	struct span name = SPAN("");
	if (type == RECORD_CODE_LOAD)
		name = cursor_string(&in);
	else if (jit_table_lookup(table, old_start, LATEST_TIME, &name) == JIT_UNKNOWN &&
		 table->has_dropped)
		return true;
	return !in.failed &&
	       add_code(table, start, size, name,
			table->trusts_dump_times ? (struct time_span){time_ns, time_ns}
						 : table->written);
}

uint64_t jit_table_read_dump(struct jit_table *table, struct span bytes, uint64_t available)
{
	uint64_t at = 0;

	while (at + RECORD_HEADER_SIZE <= bytes.size) {
		struct cursor in = cursor_over(span_skip(bytes, at));
		uint32_t type = cursor_u32(&in);
		uint32_t size = cursor_u32(&in);
		uint32_t prefix_size = size < RECORD_PREFIX_SIZE ? size : RECORD_PREFIX_SIZE;

		/* Some writers extend the file with zeros before they fill it. */
		if (size < RECORD_HEADER_SIZE) {
			table->damaged_count += type || size;
			break;
		}
		if (at + size > available || at + prefix_size > bytes.size)
			break;
		uint64_t time_ns = cursor_u64(&in);
		if (!read_record(table, type, time_ns,
				 cursor_part(&in, prefix_size - RECORD_HEADER_SIZE)))
			table->damaged_count++;
		at += size;
	}
	return at;
}
