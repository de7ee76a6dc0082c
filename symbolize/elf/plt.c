/*
 * Linkers order and lay out stubs in many ways. But each stub jumps through a slot of the GOT, and
 * a relocation says what that slot holds.
 */
#include "symbolize/elf/plt.h"

#include "base/cursor.h"
#include "symbolize/elf/symtab.h"

enum { STUB_SIZE = 16, SHORT_STUB_SIZE = 8, MAX_RELOCATIONS = 65536 };

#define JUMP_THROUGH_SLOT "\xff\x25" /* jmp *disp32(%rip) */

static const struct elf_section *stubs_at(const struct elf_file *file, uint64_t elf_vaddr)
{
	vec_foreach (section, &file->sections) {
		if (elf_vaddr - section->header.sh_addr < section->bytes.size &&
		    (span_starts_with(span_of(section->name), SPAN(".plt")) ||
		     !strcmp(section->name, ".iplt")))
			return section;
	}
	return NULL;
}

static bool find_slot(const struct elf_file *file, const struct elf_section *stubs,
		      uint64_t elf_vaddr, uint64_t *ret_vaddr)
{
	/* Stubs that are never bound lazily are a jump and a two-byte nop. */
	struct span first = elf_file_read(file, stubs->bytes, 0, SHORT_STUB_SIZE);
	uint64_t size = span_ends_with(first, SPAN("\x66\x90")) ? SHORT_STUB_SIZE : STUB_SIZE;
	uint64_t start = (elf_vaddr - stubs->header.sh_addr) / size * size;
	struct span stub = elf_file_read(file, stubs->bytes, start, size);
	const char *jump =
		memmem(stub.data, stub.size, JUMP_THROUGH_SLOT, strlen(JUMP_THROUGH_SLOT));
	struct cursor in = cursor_over(stub);

	if (!jump)
		return false;
	cursor_seek(&in, (size_t)(jump - stub.data) + strlen(JUMP_THROUGH_SLOT));

	int32_t displacement = (int32_t)cursor_u32(&in);

	*ret_vaddr = stubs->header.sh_addr + start + in.at + (uint64_t)displacement;
	return !in.failed;
}

/* From the end: relative relocations come first, and can number millions. */
static bool find_relocation(const struct elf_file *file, const struct elf_section *section,
			    uint64_t slot_vaddr, Elf64_Rela *ret)
{
	size_t count = section->bytes.size / sizeof(*ret);
	size_t first = count > MAX_RELOCATIONS ? count - MAX_RELOCATIONS : 0;

	elf_file_read(file, section->bytes, first * sizeof(*ret), UINT64_MAX);
	for (size_t i = count; i-- > first;) {
		memcpy(ret, section->bytes.data + i * sizeof(*ret), sizeof(*ret));
		if (ret->r_offset == slot_vaddr)
			return true;
	}
	return false;
}

bool plt_find_target(const struct elf_file *file, uint64_t elf_vaddr, struct plt_target *ret)
{
	static const char *const tables[] = {".rela.plt", ".rela.dyn"};
	const struct elf_section *stubs = stubs_at(file, elf_vaddr);
	uint64_t slot_vaddr;
	Elf64_Rela relocation;

	if (file->header.e_machine != EM_X86_64 || !stubs ||
	    !find_slot(file, stubs, elf_vaddr, &slot_vaddr))
		return false;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		const struct elf_section *section = elf_file_section(file, tables[i]);

		if (!section || !find_relocation(file, section, slot_vaddr, &relocation))
			continue;
		ret->name = symtab_name_of_entry(file, elf_file_linked_section(file, section),
						 ELF64_R_SYM(relocation.r_info));
		ret->resolver_vaddr = (uint64_t)relocation.r_addend;
		return ret->name.size || ELF64_R_TYPE(relocation.r_info) == R_X86_64_IRELATIVE;
	}
	return false;
}
