/*
 * The entries of .eh_frame and .debug_frame (DWARF 5, 6.4.1; LSB, "Exception Frames"). An FDE holds
 * the call frame instructions of one function, and a CIE what several FDEs share.
 */
#pragma once

#include "base/cursor.h"

struct cfi_section {
	struct span bytes;
	uint64_t elf_vaddr;
	bool is_debug_frame;
	bool is_open_ended; /* found without its size: other data follows the first terminator */
};

struct cie {
	size_t offset;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	uint8_t pointer_encoding;
	bool has_augmentation_data;
	struct cursor instructions;
};

struct fde {
	size_t offset;
	uint64_t start, end; /* ELF addresses */
	struct cursor instructions;
};

/* Set `section`, and leave the rest zero. */
struct cfi_reader {
	const struct cfi_section *section;
	size_t next_offset;
	struct cie cie; /* of the FDE last read */
	bool has_cie;
};

enum cfi_found {
	CFI_FDE,
	CFI_DAMAGE, /* an entry was lost, and with it the knowledge of which code it covers */
	CFI_END,
};

/* The first FDE at or after `reader->next_offset`, which then moves past it. */
enum cfi_found cfi_next_fde(struct cfi_reader *reader, struct fde *ret);

/* A pointer in one of the DW_EH_PE encodings. `in->origin` is the ELF address of its data. */
uint64_t cfi_read_pointer(struct cursor *in, uint8_t encoding);
