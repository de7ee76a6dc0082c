#include "symbolize/binary/function_index.h"

#include "base/bisect.h"
#include "base/cursor.h"
#include "symbolize/elf/elf_file.h"

/*
 * .eh_frame_hdr as all linkers write it: version 1, then pcrel, udata4 and datarel fields. And an
 * FDE as all compilers do: its length, its CIE, and its function's start (pcrel) and size, of 4
 * bytes each.
 */
enum { USUAL_INDEX_HEADER = 0x3b031b01, FDE_START_AT = 8, FDE_HEAD_SIZE = 16 };

static int compare_entries(const void *a, const void *b)
{
	return COMPARE(((const struct function_entry *)a)->start,
		       ((const struct function_entry *)b)->start);
}

/* A static program may have no index. */
static void scan_entries(struct function_index *index, struct binary *binary)
{
	struct binary_section section = {0};

	binary_find_section(binary, ".eh_frame", &section);
	index->elf_vaddr = section.elf_vaddr;
	for (struct cursor in = cursor_over(section.bytes);
	     cursor_left(&in) && in.at < INT32_MAX;) {
		uint32_t at = (uint32_t)in.at;
		struct cursor entry = cursor_part(&in, cursor_u32(&in));

		if (cursor_u32(&entry))
			vec_push(&index->found,
				 (struct function_entry){
					 (int32_t)(at + FDE_START_AT + cursor_u32(&entry)),
					 (int32_t)at});
	}
	vec_sort(&index->found, compare_entries);
	index->entries = index->found.items;
	index->count = index->found.count;
}

bool function_index_of_linker(struct function_index *index, const struct elf_file *file)
{
	*index = (struct function_index){file};
	vec_foreach (segment, &file->segments)
		if (segment->p_type == PT_GNU_EH_FRAME)
			index->elf_vaddr = segment->p_vaddr;

	struct cursor in = cursor_over(elf_file_bytes_at(file, index->elf_vaddr));
	if (!index->elf_vaddr || cursor_u32(&in) != USUAL_INDEX_HEADER)
		return false;
	cursor_skip(&in, sizeof(uint32_t));

	struct span table = cursor_bytes(&in, cursor_u32(&in) * sizeof(struct function_entry));
	index->entries = (const struct function_entry *)table.data;
	index->count = table.size / sizeof(struct function_entry);
	return true;
}

void function_index_init(struct function_index *index, struct binary *binary)
{
	if (!function_index_of_linker(index, binary_file(binary)))
		scan_entries(index, binary);
}

void function_index_deinit(struct function_index *index)
{
	vec_deinit(&index->found);
}

uint64_t function_index_find(const struct function_index *index, uint64_t elf_vaddr)
{
	size_t after = UPPER_BOUND(index->entries, index->count, start,
				   (int64_t)(elf_vaddr - index->elf_vaddr));

	if (!after)
		return 0;

	uint64_t start = index->elf_vaddr + (uint64_t)index->entries[after - 1].start;
	uint64_t fde = index->elf_vaddr + (uint64_t)index->entries[after - 1].fde;
	struct cursor in = cursor_over(
		elf_file_read(index->file, elf_file_bytes_at(index->file, fde), 0, FDE_HEAD_SIZE));
	cursor_seek(&in, FDE_START_AT);

	bool agrees = fde + FDE_START_AT + (uint64_t)(int32_t)cursor_u32(&in) == start;
	return agrees && elf_vaddr - start < cursor_u32(&in) ? start : 0;
}
