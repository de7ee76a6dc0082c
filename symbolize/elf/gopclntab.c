/* The layouts are pcHeader, moduledata, _func and inlinedCall in Go's package runtime. */
#include "symbolize/elf/gopclntab.h"

#include "base/cursor.h"
#include "symbolize/elf/symtab.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define NONE UINT32_MAX

enum {
	WORD = 8,
	HEADER_SIZE = 9 * WORD,
	MAX_FUNCTIONS = 4 * 1024 * 1024,
	MAX_SCAN_SIZE = 256 * 1024 * 1024,
	MAX_VALUES_SIZE = 256 * 1024, /* of one function's table */
	MAX_INLINE_DEPTH = 64,
	VALUES_INLINE_INDEX = 2,
	DATA_INLINE_TREE = 3,

	/* Words of moduledata. Go 1.20 put two more before the last. */
	MODULE_TEXT = 22,
	MODULE_FUNCTION_DATA = 38,
};

struct function {
	uint32_t start, end; /* from the start of the text */
	uint32_t name, file_values, line_values, unit;
	uint32_t inline_values, inline_tree; /* or NONE */
};

static struct cursor cursor_at(const struct gopclntab *table, struct span part, uint64_t offset,
			       uint64_t size)
{
	return cursor_over(elf_file_read(table->file, part, offset, size));
}

static uint32_t u32_at(const struct gopclntab *table, struct span part, uint64_t offset)
{
	struct cursor in = cursor_at(table, part, offset, sizeof(uint32_t));
	uint32_t value = cursor_u32(&in);

	return in.failed ? NONE : value;
}

static uint64_t word_at(const struct gopclntab *table, struct span part, size_t index)
{
	struct cursor in = cursor_at(table, part, index * WORD, WORD);

	return cursor_u64(&in);
}

static bool read_header(struct gopclntab *table, struct span bytes)
{
	struct span *parts[] = {&table->names, &table->units, &table->files, &table->values,
				&table->functions};
	struct cursor in = cursor_over(bytes);
	uint32_t magic = cursor_u32(&in);

	if ((magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) || cursor_u16(&in))
		return false;
	table->has_start_lines = magic == MAGIC_GO_1_20;
	table->instruction_size = cursor_u8(&in);
	if (cursor_u8(&in) != WORD)
		return false;
	table->function_count = cursor_u64(&in);
	cursor_u64(&in); /* the number of files */
	table->text_vaddr = cursor_u64(&in);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		uint64_t offset = cursor_u64(&in);

		if (offset < HEADER_SIZE || offset > bytes.size)
			return false;
		*parts[i] = span_skip(bytes, offset);
	}
	return table->function_count <= MAX_FUNCTIONS &&
	       table->function_count < table->functions.size / (2 * sizeof(uint32_t));
}

/* An external linker may merge the table into a larger section. Gives its address. */
static bool find_header(struct gopclntab *table, uint64_t *ret_vaddr)
{
	static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
	const struct elf_section *section = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(homes) && !section; i++)
		section = elf_file_section(table->file, homes[i]);
	if (!section || (!strstr(section->name, "gopclntab") &&
			 !elf_file_section(table->file, ".go.buildinfo")))
		return false;
	for (size_t at = 0; at < section->bytes.size && at < MAX_SCAN_SIZE; at += WORD) {
		if (read_header(table, span_skip(section->bytes, at))) {
			*ret_vaddr = section->header.sh_addr + at;
			return true;
		}
	}
	return false;
}

/* moduledata has no symbol in a stripped file, but it starts with pointers to the table. */
static struct span find_module_data(const struct gopclntab *table, uint64_t table_vaddr)
{
	const struct elf_file *file = table->file;
	const struct elf_section *section =
		elf_file_section(file, ".go.module") ?: elf_file_section(file, ".noptrdata");
	struct span header = elf_file_bytes_at(file, table_vaddr);
	uint64_t start[] = {table_vaddr, table_vaddr + (uint64_t)(table->names.data - header.data)};

	if (!section || !header.size)
		return SPAN("");

	struct span bytes = elf_file_read(file, section->bytes, 0, MAX_SCAN_SIZE);
	const char *found = memmem(bytes.data, bytes.size, start, sizeof(start));

	return found ? span_skip(bytes, (size_t)(found - bytes.data)) : SPAN("");
}

/* Newer headers leave it out. Under an external linker it is not the start of .text. */
static uint64_t find_text(const struct gopclntab *table, struct span module)
{
	const struct elf_section *text = elf_file_section(table->file, ".text");
	uint64_t vaddr = table->text_vaddr ?: word_at(table, module, MODULE_TEXT);
	GElf_Sym symbol;

	if (vaddr)
		return vaddr;
	if (symtab_find(table->file, SHT_SYMTAB, "runtime.text", &symbol))
		return symbol.st_value;

	/* C's start-up code brings .init along, and goes first. */
	return text && !elf_file_section(table->file, ".init") ? text->header.sh_addr : 0;
}

bool gopclntab_init(struct gopclntab *table, const struct elf_file *file)
{
	uint64_t table_vaddr;

	*table = (struct gopclntab){.file = file};
	if (!find_header(table, &table_vaddr))
		return false;

	struct span module = find_module_data(table, table_vaddr);
	uint64_t data_vaddr =
		word_at(table, module, MODULE_FUNCTION_DATA + (table->has_start_lines ? 2 : 0));

	table->text_vaddr = find_text(table, module);
	table->function_data = data_vaddr ? elf_file_bytes_at(file, data_vaddr) : SPAN("");
	elf_file_release(file);
	return table->text_vaddr;
}

