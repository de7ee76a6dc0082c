/* The bytes as .eh_frame, as .debug_frame, and as code that has neither. */
#include "symbolize/unwind/cfi/cfi_program.h"
#include "symbolize/unwind/x86_64/bare_code.h"
#include "tests/fuzz/fuzz.h"

enum { CODE_VADDR = 0x1000 };

static void run_fdes(const struct cfi_section *section, struct row_writer *writer)
{
	struct cfi_reader reader = {section};
	struct fde fde;

	for (enum cfi_found found; (found = cfi_next_fde(&reader, &fde)) != CFI_END;)
		if (found == CFI_FDE)
			cfi_program_run(&reader.cie, &fde, writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(unwind_table_free) struct unwind_table *table = xcalloc(1, sizeof(*table));
	struct span bytes = fuzz_span(data, size);
	struct row_writer writer;

	if (!size)
		return 0;
	row_writer_init(&writer, table);
	run_fdes(&(struct cfi_section){bytes, CODE_VADDR}, &writer);
	run_fdes(&(struct cfi_section){bytes, .is_debug_frame = true}, &writer);
	bare_code_describe(&(struct machine_code){CODE_VADDR, bytes}, CODE_VADDR + size / 2,
			   &writer);
	row_writer_deinit(&writer);

	vec_foreach (row, &table->rows)
		if (unwind_table_lookup(table, row->start) != &table->rules.items[row->rule])
			abort();
	return 0;
}
