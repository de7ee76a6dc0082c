/* Rules for arm64 code that has no call frame information, found by reading its instructions. */
#pragma once

#include "symbolize/unwind/arch.h"

/* See `describe_bare_code`. */
void arm64_describe_bare_code(const struct machine_code *code, uint64_t entry_vaddr,
			      struct row_writer *writer);
