#include "symbolize/binary.h"

#include <stdatomic.h>
#include <sys/auxv.h>

#include "symbolize/demangle.h"
#include "symbolize/plt.h"
#include "symbolize/symtab.h"

struct binary {
	const struct naming_options *options;
	char *path;
	uint64_t serial;
	struct elf_file *file;
	bool loaded;
	struct symtab *symtab, *dynsym;
	struct buffer scratch, stub_name;
};

static struct binary *binary_new(struct elf_file *file, const char *path,
				 const struct naming_options *options)
{
	static _Atomic uint64_t last_serial;
	struct binary *binary = xmalloc(sizeof(*binary));

	*binary = (struct binary){options, xstrdup(path), ++last_serial, file};
	return binary;
}

struct error *binary_open(struct binary_source source, const struct naming_options *options,
			  struct binary **ret)
{
	AUTO(close) int fd = source.fd;
	struct elf_file *file;
	struct error *err = elf_file_open(fd, &file);

	if (err)
		return error_wrap(err, "%s", source.path);
	*ret = binary_new(file, source.path, options);
	return NULL;
}

struct error *binary_open_vdso(const struct naming_options *options, struct binary **ret)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct buffer image = {0};
	struct elf_file *file;

	if (!header)
		return error_new("this kernel maps no vdso");

	/* The section headers come last. */
	buffer_add(&image, (struct span){(const char *)header,
					 header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)});

	struct error *err = elf_file_from_memory(&image, &file);

	if (err)
		return error_wrap(err, "[vdso]");
	*ret = binary_new(file, "[vdso]", options);
	return NULL;
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	binary_drop_names(binary);
	elf_file_free(binary->file);
	buffer_deinit(&binary->scratch);
	buffer_deinit(&binary->stub_name);
	free(binary->path);
	free(binary);
}

const char *binary_path(const struct binary *binary)
{
	return binary->path;
}

struct span binary_build_id(const struct binary *binary)
{
	return binary->file->build_id;
}

uint64_t binary_serial(const struct binary *binary)
{
	return binary->serial;
}

struct Elf *binary_elf(struct binary *binary)
{
	return binary->file->elf;
}

const struct elf_file *binary_file(const struct binary *binary)
{
	return binary->file;
}

bool binary_vaddr_of_offset(const struct binary *binary, uint64_t file_offset, uint64_t *ret_vaddr)
{
	const GElf_Phdr *found = NULL;

	vec_foreach (segment, &binary->file->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;

		/* A mapping starts on a page, which under lld and mold is before its segment. */
		uint64_t lead = segment->p_offset % (uint64_t)getpagesize();

		if (file_offset - segment->p_offset < segment->p_filesz ||
		    (!found && segment->p_offset - file_offset <= lead))
			found = segment;
	}
	if (found)
		*ret_vaddr = found->p_vaddr + (file_offset - found->p_offset);
	return found;
}

bool binary_find_section(struct binary *binary, const char *name, struct binary_section *ret)
{
	const struct elf_section *section = elf_file_section(binary->file, name);

	if (!section || section->header.sh_flags & SHF_COMPRESSED)
		return false;
	*ret = (struct binary_section){elf_file_read(binary->file, section->bytes, 0, UINT64_MAX),
				       section->header.sh_addr};
	return true;
}

void binary_release_pages(struct binary *binary)
{
	elf_file_release(binary->file);
}

bool binary_find_symbol(struct binary *binary, const char *name, struct binary_symbol *ret)
{
	GElf_Sym symbol;

	if (!symtab_find(binary->file, SHT_DYNSYM, name, &symbol) &&
	    !symtab_find(binary->file, SHT_SYMTAB, name, &symbol))
		return false;
	*ret = (struct binary_symbol){symbol.st_value, symbol.st_size};
	return true;
}

static struct span symbol_at(struct binary *binary, uint64_t elf_vaddr)
{
	struct span name = symtab_lookup(binary->symtab, elf_vaddr);

	return name.size ? name : symtab_lookup(binary->dynsym, elf_vaddr);
}

void binary_name_address(struct binary *binary, uint64_t elf_vaddr, named_frame_vec *ret)
{
	struct plt_target target;

	if (!binary->loaded) {
		binary->symtab = symtab_load(binary->file, SHT_SYMTAB);
		binary->dynsym = symtab_load(binary->file, SHT_DYNSYM);
		binary->loaded = true;
	}
	ret->count = 0;

	struct span name = symbol_at(binary, elf_vaddr);

	if (!name.size && plt_find_target(binary->file, elf_vaddr, &target)) {
		name = target.name.size ? target.name : symbol_at(binary, target.resolver_vaddr);
		if (!name.size)
			return;
		binary->stub_name.size = 0;
		buffer_printf(&binary->stub_name, "%.*s@plt", SPAN_ARG(name));
		name = buffer_span(&binary->stub_name);
	}
	if (!name.size)
		return;
	if (!binary->options->raw_names)
		name = demangle(name, &binary->scratch);
	vec_push(ret, (struct named_frame){.name = name, .module = span_of(binary->path)});
}

void binary_expect_naming(struct binary *binary)
{
}

void binary_drop_names(struct binary *binary)
{
	symtab_free(TAKE(binary->symtab));
	symtab_free(TAKE(binary->dynsym));
	binary->loaded = false;
	binary_release_pages(binary);
}

size_t binary_names_size(const struct binary *binary)
{
	return symtab_size(binary->symtab) + symtab_size(binary->dynsym);
}

char *binary_describe_names(struct binary *binary, bool *ret_is_stripped)
{
	*ret_is_stripped = !elf_file_section_of_type(binary->file, SHT_SYMTAB);
	return xstrdup(*ret_is_stripped ? ".dynsym only" : ".symtab");
}
