/*
 * V8 embeds them as a blob of code and a blob of data, whose table gives each one's place. As it
 * starts it stores pointers to both in static variables. So the candidates are the words in .bss
 * that point into the binary, and the right two are those whose table fits the padding in the code.
 */
#include "symbolize/runtimes/v8/builtins.h"

#include "base/bisect.h"
#include "bpf/shared/generated_code.h"
#include "symbolize/runtimes/v8/code.h"

enum {
	LARGEST_BSS = 16 * 1024 * 1024,
	MOST_CANDIDATES = 4096,
	MOST_BUILTINS = 8192,
	LONGEST_NAME = 256,
	NAME_ROW_SIZE = 24,
	TABLE_AT = 24, /* after three hashes */
	CODE_ALIGNMENT = 32,
	LONGEST_PADDING = 64,
	PADDING = 0xcc,
	ROWS_CHECKED = 32,
	LARGEST_INTERPRETER = 4096,
};

/* Each row starts with an offset and a size. */
struct table {
	uint64_t address, row_size;
};

static struct v8_builtin read_row(struct target_memory *memory, struct table table, size_t index)
{
	uint64_t row = target_memory_number(memory, table.address + index * table.row_size, 8);

	return (struct v8_builtin){(uint32_t)row, (uint32_t)(row >> 32)};
}

/* The first two builtins lie side by side at the start, which also tells the size of a row. */
static bool find_table(struct target_memory *memory, uint64_t data, struct table *ret)
{
	*ret = (struct table){data + TABLE_AT};

	struct v8_builtin first = read_row(memory, *ret, 0);
	for (ret->row_size = 12; !first.start && first.size && ret->row_size <= 32;
	     ret->row_size += 4) {
		uint32_t next = read_row(memory, *ret, 1).start;

		if (next % CODE_ALIGNMENT == 0 && next - first.size - 1 < LONGEST_PADDING)
			return true;
	}
	return false;
}

static bool table_fits(struct target_memory *memory, struct table table, uint64_t code)
{
	for (size_t i = 0; i < ROWS_CHECKED; i++) {
		struct v8_builtin row = read_row(memory, table, i);

		if (!row.size || row.start % CODE_ALIGNMENT ||
		    target_memory_number(memory, code + row.start + row.size, 1) != PADDING)
			return false;
	}
	return target_memory_number(memory, code, 1) != PADDING;
}

static void find_candidates(const struct v8_heap *heap, uint64_t load_bias, u64_vec *ret)
{
	const struct v8_facts *facts = heap->facts;
	SCOPED(buffer_deinit) struct buffer bss = {0};
	uint64_t word;

	if (facts->bss_end - facts->bss_start <= LARGEST_BSS)
		target_memory_append(heap->memory, load_bias + facts->bss_start,
				     facts->bss_end - facts->bss_start, &bss);
	for (size_t at = 0; at + sizeof(word) <= bss.size && ret->count < MOST_CANDIDATES;
	     at += sizeof(word)) {
		memcpy(&word, bss.data + at, sizeof(word));
		if (word - load_bias > facts->image_start && word - load_bias < facts->bss_start &&
		    word % 4 == 0 && (!ret->count || word != vec_last(ret)))
			vec_push(ret, word);
	}
}

/* Returns the code's address, or 0. */
static uint64_t find_blobs(const struct v8_heap *heap, uint64_t load_bias, struct table *ret)
{
	enum { MOST_TABLES = 16 };
	SCOPED(vec_deinit) u64_vec candidates = {0};
	size_t table_count = 0;

	find_candidates(heap, load_bias, &candidates);
	vec_foreach (data, &candidates) {
		if (!find_table(heap->memory, *data, ret) || ++table_count > MOST_TABLES)
			continue;
		vec_foreach (code, &candidates)
			if (*code % CODE_ALIGNMENT == 0 && table_fits(heap->memory, *ret, *code))
				return *code;
	}
	return 0;
}

static void note_interpreter(struct target_memory *memory, struct v8_builtin builtin,
			     struct v8_layout *layout)
{
	SCOPED(buffer_deinit) struct buffer code = {0};
	const uint32_t prologue = SETS_FRAME_POINTER;

	if (builtin.size > LARGEST_INTERPRETER ||
	    !target_memory_append(memory, layout->builtins + builtin.start, builtin.size, &code))
		return;

	const char *found = memmem(buffer_text(&code), code.size, &prologue, sizeof(prologue));
	if (!found)
		return;
	layout->interpreter = builtin.start;
	layout->interpreter_framed =
		builtin.start + (uint32_t)(found - code.data) + sizeof(prologue);
	layout->interpreter_end = builtin.start + builtin.size;
}

/* Nothing gives their number, but the bytecode handlers come last, and the first is Wide's. */
static void read_builtins(const struct v8_heap *heap, uint64_t names, struct table table,
			  struct v8_layout *layout, v8_builtin_vec *ret)
{
	SCOPED(buffer_deinit) struct buffer name = {0};
	bool in_handlers = false;

	for (size_t i = 0; i < MOST_BUILTINS; i++) {
		struct v8_builtin builtin = read_row(heap->memory, table, i);
		uint64_t end = (uint64_t)builtin.start + builtin.size;

		name.size = 0;
		builtin.name = target_memory_number(heap->memory, names + i * NAME_ROW_SIZE, 8);
		if (!target_memory_append_string(heap->memory, builtin.name, LONGEST_NAME, &name) ||
		    end > V8_BUILTIN_CHUNKS * V8_CHUNK_SIZE ||
		    (in_handlers && !span_ends_with(buffer_span(&name), SPAN("Handler"))))
			return;
		if (span_equal(buffer_span(&name), SPAN("InterpreterEntryTrampoline")))
			note_interpreter(heap->memory, builtin, layout);
		if (span_equal(buffer_span(&name), SPAN("WideHandler"))) {
			in_handlers = true;
			layout->handlers = builtin.start;
		}
		if (end > layout->builtins_size)
			layout->builtins_size = (uint32_t)end;
		vec_push(ret, builtin);
	}
}

static int compare_builtins(const void *a, const void *b)
{
	return COMPARE(((const struct v8_builtin *)a)->start,
		       ((const struct v8_builtin *)b)->start);
}

bool v8_builtins_find(const struct v8_heap *heap, uint64_t load_bias, struct v8_layout *layout,
		      v8_builtin_vec *ret)
{
	struct table table;

	layout->builtins = find_blobs(heap, load_bias, &table);
	if (!layout->builtins)
		return false;
	read_builtins(heap, load_bias + heap->facts->builtin_names, table, layout, ret);
	vec_sort(ret, compare_builtins);
	for (uint64_t i = 0; i * V8_CHUNK_SIZE < layout->builtins_size; i++)
		layout->chunk_hashes[i] =
			v8_code_identity_at(heap, layout->builtins + i * V8_CHUNK_SIZE);
	return layout->interpreter_end && layout->handlers;
}

bool v8_builtins_name(const struct v8_heap *heap, const v8_builtin_vec *builtins, uint64_t offset,
		      struct buffer *out)
{
	const struct v8_builtin *builtin = vec_floor(builtins, start, offset);

	buffer_add(out, SPAN("Builtins_"));
	return builtin && offset - builtin->start < builtin->size &&
	       target_memory_append_string(heap->memory, builtin->name, LONGEST_NAME, out);
}
