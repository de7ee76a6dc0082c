/* What the rule compiler knows of an architecture. A binary's ELF header picks one. */
#pragma once

#include "symbolize/unwind/code_layout.h"
#include "symbolize/unwind/row_writer.h"

struct unwind_arch {
	enum arch id;

	/* The enum unwind_register for one of DWARF's numbers, or GENERAL_REGISTER_COUNT. */
	uint8_t (*register_of_dwarf)(uint64_t number);

	/*
	 * Writes the rows of code that has no call frame information, by reading its instructions.
	 * Its binary starts running at `entry_vaddr`.
	 */
	void (*describe_bare_code)(const struct machine_code *code, uint64_t entry_vaddr,
				   struct row_writer *writer);

	/* The offset behind the first instruction that loads the stack pointer, or the code's size.
	 */
	size_t (*find_stack_switch)(struct span code);

	/*
	 * For a Go function with a frame of that size. With none, it is the rule at the start of
	 * any function.
	 */
	struct unwind_rule (*rule_of_go_frame)(int32_t size, bool has_saved_bp);

	uint8_t instruction_unit; /* every instruction's size is a multiple */
};

extern const struct unwind_arch x86_64_arch, arm64_arch;
