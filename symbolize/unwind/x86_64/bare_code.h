/* Rules for code that has no call frame information, found by reading its instructions. */
#pragma once

#include "symbolize/unwind/code_layout.h"
#include "symbolize/unwind/row_writer.h"

/* Writes the rows of `code`, a part of a binary that starts running at `entry_vaddr`. */
void bare_code_describe(const struct machine_code *code, uint64_t entry_vaddr,
			struct row_writer *writer);
