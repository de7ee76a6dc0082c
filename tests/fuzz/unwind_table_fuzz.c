/* The bytes as .eh_frame, as .debug_frame, and as code that has neither, of each architecture. */
#include "symbolize/unwind/cfi/cfi_program.h"
#include "tests/fuzz/fuzz.h"

enum { CODE_VADDR = 0x1000 };

static void run_fdes(const struct unwind_arch *arch, const struct cfi_section *section,
		     struct row_writer *writer)
{
	struct cfi_reader reader = {section};
	struct fde fde;

	for (enum cfi_found found; (found = cfi_next_fde(&reader, &fde)) != CFI_END;)
		if (found == CFI_FDE)
			cfi_program_run(arch, &reader.cie, &fde, writer);
}

static void compile(const struct unwind_arch *arch, struct span bytes)
{
	AUTO(unwind_table_free) struct unwind_table *table = xcalloc(1, sizeof(*table));
	struct row_writer writer;

	row_writer_init(&writer, table);
	run_fdes(arch, &(struct cfi_section){bytes, CODE_VADDR}, &writer);
	run_fdes(arch, &(struct cfi_section){bytes, .is_debug_frame = true}, &writer);
	arch->describe_bare_code(&(struct machine_code){CODE_VADDR, bytes},
				 CODE_VADDR + bytes.size / 2, &writer);
	row_writer_deinit(&writer);

	vec_foreach (row, &table->rows)
		if (unwind_table_lookup(table, row->start) != &table->rules.items[row->rule])
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size) {
		compile(&x86_64_arch, fuzz_span(data, size));
		compile(&arm64_arch, fuzz_span(data, size));
	}
	return 0;
}
