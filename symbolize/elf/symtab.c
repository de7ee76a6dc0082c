#include "symbolize/elf/symtab.h"

#include "base/bisect.h"
#include "base/idmap.h"

enum {
	MAX_SYMBOLS = 4 * 1024 * 1024,
	MAX_NEIGHBOURS = 64, /* aliases and nested symbols that a lookup goes through */
	MAX_STRINGS_SIZE = 1024 * 1024 * 1024,
	MAX_OCCURRENCES = 65536, /* of one string */
	SYMBOLS_PER_READ = 2048,
	STRINGS_PER_READ = 256 * 1024, /* bytes */
};

/* A section's entries and their strings. */
struct symbols {
	const struct elf_file *file;
	struct span entries, strings;
	size_t count;
};

struct function {
	uint64_t elf_vaddr;
	uint32_t size;
	uint32_t index; /* of its entry */
};

struct symtab {
	struct symbols symbols;
	VEC(struct function) functions; /* by address */
};

static size_t entry_size(const struct elf_file *file)
{
	return elf_file_is_64_bit(file) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static struct symbols symbols_in(const struct elf_file *file, const struct elf_section *section)
{
	const struct elf_section *strings = section ? elf_file_linked_section(file, section) : NULL;

	if (!strings)
		return (struct symbols){0};

	size_t count = section->bytes.size / entry_size(file);

	return (struct symbols){file, section->bytes, strings->bytes,
				count < MAX_SYMBOLS ? count : MAX_SYMBOLS};
}

static GElf_Sym decode_entry(const struct symbols *symbols, size_t index)
{
	const char *bytes = symbols->entries.data + index * entry_size(symbols->file);
	Elf64_Sym wide;
	Elf32_Sym narrow;

	if (elf_file_is_64_bit(symbols->file)) {
		memcpy(&wide, bytes, sizeof(wide));
		return wide;
	}
	memcpy(&narrow, bytes, sizeof(narrow));
	return (GElf_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
			  narrow.st_shndx, narrow.st_value, narrow.st_size};
}

static GElf_Sym read_entry(const struct symbols *symbols, size_t index)
{
	elf_file_read(symbols->file, symbols->entries, index * entry_size(symbols->file), 1);
	return decode_entry(symbols, index);
}

/* For a pass over all entries, which need not account for each one. */
static GElf_Sym scan_entry(const struct symbols *symbols, size_t index)
{
	return index % SYMBOLS_PER_READ ? decode_entry(symbols, index) : read_entry(symbols, index);
}

static struct span name_of(const struct symbols *symbols, const GElf_Sym *symbol)
{
	return elf_file_string(symbols->file, symbols->strings, symbol->st_name);
}

/* The section of a function, or of a label in assembly code. Else NULL. */
static const GElf_Shdr *code_section_of(const struct elf_file *file, const GElf_Sym *symbol)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);

	if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || !symbol->st_name ||
	    symbol->st_shndx >= file->sections.count)
		return NULL;

	const struct elf_section *section = &file->sections.items[symbol->st_shndx];

	if (!(section->header.sh_flags & SHF_EXECINSTR) ||
	    symbol->st_value - section->header.sh_addr >= section->header.sh_size)
		return NULL;

	/* On arm64 such labels are nearly all $x and $d, which only say where code and data begin.
	 */
	if (type == STT_NOTYPE && file->header.e_machine == EM_AARCH64 &&
	    GELF_ST_BIND(symbol->st_info) == STB_LOCAL && !symbol->st_size)
		return NULL;

	/* lld labels only some stubs, so a label would lend its name to those after it. */
	return !symbol->st_size && elf_section_is_plt(section) ? NULL : &section->header;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left;
	const struct function *b = right;

	if (a->elf_vaddr != b->elf_vaddr)
		return COMPARE(a->elf_vaddr, b->elf_vaddr);
	return a->size != b->size ? COMPARE(b->size, a->size) : COMPARE(a->index, b->index);
}

static uint32_t saturated(uint64_t size)
{
	return size < UINT32_MAX ? (uint32_t)size : UINT32_MAX;
}

/* Assembly often gives no size. Such a symbol reaches to the next, unless it is inside another. */
static void size_labels(struct symtab *table)
{
	struct function *functions = table->functions.items;
	size_t count = table->functions.count;
	uint64_t covered_until = 0;
	size_t kept = 0;
	size_t next = 0;

	for (size_t i = 0; i < count; i++) {
		struct function function = functions[i];

		while (next < count && functions[next].elf_vaddr <= function.elf_vaddr)
			next++;
		if (function.size) {
			if (function.elf_vaddr + function.size > covered_until)
				covered_until = function.elf_vaddr + function.size;
		} else if (function.elf_vaddr >= covered_until) {
			GElf_Sym symbol = read_entry(&table->symbols, function.index);
			const GElf_Shdr *section = code_section_of(table->symbols.file, &symbol);
			uint64_t end = section ? section->sh_addr + section->sh_size : 0;

			if (next < count && functions[next].elf_vaddr < end)
				end = functions[next].elf_vaddr;
			if (end > function.elf_vaddr)
				function.size = saturated(end - function.elf_vaddr);
		}
		if (function.size)
			functions[kept++] = function;
	}
	table->functions.count = kept;
}

