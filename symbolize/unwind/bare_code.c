#include "symbolize/unwind/bare_code.h"

enum { ENTRY_CODE_SIZE = 80 };

void bare_code_describe(const struct code_range *code, uint64_t entry_vaddr,
			struct row_writer *writer)
{
	row_writer_add(writer, code->elf_vaddr, rule_of_kind(RULE_FRAME_POINTER));
	if (entry_vaddr - code->elf_vaddr < code->bytes.size) {
		row_writer_add(writer, entry_vaddr, rule_of_kind(RULE_OUTERMOST));
		row_writer_add(writer, entry_vaddr + ENTRY_CODE_SIZE,
			       rule_of_kind(RULE_FRAME_POINTER));
	}
}
