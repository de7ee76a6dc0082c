/*
 * Linkers order and lay out stubs in many ways. But each stub jumps through a slot of the GOT, and
 * a relocation says what that slot holds.
 */
#include "symbolize/elf/plt.h"

#include "base/cursor.h"
#include "bpf/shared/arm64/instruction.h"
#include "symbolize/elf/symtab.h"

enum { STUB_SIZE = 16, SHORT_STUB_SIZE = 8, MAX_RELOCATIONS = 65536 };

static const struct elf_section *stubs_at(const struct elf_file *file, uint64_t elf_vaddr)
{
	vec_foreach (section, &file->sections) {
		if (elf_vaddr - section->header.sh_addr < section->bytes.size &&
		    elf_section_is_plt(section))
			return section;
	}
	return NULL;
}

static bool take(struct cursor *in, struct span code)
{
	if (!span_starts_with((struct span){(const char *)in->data + in->at, cursor_left(in)},
			      code))
		return false;
	cursor_skip(in, code.size);
	return true;
}

/* Reads a stub up to the end of the instruction that uses its slot. A header is no stub. */
static bool read_stub(struct cursor *in, int32_t *ret_displacement)
{
	take(in, SPAN("\xf3\x0f\x1e\xfa")); /* endbr64 */
	if (take(in, SPAN("\x41\xbb")))	    /* mold's mov $index, %r11d */
		cursor_u32(in);
	take(in, SPAN("\xf2")); /* bnd */

	/* jmp *slot(%rip), or a retpoline's mov slot(%rip), %r11 */
	if (!take(in, SPAN("\xff\x25")) && !take(in, SPAN("\x4c\x8b\x1d")))
		return false;
	*ret_displacement = (int32_t)cursor_u32(in);
	return !in->failed;
}

/* Stubs that are never bound lazily may be just a jump and a nop. */
static uint64_t stub_size(const struct elf_file *file, const struct elf_section *stubs)
{
	struct cursor in = cursor_over(elf_file_read(file, stubs->bytes, 0, SHORT_STUB_SIZE));
	int32_t displacement;

	return read_stub(&in, &displacement) &&
			       (take(&in, SPAN("\x66\x90")) || take(&in, SPAN("\x90")))
		       ? SHORT_STUB_SIZE
		       : STUB_SIZE;
}

static bool find_x86_64_slot(const struct elf_file *file, const struct elf_section *stubs,
			     uint64_t elf_vaddr, uint64_t *ret_vaddr)
{
	uint64_t size = stub_size(file, stubs);
	uint64_t start = (elf_vaddr - stubs->header.sh_addr) / size * size;
	struct cursor in = cursor_over(elf_file_read(file, stubs->bytes, start, size));
	int32_t displacement;

	if (!read_stub(&in, &displacement))
		return false;
	*ret_vaddr = stubs->header.sh_addr + start + in.at + (uint64_t)displacement;
	return true;
}

/* [bti c]; adrp x16, slot; ldr x17, [x16, slot]; add x16, x16, slot; [autia1716]; br x17 */
static bool find_arm64_slot(const struct elf_file *file, const struct elf_section *stubs,
			    uint64_t elf_vaddr, uint64_t *ret_vaddr)
{
	enum { BEFORE_JUMP = 4 * A64_SIZE, JUMP_TO_X17 = 0xd61f0220 };
	uint64_t offset = (elf_vaddr - stubs->header.sh_addr) / A64_SIZE * A64_SIZE;
	uint64_t start = offset > BEFORE_JUMP ? offset - BEFORE_JUMP : 0;
	struct cursor in = cursor_over(elf_file_read(file, stubs->bytes, start, 3 * BEFORE_JUMP));
	uint32_t last = 0;

	*ret_vaddr = 0;
	while (cursor_left(&in)) {
		uint64_t at = start + in.at;
		uint32_t word = cursor_u32(&in);

		if (a64_is_adrp(last) && a64_is_plain_access(word))
			*ret_vaddr = a64_page(last, stubs->header.sh_addr + at - A64_SIZE) +
				     a64_plain_offset(word);
		if (word == JUMP_TO_X17 && at >= offset)
			return *ret_vaddr;
		if (word == JUMP_TO_X17)
			*ret_vaddr = 0;
		last = word;
	}
	return false;
}

static bool find_slot(const struct elf_file *file, const struct elf_section *stubs,
		      uint64_t elf_vaddr, uint64_t *ret_vaddr)
{
	if (file->header.e_machine == EM_AARCH64)
		return find_arm64_slot(file, stubs, elf_vaddr, ret_vaddr);
	return file->header.e_machine == EM_X86_64 &&
	       find_x86_64_slot(file, stubs, elf_vaddr, ret_vaddr);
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

	if (!stubs || !find_slot(file, stubs, elf_vaddr, &slot_vaddr))
		return false;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		const struct elf_section *section = elf_file_section(file, tables[i]);

		if (!section || !find_relocation(file, section, slot_vaddr, &relocation))
			continue;
		ret->name = symtab_name_of_entry(file, elf_file_linked_section(file, section),
						 ELF64_R_SYM(relocation.r_info));
		ret->resolver_vaddr = (uint64_t)relocation.r_addend;
		return ret->name.size || ELF64_R_TYPE(relocation.r_info) == R_X86_64_IRELATIVE ||
		       ELF64_R_TYPE(relocation.r_info) == R_AARCH64_IRELATIVE;
	}
	return false;
}
