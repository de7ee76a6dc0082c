#include "symbolize/jit/jit_table.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(jit_table_deinit) struct jit_table table = {0};
	size_t consumed = jit_table_read_map(&table, fuzz_span(data, size));

	/* Whatever came before, a later line wins. */
	jit_table_read_map(&table, SPAN("10 10 last\n"));
	struct span name = SPAN("");
	jit_table_lookup(&table, 0x1f, LATEST_TIME, &name);
	if (consumed > size || !span_equal(name, SPAN("last")))
		abort();
	return 0;
}
