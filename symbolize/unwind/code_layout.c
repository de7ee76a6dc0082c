#include "symbolize/unwind/code_layout.h"

#include <gelf.h>

#include "symbolize/unwind/row_writer.h"

enum { EH_FRAME_HDR_VERSION = 1 };

/* Empty if the file is too short. */
static struct span file_bytes(Elf *elf, uint64_t offset, uint64_t size)
{
	struct span file = {0};

	file.data = elf_rawfile(elf, &file.size);
	if (!file.data || offset > file.size || size > file.size - offset)
		return SPAN("");
	return span_slice(file, offset, offset + size);
}

static void add_code(struct code_layout *layout, struct code_range range)
{
	if (range.bytes.size && range.elf_vaddr < ARCH_USER_ADDRESS_END)
		vec_push(&layout->code, range);
}

static void read_sections(struct code_layout *layout, Elf *elf)
{
	size_t names_index;
	GElf_Shdr header;

	if (elf_getshdrstrndx(elf, &names_index))
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;

		struct span name = span_of(elf_strptr(elf, names_index, header.sh_name));
		struct span bytes = file_bytes(elf, header.sh_offset, header.sh_size);
		bool is_plt = span_equal(name, SPAN(".plt"));
		if (header.sh_flags & SHF_EXECINSTR)
			add_code(layout, (struct code_range){header.sh_addr, bytes, is_plt});
		else if (span_equal(name, SPAN(".eh_frame")))
			layout->eh_frame = (struct cfi_section){bytes, header.sh_addr};
		else if (span_ends_with(name, SPAN("debug_frame")))
			layout->has_own_debug_frame = true;
	}
}

/* From `elf_vaddr` to the end of its segment. */
static struct span loaded_bytes(Elf *elf, uint64_t elf_vaddr)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		uint64_t skipped = elf_vaddr - header.p_vaddr;

		if (header.p_type == PT_LOAD && skipped < header.p_filesz)
			return file_bytes(elf, header.p_offset + skipped,
					  header.p_filesz - skipped);
	}
	return SPAN("");
}

static struct cfi_section follow_eh_frame_hdr(Elf *elf, const GElf_Phdr *header)
{
	struct cursor in = cursor_over(file_bytes(elf, header->p_offset, header->p_filesz));

	in.origin = header->p_vaddr;

	uint8_t version = cursor_u8(&in);
	uint8_t encoding = cursor_u8(&in);
	cursor_skip(&in, 2); /* the encodings of its search table */

	uint64_t elf_vaddr = cfi_read_pointer(&in, encoding);
	if (in.failed || version != EH_FRAME_HDR_VERSION)
		return (struct cfi_section){0};
	return (struct cfi_section){loaded_bytes(elf, elf_vaddr), elf_vaddr, .is_open_ended = true};
}

/* Finds what the section headers did not tell. */
static void read_segments(struct code_layout *layout, Elf *elf)
{
	bool needs_code = !layout->code.count, needs_eh_frame = !layout->eh_frame.bytes.size;
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		if (needs_code && header.p_type == PT_LOAD && header.p_flags & PF_X) {
			struct span bytes = file_bytes(elf, header.p_offset, header.p_filesz);

			add_code(layout, (struct code_range){header.p_vaddr, bytes});
		} else if (needs_eh_frame && header.p_type == PT_GNU_EH_FRAME) {
			layout->eh_frame = follow_eh_frame_hdr(elf, &header);
			needs_eh_frame = false;
		}
	}
}

static int compare_ranges(const void *left, const void *right)
{
	const struct code_range *a = left, *b = right;

	return COMPARE(a->elf_vaddr, b->elf_vaddr);
}

/* Only a damaged file has ranges that overlap, or more code than bytes. */
static void keep_sound_ranges(struct code_layout *layout, Elf *elf)
{
	size_t kept = 0, bytes_left = 0;
	uint64_t end = 0;

	elf_rawfile(elf, &bytes_left);
	vec_sort(&layout->code, compare_ranges);
	vec_foreach (range, &layout->code) {
		if (range->elf_vaddr < end || range->bytes.size > bytes_left ||
		    code_range_end(range) - layout->code.items[0].elf_vaddr > MAX_TABLE_SPAN)
			continue;
		end = code_range_end(range);
		bytes_left -= range->bytes.size;
		layout->code.items[kept++] = *range;
	}
	layout->code.count = kept;
}

void code_layout_init(struct code_layout *layout, struct binary *binary)
{
	Elf *elf = binary_elf(binary);
	GElf_Ehdr header;

	*layout = (struct code_layout){0};
	if (!gelf_getehdr(elf, &header) || header.e_machine != EM_X86_64 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64)
		return;
	layout->entry_vaddr = header.e_entry;
	read_sections(layout, elf);
	read_segments(layout, elf);
	keep_sound_ranges(layout, elf);
}

void code_layout_deinit(struct code_layout *layout)
{
	vec_deinit(&layout->code);
}