struct symtab *symtab_load(const struct elf_file *file, uint32_t type)
{
	struct symbols symbols = symbols_in(file, elf_file_section_of_type(file, type));

	if (!symbols.count)
		return NULL;

	struct symtab *table = xcalloc(1, sizeof(*table));

	table->symbols = symbols;
	for (uint32_t i = 0; i < symbols.count; i++) {
		GElf_Sym symbol = scan_entry(&symbols, i);

		/* .dynsym lacks most functions, so the next symbol says nothing about an end. */
		if (code_section_of(file, &symbol) && (symbol.st_size || type == SHT_SYMTAB))
			vec_push(&table->functions,
				 (struct function){symbol.st_value, saturated(symbol.st_size), i});
	}
	elf_file_release(file);
	vec_sort(&table->functions, compare_functions);
	size_labels(table);
	return table;
}

void symtab_free(struct symtab *table)
{
	if (!table)
		return;
	vec_deinit(&table->functions);
	free(table);
}

size_t symtab_size(const struct symtab *table)
{
	return table ? table->functions.count * sizeof(struct function) : 0;
}

/* Lower is more public: exported, of the current version, with few underscores, strong, short. */
static uint64_t obscurity(const GElf_Sym *symbol, struct span name, struct span version)
{
	unsigned binding = GELF_ST_BIND(symbol->st_info);
	uint64_t underscores = 0;

	while (underscores < name.size && name.data[underscores] == '_')
		underscores++;

	/* Its alias would look like the libc function that calls it. */
	if (span_starts_with(name, SPAN("__vdso_")))
		underscores = 0;
	return (uint64_t)(binding == STB_LOCAL) << 50 |
	       (uint64_t)(version.size && version.data[0] != '@') << 49 | underscores << 32 |
	       (uint64_t)(binding == STB_WEAK) << 31 | name.size;
}

struct span symtab_lookup(const struct symtab *table, uint64_t elf_vaddr)
{
	struct span best = SPAN("");

	if (!table)
		return best;

	const struct function *functions = table->functions.items;
	size_t after = UPPER_BOUND(functions, table->functions.count, elf_vaddr, elf_vaddr);
	uint64_t best_start = 0;
	uint64_t best_obscurity = UINT64_MAX;

	for (size_t i = after; i-- && after - i <= MAX_NEIGHBOURS;) {
		if (functions[i].elf_vaddr < best_start)
			break;
		if (elf_vaddr - functions[i].elf_vaddr >= functions[i].size)
			continue;

		GElf_Sym symbol = read_entry(&table->symbols, functions[i].index);
		struct span version = name_of(&table->symbols, &symbol);
		struct span name = span_cut(&version, '@');
		uint64_t rank = obscurity(&symbol, name, version);

		if (name.size && rank <= best_obscurity) {
			best = name;
			best_obscurity = rank;
			best_start = functions[i].elf_vaddr;
		}
	}
	return best;
}

/* Where `name` stands in the strings: alone, or as the end of a longer one, which linkers share. */
static void find_string(const struct symbols *symbols, const char *name, struct idmap *ret_offsets)
{
	size_t size = strlen(name) + 1;

	for (size_t at = 0; at < symbols->strings.size && at < MAX_STRINGS_SIZE;
	     at += STRINGS_PER_READ) {
		struct span rest = elf_file_read(symbols->file, symbols->strings, at,
						 STRINGS_PER_READ + size - 1);

		for (const char *found; ret_offsets->count < MAX_OCCURRENCES &&
					(found = memmem(rest.data, rest.size, name, size));) {
			idmap_slot(ret_offsets, (uint64_t)(found - symbols->strings.data));
			rest = span_skip(rest, (size_t)(found - rest.data) + size);
		}
	}
}

/* Strings first, then entries: looking up the name of each entry would fault pages in at random. */
bool symtab_find(const struct elf_file *file, uint32_t type, const char *name, GElf_Sym *ret)
{
	struct symbols symbols = symbols_in(file, elf_file_section_of_type(file, type));
	SCOPED(idmap_deinit) struct idmap offsets = {0};

	find_string(&symbols, name, &offsets);
	for (size_t i = 0; offsets.count && i < symbols.count; i++) {
		GElf_Sym symbol = scan_entry(&symbols, i);

		if (symbol.st_shndx != SHN_UNDEF && idmap_find(&offsets, symbol.st_name)) {
			*ret = symbol;
			return true;
		}
	}
	return false;
}

struct span symtab_name_of_entry(const struct elf_file *file, const struct elf_section *section,
				 size_t index)
{
	struct symbols symbols = symbols_in(file, section);

	if (index >= symbols.count)
		return SPAN("");

	GElf_Sym symbol = read_entry(&symbols, index);

	return name_of(&symbols, &symbol);
}
