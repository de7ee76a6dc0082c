/*
 * Every byte that could start a long jump is taken for one, and votes for the FDE that it lands
 * inside. Bytes that only look like jumps scatter, and tail calls land on an FDE's very start.
 */
#include "symbolize/binary/cold_parts.h"

#include "base/bisect.h"
#include "base/cursor.h"
#include "symbolize/binary/function_index.h"
#include "symbolize/elf/elf_file.h"

enum {
	FEWEST_VOTES = 8,
	LARGEST_FUNCTION = 1024 * 1024,

};

/* Whether the byte at `at` ends the opcode of jmp rel32 or jcc rel32. */
static bool is_long_jump(const uint8_t *code, size_t at)
{
	return code[at] == 0xe9 || (at && code[at - 1] == 0x0f && (code[at] & 0xf0) == 0x80);
}

void find_cold_parts(struct binary *binary, struct binary_symbol function,
		     struct binary_symbol *ret, size_t most)
{
	struct span code = elf_file_bytes_at(binary_file(binary), function.elf_vaddr);
	SCOPED(function_index_deinit) struct function_index index;
	SCOPED(idmap_deinit) struct idmap votes = {0};

	function_index_init(&index, binary);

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
