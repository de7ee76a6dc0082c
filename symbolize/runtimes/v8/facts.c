/*
 * Node exports most offsets and types as v8dbg_* constants, for debuggers. The rest follow from the
 * version, and two tables that have no exported name are found by their content.
 */
#include "symbolize/runtimes/v8/facts.h"

#include "base/cursor.h"
#include "symbolize/elf/elf_file.h"

#define VERSION(major, minor) ((major)*100 + (minor))

/* Those that were checked against running processes: node 18, 20, 22, 24, 25 and 26. */
static const uint32_t known_versions[] = {
	VERSION(10, 2), VERSION(11, 3), VERSION(12, 4),
	VERSION(13, 6), VERSION(14, 1), VERSION(14, 6),
};

/* A name that ends in "__" goes on with a type, which changes between versions. */
static const struct constant {
	const char *name;
	size_t member;
	bool is_optional;
} constants[] = {
#define AT(member) offsetof(struct v8_facts, member)
	{"type_SharedFunctionInfo__", AT(type.shared)},
	{"type_Script__", AT(type.script)},
	{"type_ScopeInfo__", AT(type.scope_info)},
	{"type_DebugInfo__", AT(type.debug_info)},
	{"type_BytecodeArray__", AT(type.bytecode)},
	{"type_InterpreterData__", AT(type.interpreter_data)},
	{"type_Code__", AT(type.code)},
	{"type_InstructionStream__", AT(type.instruction_stream), true},
	{"type_ByteArray__", AT(type.byte_array)},
	{"type_TrustedByteArray__", AT(type.trusted_byte_array), true},
	{"type_FixedArray__", AT(type.fixed_array)},
	{"type_TrustedFixedArray__", AT(type.trusted_fixed_array), true},
	{"type_ProtectedFixedArray__", AT(type.protected_fixed_array), true},
	{"class_JSFunction__shared__", AT(function_shared)},
	{"class_SharedFunctionInfo__name_or_scope_info__", AT(shared_scope_info)},
	{"class_SharedFunctionInfo__script__", AT(shared_script)},
	{"class_SharedFunctionInfo__script_or_debug_info__", AT(shared_script)},
	{"class_SharedFunctionInfo__length__", AT(shared_length)},
	{"scopeinfo_idx_first_vars", AT(scope_locals_index)},
	{"class_BytecodeArray__data__", AT(bytecode_start)},
	{"class_Code__instruction_start__", AT(code_header_size)},
	{"class_InstructionStream__instruction_start__", AT(code_header_size)},
	{"class_Code__wrapper__", AT(code_wrapper), true},
	{"class_RegExpData__source__", AT(regexp_source), true},
	{"DeoptimizationDataLiteralArrayIndex", AT(deopt_literals), true},
	{"DeoptimizationDataInliningPositionsIndex", AT(deopt_inlinings), true},
	{"frametype_IrregexpFrame", AT(regexp_frame_type), true},
#undef AT
};

/* The exported symbols that matter here; or zeros. */
struct exports {
	uint32_t values[ARRAY_SIZE(constants)];
	uint32_t major, minor, tagged_size;
	bool has_node_api;
};

static uint32_t read_constant(const struct elf_file *file, uint64_t elf_vaddr)
{
	struct cursor in =
		cursor_over(elf_file_read(file, elf_file_bytes_at(file, elf_vaddr), 0, 4));

	return cursor_u32(&in);
}

/* `name` runs on to the end of the string table. */
static uint32_t *place_of_export(struct exports *exports, struct span name)
{
	if (span_starts_with(name, SPAN("_ZN2v88internal7Version6major_E\0")))
		return &exports->major;
	if (span_starts_with(name, SPAN("_ZN2v88internal7Version6minor_E\0")))
		return &exports->minor;
	exports->has_node_api |= span_starts_with(name, SPAN("napi_create_object\0"));
	if (!span_drop_prefix(&name, SPAN("v8dbg_")))
		return NULL;
	if (span_starts_with(name, SPAN("TaggedSize\0")))
		return &exports->tagged_size;
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
		if (span_starts_with(name, span_of(constants[i].name)))
			return &exports->values[i];
	return NULL;
}

