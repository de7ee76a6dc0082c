#include "symbolize/unwind/code_layout.h"

#include "symbolize/elf/elf_file.h"
#include "symbolize/unwind/arch.h"

enum { EH_FRAME_HDR_VERSION = 1 };

static void add_code(struct code_layout *layout, struct machine_code range)
{
	if (range.bytes.size && range.elf_vaddr < USER_ADDRESS_END)
		vec_push(&layout->code, range);
}

static void find_code(struct code_layout *layout, const struct elf_file *file)
{
	vec_foreach (section, &file->sections)
		if (section->header.sh_flags & SHF_EXECINSTR)
			add_code(layout,
				 (struct machine_code){section->header.sh_addr, section->bytes});
	if (layout->code.count)
		return;
	vec_foreach (segment, &file->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			add_code(layout,
				 (struct machine_code){segment->p_vaddr,
						       elf_file_bytes_at(file, segment->p_vaddr)});
}

static struct cfi_section follow_eh_frame_hdr(const struct elf_file *file, uint64_t hdr_vaddr)
{
	struct cursor in = cursor_over(elf_file_bytes_at(file, hdr_vaddr));

	in.origin = hdr_vaddr;

	uint8_t version = cursor_u8(&in);
	uint8_t encoding = cursor_u8(&in);
	cursor_skip(&in, 2); /* the encodings of its search table */

	uint64_t elf_vaddr = cfi_read_pointer(&in, encoding);
	if (in.failed || version != EH_FRAME_HDR_VERSION)
		return (struct cfi_section){0};
	return (struct cfi_section){elf_file_bytes_at(file, elf_vaddr), elf_vaddr,
				    .is_open_ended = true};
}

static struct cfi_section find_eh_frame(const struct elf_file *file)
{
	const struct elf_section *section = elf_file_section(file, ".eh_frame");

	if (section)
		return (struct cfi_section){section->bytes, section->header.sh_addr};
	vec_foreach (segment, &file->segments)
		if (segment->p_type == PT_GNU_EH_FRAME)
			return follow_eh_frame_hdr(file, segment->p_vaddr);
	return (struct cfi_section){0};
}

static int compare_ranges(const void *left, const void *right)
{
	const struct machine_code *a = left, *b = right;

	return COMPARE(a->elf_vaddr, b->elf_vaddr);
}

/* Only a damaged file has ranges that overlap, or more code than bytes. */
static void keep_sound_ranges(struct code_layout *layout, size_t file_size)
{
	size_t kept = 0, bytes_left = file_size;
	uint64_t end = 0;

	vec_sort(&layout->code, compare_ranges);
	vec_foreach (range, &layout->code) {
		if (range->elf_vaddr < end || range->bytes.size > bytes_left ||
		    machine_code_end(range) - layout->code.items[0].elf_vaddr > MAX_TABLE_SPAN)
			continue;
		end = machine_code_end(range);
		bytes_left -= range->bytes.size;
		layout->code.items[kept++] = *range;
	}
	layout->code.count = kept;
}

void code_layout_init(struct code_layout *layout, const struct elf_file *file)
{
	bool is_arm64 = file->header.e_machine == EM_AARCH64;

	*layout = (struct code_layout){is_arm64 ? &arm64_arch : &x86_64_arch};
	if ((!is_arm64 && file->header.e_machine != EM_X86_64) || !elf_file_is_64_bit(file))
		return;
	layout->entry_vaddr = file->header.e_entry;
	layout->eh_frame = find_eh_frame(file);
	find_code(layout, file);
	keep_sound_ranges(layout, file->bytes.size);
}

void code_layout_deinit(struct code_layout *layout)
{
	vec_deinit(&layout->code);
}
