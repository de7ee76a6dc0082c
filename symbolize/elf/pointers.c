#include "symbolize/elf/pointers.h"

#include "base/cursor.h"

enum {
	MAX_DYNAMIC_SIZE = 64 * 1024,
	MAX_SCAN_SIZE = 256 * 1024 * 1024,
	MAX_CANDIDATES = 16, /* each may take a pass over the relocations */
	RELOCATIONS_PER_READ = 8192,
};

/* The loader's table of relocations. Packed ones (DT_RELR) keep their values in place. */
static struct span find_relocations(const struct elf_file *file)
{
	struct cursor in = cursor_over(SPAN(""));
	uint64_t elf_vaddr = 0, size = 0;

	vec_foreach (segment, &file->segments)
		if (segment->p_type == PT_DYNAMIC)
			in = cursor_over(elf_file_read(file, file->bytes, segment->p_offset,
						       MAX_DYNAMIC_SIZE));
	for (uint64_t tag; (tag = cursor_u64(&in)) != DT_NULL;) {
		uint64_t value = cursor_u64(&in);

		if (tag == DT_RELA)
			elf_vaddr = value;
		else if (tag == DT_RELASZ)
			size = value;
	}

	struct span bytes = elf_file_bytes_at(file, elf_vaddr);

	return size <= bytes.size && size <= MAX_SCAN_SIZE ? span_slice(bytes, 0, size) : SPAN("");
}

/* Moves `*index` past the next relocation that has no symbol, and so points to its addend. */
static bool next_relative(const struct elf_file *file, struct span relocations, size_t *index,
			  Elf64_Rela *ret)
{
	while (*index < relocations.size / sizeof(*ret)) {
		size_t at = *index * sizeof(*ret);

		if ((*index)++ % RELOCATIONS_PER_READ == 0)
			elf_file_read(file, relocations, at, RELOCATIONS_PER_READ * sizeof(*ret));
		memcpy(ret, relocations.data + at, sizeof(*ret));
		if (!ELF64_R_SYM(ret->r_info))
			return true;
	}
	return false;
}

uint64_t pointers_read(const struct elf_file *file, uint64_t elf_vaddr)
{
	struct cursor in = cursor_over(
		elf_file_read(file, elf_file_bytes_at(file, elf_vaddr), 0, sizeof(uint64_t)));
	uint64_t stored = cursor_u64(&in);

	if (stored)
		return stored;

	struct span relocations = find_relocations(file);
	Elf64_Rela relocation;

	for (size_t i = 0; next_relative(file, relocations, &i, &relocation);)
		if (relocation.r_offset == elf_vaddr)
			return (uint64_t)relocation.r_addend;
	return 0;
}

static bool find_stored_pair(const struct elf_file *file, uint64_t first, uint64_t second,
			     uint64_t *ret_vaddr)
{
	const uint64_t pair[] = {first, second};
	size_t bytes_left = MAX_SCAN_SIZE;

	for (size_t i = file->segments.count; i--;) {
		const GElf_Phdr *segment = &file->segments.items[i];

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;

		struct span bytes = elf_file_read(file, elf_file_bytes_at(file, segment->p_vaddr),
						  0, bytes_left);
		const char *found = memmem(bytes.data, bytes.size, pair, sizeof(pair));

		if (found) {
			*ret_vaddr = segment->p_vaddr + (uint64_t)(found - bytes.data);
			return true;
		}
		bytes_left -= bytes.size;
	}
	return false;
}

bool pointers_find_pair(const struct elf_file *file, uint64_t first, uint64_t second,
			uint64_t *ret_vaddr)
{
	if (find_stored_pair(file, first, second, ret_vaddr))
		return true;

	struct span relocations = find_relocations(file);
	Elf64_Rela relocation;
	size_t tried = 0;

	for (size_t i = 0;
	     tried < MAX_CANDIDATES && next_relative(file, relocations, &i, &relocation);) {
		if ((uint64_t)relocation.r_addend != first)
			continue;
		if (pointers_read(file, relocation.r_offset + sizeof(uint64_t)) == second) {
			*ret_vaddr = relocation.r_offset;
			return true;
		}
		tried++;
	}
	return false;
}
