/* The formats are in Linux's tools/perf/Documentation: jit-interface and jitdump-specification. */
#include "symbolize/jit/jit_table.h"

#include "base/cursor.h"
#include "base/quantity.h"
#include "base/words.h"

enum {
	MAX_RANGES = 512 * 1024,
	MAX_NAME_BYTES = 32 * 1024 * 1024,
	MAX_NAME_SIZE = 4096,
	V8_CODE_ALIGNMENT = 16, /* at least */

	JITDUMP_MAGIC = 0x4a695444,
	JITDUMP_HEADER_SIZE = 40,
	RECORD_HEADER_SIZE = 16,
	RECORD_CODE_LOAD = 0,
	RECORD_CODE_MOVE = 1,
	RECORD_PREFIX_SIZE = 2 * MAX_NAME_SIZE, /* all that is read of a record */
};

void jit_table_deinit(struct jit_table *table)
{
	range_map_deinit(&table->code);
	interner_deinit(&table->names);
	table->names = (struct interner){0};
}

static void make_room(struct jit_table *table)
{
	if (range_map_count(&table->code) < MAX_RANGES &&
	    table->names.byte_count < MAX_NAME_BYTES && interner_count(&table->names) < MAX_RANGES)
		return;
	jit_table_deinit(table);
	table->overflowed = true;
}

/* V8 lists its bytecode too. That is never sampled, and lies at ever new places in the heap. */
static bool is_v8_bytecode(uint64_t start, struct span name)
{
	return start % V8_CODE_ALIGNMENT && span_contains(take_first_word(&name), SPAN(":~"));
}

static bool add_code(struct jit_table *table, uint64_t start, uint64_t size, struct span name)
{
	if (!name.size || start + size < start)
		return false;
	if (is_v8_bytecode(start, name))
		return true;
	if (name.size > MAX_NAME_SIZE)
		name.size = MAX_NAME_SIZE;
	range_map_put(&table->code,
		      (struct range){start, start + size, interner_add(&table->names, name)});
	return true;
}

struct span jit_table_lookup(const struct jit_table *table, uint64_t address)
{
	uint64_t name;

	if (!range_map_find(&table->code, address, &name))
		return SPAN("");
	return interner_get(&table->names, (uint32_t)name);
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
				   add_code(table, start, size, line)))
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

static bool read_record(struct jit_table *table, uint32_t type, struct cursor in)
{
	if (type != RECORD_CODE_LOAD && type != RECORD_CODE_MOVE)
		return true;
	make_room(table);
	cursor_skip(&in, 2 * sizeof(uint32_t) + sizeof(uint64_t)); /* pid, tid, vma */

	uint64_t old_start = type == RECORD_CODE_MOVE ? cursor_u64(&in) : 0;
	uint64_t start = cursor_u64(&in);
	uint64_t size = cursor_u64(&in);

	cursor_u64(&in); /* index */

	struct span name =
		type == RECORD_CODE_MOVE ? jit_table_lookup(table, old_start) : cursor_string(&in);

	return !in.failed && add_code(table, start, size, name);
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
		cursor_u64(&in); /* time */
		if (!read_record(table, type, cursor_part(&in, prefix_size - RECORD_HEADER_SIZE)))
			table->damaged_count++;
		at += size;
	}
	return at;
}
