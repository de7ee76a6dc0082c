/* Runs the call frame instructions of a function (DWARF 5, 6.4.2), and writes the rows. */
#pragma once

#include "symbolize/unwind/arch.h"
#include "symbolize/unwind/cfi/cfi_entry.h"

/* The last row stays open. If the instructions are damaged, it is RULE_UNUSABLE for all the FDE. */
bool cfi_program_run(const struct unwind_arch *arch, const struct cie *cie, const struct fde *fde,
		     struct row_writer *writer);
