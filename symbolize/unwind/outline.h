/* Where a binary's functions are, and what describes each: all that its table is compiled from. */
#pragma once

#include "symbolize/binary/function_index.h"
#include "symbolize/elf/gopclntab.h"
#include "symbolize/unwind/code_layout.h"

/* Best first. */
enum rule_source { SOURCE_EH_FRAME, SOURCE_DEBUG_FRAME, SOURCE_GO, SOURCE_COUNT };

struct described_function {
	uint32_t start, end; /* from the outline's base */
	uint32_t source;
	uint32_t where; /* the offset of its FDE, or its index among Go's functions */
};

typedef VEC(struct described_function) function_vec;

/* It borrows the binary's bytes. */
struct outline {
	const struct elf_file *file;
	uint64_t base_vaddr; /* where the code starts */
	struct code_layout layout;
	struct cfi_section debug_frame;
	struct gopclntab go;
	bool depends_on_debug_file;

	/* The linker's index, if that is used; the rest then stays empty. */
	struct function_index index;

	function_vec functions; /* in order, and none within another */
	uint64_t described_bytes[SOURCE_COUNT];
	size_t lost_count; /* of entries, so a gap may be a function whose FDE is damaged */
};

/* Reads every entry. */
void outline_scan(struct outline *outline, struct binary *binary);

/* Reads none, where .eh_frame_hdr lists them and there is no other source. */
void outline_open(struct outline *outline, struct binary *binary);

void outline_deinit(struct outline *outline);

/* Fills an empty `ret` with the functions from the last that starts at or before `from` to the
 * first past `until`. */
void outline_list(const struct outline *outline, uint64_t from_vaddr, uint64_t until_vaddr,
		  function_vec *ret);

/* What most rules come from, such as ".eh_frame". After outline_scan(). */
const char *outline_describe(const struct outline *outline);
