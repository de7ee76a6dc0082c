#include "symbolize/binary/name_sources.h"

#include "symbolize/demangle.h"
#include "symbolize/dwarf/reader.h"
#include "symbolize/elf/gopclntab.h"
#include "symbolize/elf/plt.h"
#include "symbolize/elf/symtab.h"
#include "symbolize/jit/jit_name.h"

struct name_sources {
	const struct elf_file *binary;
	bool wants_inlines, wants_lines, is_frequent;
	struct elf_file *mini;
	struct symtab *full;	 /* the binary's .symtab, or its debug file's, or MiniDebugInfo's */
	struct symtab *exported; /* .dynsym */
	struct dwarf_reader *dwarf;
	struct gopclntab go;
	bool is_go;
	bool is_julia, was_checked_for_julia;
	struct buffer stub_name, scratch;
};

static struct elf_file *find_split(void *context, struct dwo_link link, char **ret_refused)
{
	const struct debug_set *files = context;

	return debug_file_find_split(files->search, files->binary_path, link, ret_refused);
}

struct name_sources *name_sources_load(struct debug_set *files)
{
	struct name_sources *sources = xcalloc(1, sizeof(*sources));
	const struct elf_file *binary = files->binary;

	debug_set_complete(files);

	const struct elf_file *separate = debug_set_separate(files);
	const struct elf_file *dwarf = debug_set_dwarf(files);

	sources->binary = binary;
	sources->wants_inlines = !files->search.options->no_inline;
	sources->wants_lines = files->search.options->lines;
	sources->is_frequent = files->search.options->is_frequent;
	if (separate)
		sources->full = symtab_load(separate, SHT_SYMTAB);
	if (!sources->full)
		sources->full = symtab_load(binary, SHT_SYMTAB);
	if (!sources->full && (sources->mini = debug_file_unpack_mini(binary)))
		sources->full = symtab_load(sources->mini, SHT_SYMTAB);
	if (dwarf)
		sources->dwarf = dwarf_reader_new(dwarf, files->shared.file.elf, find_split, files);
	sources->is_go = gopclntab_init(&sources->go, binary);
	return sources;
}

void name_sources_free(struct name_sources *sources)
{
	if (!sources)
		return;
	dwarf_reader_free(sources->dwarf);
	symtab_free(sources->full);
	symtab_free(sources->exported);
	elf_file_free(sources->mini);
	buffer_deinit(&sources->stub_name);
	buffer_deinit(&sources->scratch);
	free(sources);
}

static struct span symbol_at(struct name_sources *sources, uint64_t elf_vaddr)
{
	struct span name = symtab_lookup(sources->full, elf_vaddr);

	if (name.size)
		return name;
	if (!sources->exported)
		sources->exported = symtab_load(sources->binary, SHT_DYNSYM);
	return symtab_lookup(sources->exported, elf_vaddr);
}

static struct span stub_at(struct name_sources *sources, uint64_t elf_vaddr)
{
	struct plt_target target;

	if (!plt_find_target(sources->binary, elf_vaddr, &target))
		return SPAN("");

	struct span name =
		target.name.size ? target.name : symbol_at(sources, target.resolver_vaddr);

	sources->stub_name.size = 0;
	if (name.size)
		buffer_printf(&sources->stub_name, "%.*s@plt", SPAN_ARG(name));
	return buffer_span(&sources->stub_name);
}

/*
 * The symbol is the public name, where DWARF has an internal one. But a part or a copy that the
 * compiler made, such as f.cold or f.constprop.0, is still f.
 */
static struct span better_name(struct span symbol, struct span from_dwarf)
{
	struct span suffix = symbol;
	bool is_variant = from_dwarf.size && span_drop_prefix(&suffix, from_dwarf) &&
			  span_starts_with(suffix, SPAN("."));

	return symbol.size && !is_variant ? symbol : from_dwarf;
}

static void look_up_native(struct name_sources *sources, uint64_t elf_vaddr, named_frame_vec *ret)
{
	struct span name = stub_at(sources, elf_vaddr);

	if (!name.size) {
		name = symbol_at(sources, elf_vaddr);
		if (sources->dwarf &&
		    (sources->wants_inlines || sources->wants_lines || !name.size))
			dwarf_reader_lookup(sources->dwarf, elf_vaddr, ret);
	}
	if (ret->count)
		ret->items[0].name = better_name(name, ret->items[0].name);
	else
		vec_push(ret, (struct named_frame){name, .file = SPAN("")});
}

void name_sources_lookup(struct name_sources *sources, uint64_t elf_vaddr, named_frame_vec *ret)
{
	size_t kept = 0;

	ret->count = 0;

	/* Go's own table says what its DWARF says, and needs no decompressing. */
	if (sources->is_go && (sources->go.function_data.size || !sources->dwarf))
		gopclntab_lookup(&sources->go, elf_vaddr, ret);
	if (!ret->count)
		look_up_native(sources, elf_vaddr, ret);

	/* Without a name for the function itself, what is inlined into it would pose as it. */
	if (!ret->items[0].name.size)
		ret->count = 0;
	vec_foreach (frame, ret) {
		if (frame->name.size && (!kept || sources->wants_inlines))
			ret->items[kept++] = *frame;
	}
	ret->count = kept;
}

/* Precompiled Julia code is named like the generated, but a C function may be called so too. */
static bool is_julia_image(struct name_sources *sources)
{
	GElf_Sym symbol;

	if (!sources->was_checked_for_julia)
		sources->is_julia =
			symtab_find(sources->binary, SHT_DYNSYM, "jl_image_pointers", &symbol);
	sources->was_checked_for_julia = true;
	return sources->is_julia;
}

struct span name_sources_tidy(struct name_sources *sources, struct span name)
{
	struct span function = name;

	if (jit_name_tidy_julia(&function) && is_julia_image(sources))
		return function;
	return demangle(name, &sources->scratch);
}

const char *name_sources_problem(const struct name_sources *sources)
{
	return sources->dwarf ? dwarf_reader_problem(sources->dwarf) : NULL;
}

void name_sources_rest(struct name_sources *sources)
{
	if (sources->dwarf)
		(sources->is_frequent ? dwarf_reader_pause : dwarf_reader_rest)(sources->dwarf);
}

size_t name_sources_size(const struct name_sources *sources)
{
	return symtab_size(sources->full) + symtab_size(sources->exported) +
	       (sources->mini ? sources->mini->bytes.size : 0) +
	       (sources->dwarf ? dwarf_reader_memory(sources->dwarf) : 0);
}
