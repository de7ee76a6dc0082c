#include "symbolize/runtimes/machine_code.h"

#include <sys/param.h>

#include "base/bisect.h"
#include "base/cursor.h"
#include "symbolize/binary/function_index.h"
#include "symbolize/elf/symtab.h"

enum { LARGEST_FUNCTION = 16 * 1024 };

struct span function_code(struct binary *binary, struct binary_symbol function)
{
	const struct elf_file *file = binary_file(binary);

	return elf_file_read(file, elf_file_bytes_at(file, function.elf_vaddr), 0,
			     MIN(function.size, LARGEST_FUNCTION));
}

/* Of no size unless a function starts there. */
static struct binary_symbol function_at(const struct function_index *index, uint64_t elf_vaddr)
{
	int64_t start = (int64_t)(elf_vaddr - index->elf_vaddr);
	size_t after = UPPER_BOUND(index->entries, index->count, start, start);

	if (!after || after == index->count || index->entries[after - 1].start != start)
		return (struct binary_symbol){0};
	return (struct binary_symbol){elf_vaddr, (uint64_t)(index->entries[after].start - start)};
}

void code_references_add(struct code_references *references, struct binary *binary,
			 struct binary_symbol function)
{
	SCOPED(function_index_deinit) struct function_index index;
	SCOPED(vec_deinit) u64_vec targets = {0};

	function_index_init(&index, binary);
	find_references(binary, function, &targets, &references->data);
	vec_foreach (target, &targets) {
		struct binary_symbol callee = function_at(&index, *target);

		if (callee.size)
			vec_push(&references->callees, callee);
	}
}

void code_references_deinit(struct code_references *references)
{
	vec_deinit(&references->callees);
	vec_deinit(&references->data);
}

uint64_t find_variable_slot(struct binary *binary, const char *name)
{
	const struct elf_file *file = binary_file(binary);
	const struct elf_section *section = elf_file_section(file, ".rela.dyn");
	const struct elf_section *symbols = section ? elf_file_linked_section(file, section) : NULL;

	if (!symbols)
		return 0;
	for (struct cursor in = cursor_over(section->bytes); cursor_left(&in);) {
		uint64_t slot = cursor_u64(&in);
		uint64_t info = cursor_u64(&in);

		cursor_skip(&in, sizeof(Elf64_Sxword));
		if (ELF64_R_TYPE(info) == (NATIVE_ARM64 ? R_AARCH64_GLOB_DAT : R_X86_64_GLOB_DAT) &&
		    span_equal(symtab_name_of_entry(file, symbols, ELF64_R_SYM(info)),
			       span_of(name)))
			return slot;
	}
	return 0;
}
