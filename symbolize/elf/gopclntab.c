/* The layouts are pcHeader, moduledata, _func and inlinedCall in Go's package runtime. */
#include "symbolize/elf/gopclntab.h"

#include "base/cursor.h"
#include "symbolize/elf/pointers.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define NONE UINT32_MAX

enum {
	WORD = 8,
	HEADER_SIZE = 9 * WORD,
	MAX_FUNCTIONS = 4 * 1024 * 1024,
	MAX_SCAN_SIZE = 1024 * 1024 * 1024,
	SCAN_STEP = 256 * 1024,
	MAX_HEADERS = 16,	      /* that are tried in one file */
	MAX_VALUES_SIZE = 256 * 1024, /* of one function's table */
	MAX_INLINE_DEPTH = 64,
	VALUES_INLINE_INDEX = 2,
	DATA_INLINE_TREE = 3,
	FLAG_ASSEMBLY = 4,

	/* Words of moduledata. Go 1.20 put two more before the last. */
	MODULE_TEXT = 22,
	MODULE_FUNCTION_DATA = 38,
};

/* What a function has, inlined or not. */
struct declaration {
	uint32_t name, start_line;
};

struct function {
	uint32_t start, end; /* from the start of the text */
	struct declaration declaration;
	uint32_t frame_size_values, file_values, line_values, unit;
	bool is_assembly;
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

static bool is_magic(uint32_t word)
{
	return word == MAGIC_GO_1_18 || word == MAGIC_GO_1_20;
}

static bool read_header(struct gopclntab *table, struct span bytes)
{
	struct span *parts[] = {&table->names, &table->units, &table->files, &table->values,
				&table->functions};
	struct cursor in = cursor_over(bytes);
	uint32_t magic = cursor_u32(&in);

	if (!is_magic(magic) || cursor_u16(&in))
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

/*
 * moduledata has no symbol in a stripped file, but it starts with pointers to the table's header
 * and names. It has the start of the text, which newer headers leave out, and which under an
 * external linker is not the start of .text.
 */
static bool read_module_data(struct gopclntab *table, struct span bytes, uint64_t table_vaddr)
{
	const struct elf_file *file = table->file;
	uint64_t module_vaddr;

	if (!pointers_find_pair(file, table_vaddr,
				table_vaddr + (uint64_t)(table->names.data - bytes.data),
				&module_vaddr))
		return false;

	uint64_t data_word = MODULE_FUNCTION_DATA + (table->has_start_lines ? 2 : 0);
	uint64_t data_vaddr = pointers_read(file, module_vaddr + data_word * WORD);

	table->text_vaddr = pointers_read(file, module_vaddr + (uint64_t)MODULE_TEXT * WORD);
	table->function_data = data_vaddr ? elf_file_bytes_at(file, data_vaddr) : SPAN("");
	return true;
}

/* The offset of the first aligned magic number from `at` on, or the size of `bytes`. */
static size_t find_magic(const struct elf_file *file, struct span bytes, size_t at)
{
	for (; at < bytes.size; at += SCAN_STEP) {
		struct span part = elf_file_read(file, bytes, at, SCAN_STEP);

		for (size_t i = 0; i + WORD <= part.size; i += WORD) {
			uint32_t word;

			memcpy(&word, part.data + i, sizeof(word));
			if (is_magic(word))
				return at + i;
		}
	}
	return bytes.size;
}

/*
 * For a table that an external linker merged into another section, or a file that has no section
 * headers. A program may embed other programs, so only a table that moduledata points to counts.
 */
static bool search_segments(struct gopclntab *table)
{
	const struct elf_file *file = table->file;
	size_t bytes_left = MAX_SCAN_SIZE, headers_left = MAX_HEADERS;

	/* Data comes after code. */
	for (size_t i = file->segments.count; i--;) {
		const GElf_Phdr *segment = &file->segments.items[i];
		struct span bytes = elf_file_bytes_at(file, segment->p_vaddr);

		if (segment->p_type != PT_LOAD || bytes.size > bytes_left)
			continue;
		bytes_left -= bytes.size;
		for (size_t at = -segment->p_vaddr % WORD;
		     headers_left && (at = find_magic(file, bytes, at)) < bytes.size; at += WORD) {
			if (!read_header(table, span_skip(bytes, at)))
				continue;
			if (read_module_data(table, span_skip(bytes, at), segment->p_vaddr + at))
				return true;
			headers_left--;
		}
	}
	return false;
}

static bool find_table(struct gopclntab *table)
{
	const struct elf_file *file = table->file;
	const struct elf_section *section =
		elf_file_section(file, ".gopclntab")
			?: elf_file_section(file, ".data.rel.ro.gopclntab");

	if (section && read_header(table, section->bytes)) {
		read_module_data(table, section->bytes, section->header.sh_addr);
		return true;
	}

	/* Whatever links Go code keeps its .noptrdata. Other files need no search. */
	return (!file->sections.count || elf_file_section(file, ".noptrdata")) &&
	       search_segments(table);
}

bool gopclntab_init(struct gopclntab *table, const struct elf_file *file)
{
	*table = (struct gopclntab){.file = file};

	bool is_found = find_table(table);

	elf_file_release(file);
	return is_found && table->text_vaddr;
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
	ret->declaration.name = cursor_u32(&in);
	cursor_skip(&in, 2 * sizeof(uint32_t)); /* arguments, deferreturn */
	ret->frame_size_values = cursor_u32(&in);
	ret->file_values = cursor_u32(&in);
	ret->line_values = cursor_u32(&in);

	uint32_t values_count = cursor_u32(&in);

	ret->unit = cursor_u32(&in);
	ret->declaration.start_line = table->has_start_lines ? cursor_u32(&in) : 0;
	cursor_u8(&in); /* kind */
	ret->is_assembly = cursor_u8(&in) & FLAG_ASSEMBLY;
	cursor_u8(&in); /* padding */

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

/*
 * Before Go 1.20: the compiler gives a prologue the line of `func`. A function whose frame never
 * changes size has no prologue, and starts with some line of its body.
 */
static uint32_t prologue_line(const struct gopclntab *table, const struct function *function)
{
	struct cursor in = cursor_at(table, table->values, function->frame_size_values ?: NONE,
				     MAX_VALUES_SIZE);
	uint32_t line = value_at(table, function->line_values, 0);

	cursor_uleb(&in); /* the size at the entry */
	cursor_uleb(&in); /* how far that holds */
	return cursor_uleb(&in) && !function->is_assembly && line != NONE ? line : 0;
}

static struct named_frame frame_at(const struct gopclntab *table, const struct function *function,
				   struct declaration declaration, uint64_t code_offset)
{
	uint32_t file = value_at(table, function->file_values, code_offset);
	uint32_t line = value_at(table, function->line_values, code_offset);
	uint32_t path =
		u32_at(table, table->units, ((uint64_t)function->unit + file) * sizeof(uint32_t));

	return (struct named_frame){
		.name = elf_file_string(table->file, table->names, declaration.name),
		.file = elf_file_string(table->file, table->files, path),
		.line = line == NONE ? 0 : line,
		.start_line = declaration.start_line,
	};
}

/* Gives the callee, and moves `*code_offset` to an instruction that stands for the call. */
static bool leave_inlined_call(const struct gopclntab *table, const struct function *function,
			       uint64_t *code_offset, struct declaration *ret)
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

	uint32_t start_line = table->has_start_lines ? u32_at(table, table->function_data,
							      name_offset + 2 * sizeof(uint32_t))
						     : NONE;

	ret->name = u32_at(table, table->function_data, name_offset);
	ret->start_line = start_line == NONE ? 0 : start_line;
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
		struct declaration callee;

		if (!leave_inlined_call(table, &function, &offset, &callee))
			break;
		inlined[depth] = frame_at(table, &function, callee, inside);
	}
	if (!table->has_start_lines)
		function.declaration.start_line = prologue_line(table, &function);
	vec_push(ret, frame_at(table, &function, function.declaration, offset));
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
