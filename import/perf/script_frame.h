/* A frame as `perf script` prints it, and as bpftrace imitates: "ADDRESS SYMBOL+0x1f (MODULE)". */
#pragma once

#include "import/text/text_reader.h"

struct perf_frame {
	uint64_t address;
	struct span symbol; /* with its offset, if it has one */
	struct span module; /* without the parentheses */
};

/* Only the address must be there. */
bool perf_frame_parse(struct span text, struct perf_frame *ret);

/* The column at which the address of a sample without a call chain ends. */
enum { PERF_PADDED_ADDRESS_END = 17 };

/* The column at which the address ends, if `text` is blanks and then an address; else 0. */
size_t perf_frame_address_end(struct span text);

frame_id perf_frame_intern(struct text_reader *reader, struct perf_frame frame);

static inline bool is_kernel_address(uint64_t address)
{
	/* The last pages are user code: the vsyscall page, and perf's context markers. */
	return address >= 0xff00000000000000 && address < 0xffffffffff600000;
}
