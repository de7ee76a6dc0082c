/* One ELF file: its headers, copied and checked, and its bytes, left where they are. */
#pragma once

#include <gelf.h>

#include "base/buffer.h"
#include "base/vec.h"
#include "symbolize/target/mapped_file.h"

enum { MAX_BUILD_ID_SIZE = 64 };

struct elf_section {
	GElf_Shdr header;
	const char *name;
	struct span bytes; /* as in the file, so perhaps compressed; empty if it has none there */
};

struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	struct span bytes;
	VEC(struct elf_section) sections;
	VEC(GElf_Phdr) segments;
	struct span build_id;

	struct mapped_file *mapping; /* NULL when the bytes are in `image` */
	struct buffer image;
	struct buffer section_names;
	char build_id_bytes[MAX_BUILD_ID_SIZE];
};

/* The descriptor is not needed afterwards. */
struct error *elf_file_open(int fd, struct elf_file **ret);

/* Takes `mapping` over. */
struct error *elf_file_from_mapping(struct mapped_file *mapping, struct elf_file **ret);

/* Takes the content of `image` over. */
struct error *elf_file_from_memory(struct buffer *image, struct elf_file **ret);

void elf_file_free(struct elf_file *file);
DEFINE_AUTO(struct elf_file, elf_file_free)

/* NULL unless there is one that has bytes in the file. */
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);

/* The section that `section` links to, such as a symbol table's strings; or NULL. */
const struct elf_section *elf_file_linked_section(const struct elf_file *file,
						  const struct elf_section *section);

/* The file's bytes from an address to the end of its segment, or none. */
struct span elf_file_bytes_at(const struct elf_file *file, uint64_t elf_vaddr);

/* Up to `size` bytes at `offset` in `bytes`, a part of the file. See mapped_file_touch(). */
struct span elf_file_read(const struct elf_file *file, struct span bytes, uint64_t offset,
			  uint64_t size);

/* The same for a string; empty unless it ends within `bytes` and a sane length. */
struct span elf_file_string(const struct elf_file *file, struct span bytes, uint64_t offset);

/* Gives its pages back to the page cache. */
void elf_file_release(const struct elf_file *file);

/* .plt, .plt.got, .plt.sec or .iplt */
static inline bool elf_section_is_plt(const struct elf_section *section)
{
	return span_starts_with(span_of(section->name), SPAN(".plt")) ||
	       !strcmp(section->name, ".iplt");
}

static inline bool elf_file_is_64_bit(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS64;
}