/* The index is pairs of a function's start and the offset of its record, then the last end. */
static uint32_t function_start(const struct gopclntab *table, size_t index)
{
	return u32_at(table, table->functions, 2 * index * sizeof(uint32_t));
}

static bool read_function(const struct gopclntab *table, size_t index, struct function *ret)
{
	enum { MAX_RECORD_SIZE = 256 };
	uint32_t offset = u32_at(table, table->functions, (2 * index + 1) * sizeof(uint32_t));
	struct cursor in = cursor_at(table, table->functions, offset, MAX_RECORD_SIZE);

	ret->start = cursor_u32(&in);
	ret->end = function_start(table, index + 1);
	ret->name = cursor_u32(&in);
	cursor_skip(&in, 3 * sizeof(uint32_t)); /* arguments, deferreturn, frame sizes */
	ret->file_values = cursor_u32(&in);
	ret->line_values = cursor_u32(&in);

	uint32_t values_count = cursor_u32(&in);

	ret->unit = cursor_u32(&in);
	if (table->has_start_lines)
		cursor_u32(&in);
	cursor_skip(&in, 3); /* kind, flags, padding */

	uint8_t data_count = cursor_u8(&in);
	struct span values = cursor_bytes(&in, values_count * sizeof(uint32_t));
	struct span data = cursor_bytes(&in, data_count * sizeof(uint32_t));

	ret->inline_values = u32_at(table, values, VALUES_INLINE_INDEX * sizeof(uint32_t));
	ret->inline_tree = u32_at(table, data, DATA_INLINE_TREE * sizeof(uint32_t));
	return !in.failed;
}

/* A table of values is pairs of steps, in the value and in the address. NONE if it has none. */
static uint32_t value_at(const struct gopclntab *table, uint32_t values, uint64_t code_offset)
{
	struct cursor in = cursor_at(table, table->values, values ?: NONE, MAX_VALUES_SIZE);
	uint32_t value = NONE;

	for (uint64_t end = 0;;) {
		uint32_t step = (uint32_t)cursor_uleb(&in);

		if (in.failed || (!step && in.at > 1))
			return NONE;
		value += step & 1 ? ~(step >> 1) : step >> 1;
		end += cursor_uleb(&in) * table->instruction_size;
		if (code_offset < end)
			return value;
	}
}

static struct named_frame frame_at(const struct gopclntab *table, const struct function *function,
				   uint32_t name, uint64_t code_offset)
{
	uint32_t file = value_at(table, function->file_values, code_offset);
	uint32_t line = value_at(table, function->line_values, code_offset);
	uint32_t path =
		u32_at(table, table->units, ((uint64_t)function->unit + file) * sizeof(uint32_t));

	return (struct named_frame){
		.name = elf_file_string(table->file, table->names, name),
		.file = elf_file_string(table->file, table->files, path),
		.line = line == NONE ? 0 : line,
	};
}

/* Gives the callee's name, and moves `*code_offset` to an instruction that stands for the call. */
static bool leave_inlined_call(const struct gopclntab *table, const struct function *function,
			       uint64_t *code_offset, uint32_t *ret_name)
{
	uint32_t index = value_at(table, function->inline_values, *code_offset);

	if (index == NONE || function->inline_tree == NONE)
		return false;

	uint64_t name_offset =
		function->inline_tree +
		(table->has_start_lines ? index * UINT64_C(16) + 4 : index * UINT64_C(20) + 12);
	uint32_t call = u32_at(table, table->function_data, name_offset + sizeof(uint32_t));

	if (call >= function->end - function->start)
		return false;
	*ret_name = u32_at(table, table->function_data, name_offset);
	*code_offset = call;
	return true;
}

void gopclntab_lookup(const struct gopclntab *table, uint64_t elf_vaddr, named_frame_vec *ret)
{
	uint64_t offset = elf_vaddr - table->text_vaddr;
	struct named_frame inlined[MAX_INLINE_DEPTH];
	struct function function;
	size_t low = 0;
	size_t depth = 0;

	ret->count = 0;
	for (size_t high = table->function_count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (function_start(table, middle) <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || !read_function(table, low - 1, &function) || offset >= function.end)
		return;
	offset -= function.start;
	for (; depth < MAX_INLINE_DEPTH; depth++) {
		uint64_t inside = offset;
		uint32_t name;

		if (!leave_inlined_call(table, &function, &offset, &name))
			break;
		inlined[depth] = frame_at(table, &function, name, inside);
	}
	vec_push(ret, frame_at(table, &function, function.name, offset));
	while (depth)
		vec_push(ret, inlined[--depth]);
}

bool gopclntab_find(const struct gopclntab *table, const char *name, uint64_t *ret_vaddr,
		    uint64_t *ret_size)
{
	struct span wanted = {name, strlen(name) + 1};
	struct function function;

	for (size_t i = 0; i < table->function_count; i++) {
		uint32_t record = u32_at(table, table->functions, (2 * i + 1) * sizeof(uint32_t));
		uint32_t its_name = u32_at(table, table->functions, record + sizeof(uint32_t));

		if (span_equal(elf_file_read(table->file, table->names, its_name, wanted.size),
			       wanted) &&
		    read_function(table, i, &function)) {
			*ret_vaddr = table->text_vaddr + function.start;
			*ret_size = function.end - function.start;
			return true;
		}
	}
	return false;
}
