/*
 * Every byte that could start a long jump is taken for one, and votes for the FDE that it lands
 * inside. Bytes that only look like jumps scatter, and tail calls land on an FDE's very start.
 */
#include "symbolize/binary/cold_parts.h"

#include "base/bisect.h"
#include "base/cursor.h"
#include "symbolize/elf/elf_file.h"

enum {
	FEWEST_VOTES = 8,
	LARGEST_FUNCTION = 1024 * 1024,

	/* .eh_frame_hdr as all linkers write it: version 1, then pcrel, udata4 and datarel fields.
	 */
	USUAL_INDEX_HEADER = 0x3b031b01,
};

struct __attribute__((packed)) index_entry {
	int32_t start, fde; /* from the section's address */
};

struct function_index {
	uint64_t elf_vaddr;
	const struct index_entry *entries;
	size_t count;
};

static struct function_index read_index(struct binary *binary)
{
	struct binary_section section = {0};

	binary_find_section(binary, ".eh_frame_hdr", &section);

	struct cursor in = cursor_over(section.bytes);
	if (cursor_u32(&in) != USUAL_INDEX_HEADER)
		return (struct function_index){0};
	cursor_skip(&in, sizeof(uint32_t));

	struct span table = cursor_bytes(&in, cursor_u32(&in) * sizeof(struct index_entry));
	return (struct function_index){section.elf_vaddr, (const struct index_entry *)table.data,
				       table.size / sizeof(struct index_entry)};
}

/* Whether the byte at `at` ends the opcode of jmp rel32 or jcc rel32. */
static bool is_long_jump(const uint8_t *code, size_t at)
{
	return code[at] == 0xe9 || (at && code[at - 1] == 0x0f && (code[at] & 0xf0) == 0x80);
}

void find_cold_parts(struct binary *binary, struct binary_symbol function,
		     struct binary_symbol *ret, size_t most)
{
	struct span code = elf_file_bytes_at(binary_file(binary), function.elf_vaddr);
	struct function_index index = read_index(binary);
	SCOPED(idmap_deinit) struct idmap votes = {0};

	if (function.size > code.size || function.size > LARGEST_FUNCTION)
		return;
	for (size_t at = 0; most && at + 1 + sizeof(int32_t) <= function.size; at++) {
		int32_t distance;

		if (!is_long_jump((const uint8_t *)code.data, at))
			continue;
		memcpy(&distance, code.data + at + 1, sizeof(distance));

		uint64_t target =
			function.elf_vaddr + at + 1 + sizeof(distance) + (uint64_t)distance;
		int64_t relative = (int64_t)(target - index.elf_vaddr);
		size_t after = UPPER_BOUND(index.entries, index.count, start, relative);
		if (target - function.elf_vaddr < function.size || !after || after == index.count)
			continue;

		int64_t start = index.entries[after - 1].start;
		if (start != relative && ++*idmap_slot(&votes, after) == FEWEST_VOTES) {
			*ret++ = (struct binary_symbol){
				index.elf_vaddr + (uint64_t)start,
				(uint64_t)(index.entries[after].start - start)};
			most--;
		}
	}
}
