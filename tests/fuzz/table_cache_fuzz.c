/* A slot of the cache of unwind tables, as if its checksum were right. */
#include <assert.h>

#include "symbolize/unwind/table_cache.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(unwind_table_free)
	struct unwind_table *part = table_cache_decode(fuzz_span(data, size), 0);

	for (uint64_t address = 0; part && address < TABLE_PART_SIZE; address += 509)
		assert(unwind_table_lookup(part, address) <= &vec_last(&part->rules));
	return 0;
}
