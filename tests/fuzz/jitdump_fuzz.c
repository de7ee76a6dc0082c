#include "symbolize/jit/jit_table.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(jit_table_deinit) struct jit_table table = {0};
	size_t header_size = jitdump_header_size(fuzz_span(data, size));
	struct span records =
		span_skip(fuzz_span(data, size), header_size < size ? header_size : 0);

	if (jit_table_read_dump(&table, records, records.size) > records.size)
		abort();
	return 0;
}