static void read_exports(const struct elf_file *file, struct exports *ret)
{
	const struct elf_section *table = elf_file_section_of_type(file, SHT_DYNSYM);
	const struct elf_section *names = table ? elf_file_linked_section(file, table) : NULL;

	if (!names)
		return;

	struct cursor in = cursor_over(elf_file_read(file, table->bytes, 0, table->bytes.size));
	struct span strings = elf_file_read(file, names->bytes, 0, names->bytes.size);
	for (Elf64_Sym symbol; cursor_left(&in) >= sizeof(symbol);) {
		memcpy(&symbol, cursor_bytes(&in, sizeof(symbol)).data, sizeof(symbol));
		if (!symbol.st_shndx || symbol.st_name >= strings.size)
			continue;

		uint32_t *place = place_of_export(ret, span_skip(strings, symbol.st_name));
		if (place)
			*place = read_constant(file, symbol.st_value);
	}
}

/* The offset in the section of the first `pattern` at or after `from`, or SIZE_MAX. */
static size_t search_section(const struct elf_file *file, const struct elf_section *section,
			     size_t from, struct span pattern)
{
	enum { STRIDE = 256 * 1024 };

	for (; section && from < section->bytes.size; from += STRIDE) {
		struct span part = elf_file_read(file, section->bytes, from, STRIDE + pattern.size);
		const char *found = memmem(part.data, part.size, pattern.data, pattern.size);

		if (found)
			return from + (size_t)(found - part.data);
	}
	return SIZE_MAX;
}

static bool section_holds(const struct elf_file *file, const char *name, struct span pattern)
{
	return search_section(file, elf_file_section(file, name), 0, pattern) != SIZE_MAX;
}

/* It offers node's interface for addons. */
static struct error *refuse_bun(const struct elf_file *file)
{
	if (section_holds(file, ".dynstr", SPAN("\0BUN_")))
		return error_new(
			"Bun is not supported: its JavaScript gets no names, and most of its stacks are cut short");
	return NULL;
}

/* Three rows, one for each scale. They start with the prefixes and the debugger's bytecodes. */
static void find_bytecode_sizes(const struct elf_file *file, struct v8_facts *facts)
{
	const struct elf_section *rodata = elf_file_section(file, ".rodata");
	const struct span single = SPAN("\1\1\1\1\1\2\3\4\5\5\6");
	const struct span wide = SPAN("\1\1\1\1\1\3\5\7\11\7\11");

	for (size_t at = 0; (at = search_section(file, rodata, at, single)) != SIZE_MAX; at++) {
		struct span table =
			elf_file_read(file, rodata->bytes, at, sizeof(facts->bytecode_sizes));
		const char *second = memmem(table.data, table.size, wide.data, wide.size);
		size_t count = second ? (size_t)(second - table.data) : 0;

		if (!count || count * V8_BYTECODE_SCALES > table.size)
			continue;
		for (size_t scale = 0; scale < V8_BYTECODE_SCALES; scale++)
			memcpy(facts->bytecode_sizes[scale], table.data + scale * count, count);
		return;
	}
}

/* Rows of a name, a kind and a word that is 0 for the first few. Returns 0 if there are none. */
static uint64_t find_builtin_names(const struct elf_file *file, const char *section_name)
{
	enum { STRIDE = 256 * 1024, MOST_KINDS = 32 };
	const struct elf_section *section = elf_file_section(file, section_name);
	const struct span first = SPAN("DeoptimizationEntry_Eager\0");
	uint64_t rows[6];

	for (size_t from = 0; section && from < section->bytes.size; from += STRIDE) {
		struct span part = elf_file_read(file, section->bytes, from, STRIDE + sizeof(rows));

		for (size_t at = 0; at + sizeof(rows) <= part.size; at += 8) {
			memcpy(rows, part.data + at, sizeof(rows));
			if (rows[1] - 1 < MOST_KINDS && rows[1] == rows[4] && !rows[2] &&
			    !rows[5] && span_starts_with(elf_file_bytes_at(file, rows[0]), first))
				return section->header.sh_addr + from + at;
		}
	}
	return 0;
}

static void find_segments(const struct elf_file *file, struct v8_facts *facts)
{
	facts->image_start = UINT64_MAX;
	vec_foreach (segment, &file->segments) {
		if (segment->p_type != PT_LOAD)
			continue;
		if (segment->p_vaddr < facts->image_start)
			facts->image_start = segment->p_vaddr;
		if (segment->p_memsz > segment->p_filesz) {
			facts->bss_start = (segment->p_vaddr + segment->p_filesz) & ~7ULL;
			facts->bss_end = segment->p_vaddr + segment->p_memsz;
		}
	}
}

/* From V8's object definitions, src/objects/{bytecode-array,code,js-regexp,script}.*. */
static void add_unexported(struct v8_facts *facts)
{
	uint32_t version = VERSION(facts->major, facts->minor);
	bool has_trusted_space = facts->type.protected_fixed_array;

	facts->script_source_url = version < VERSION(11, 3) ? 104 : 112;
	facts->bytecode_positions = has_trusted_space ? 24 : 32;
	facts->code_data = has_trusted_space ? 8 : 16;
	facts->frame_feedback = has_trusted_space ? 48 : 40;
	facts->code_positions = facts->code_data + 8;
	facts->positions_have_flags = version >= VERSION(14, 1);
	facts->deopt_literals = facts->deopt_literals ?: 2;
	facts->deopt_inlinings = facts->deopt_inlinings ?: 7;
	facts->deopt_shared = facts->deopt_inlinings - 1;
	if (!facts->regexp_source)
		facts->regexp_data = facts->regexp_source = 24;
}

static bool is_known_version(const struct exports *exports)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_versions); i++)
		if (exports->major == known_versions[i] / 100 &&
		    exports->minor == known_versions[i] % 100)
			return true;
	return false;
}

static uint32_t *member_of(struct v8_facts *facts, const struct constant *constant)
{
	return (uint32_t *)((char *)facts + constant->member);
}

static struct error *fill_facts(const struct elf_file *file, const struct exports *exports,
				struct v8_facts *facts)
{
	if (!is_known_version(exports))
		return error_new("this version is not one that we know");
	if (exports->tagged_size != sizeof(uint64_t))
		return error_new("this build compresses its pointers, or does not describe them");
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
		if (exports->values[i])
			*member_of(facts, &constants[i]) = exports->values[i];
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
		if (!*member_of(facts, &constants[i]) && !constants[i].is_optional)
			return error_new("this build lacks v8dbg_%s", constants[i].name);
	add_unexported(facts);
	find_segments(file, facts);
	find_bytecode_sizes(file, facts);
	facts->builtin_names =
		find_builtin_names(file, ".data.rel.ro") ?: find_builtin_names(file, ".rodata");
	return facts->builtin_names ? NULL : error_new("its table of builtins was not found");
}

struct error *v8_facts_read(struct binary *binary, struct v8_facts *ret)
{
	const struct elf_file *file = binary_file(binary);
	struct exports exports = {0};
	struct error *err = NULL;

	if (elf_file_is_64_bit(file))
		read_exports(file, &exports);
	*ret = (struct v8_facts){exports.major, exports.minor};
	if (exports.major)
		err = v8_refusal(ret, fill_facts(file, &exports, ret));
	else if (exports.has_node_api)
		err = refuse_bun(file);
	binary_release_pages(binary);
	return err;
}

struct error *v8_refusal(const struct v8_facts *facts, struct error *cause)
{
	return error_advise(
		error_wrap(cause, "cannot read V8 %u.%u", facts->major, facts->minor),
		"its JavaScript is named only if node starts with --perf-basic-prof --interpreted-frames-native-stack");
}
