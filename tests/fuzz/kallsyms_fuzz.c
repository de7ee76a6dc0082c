/* A copy of /proc/kallsyms, as --kallsyms or a recording's folder gives it. */
#include <assert.h>

#include "symbolize/kernel/kallsyms.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(kallsyms_free) struct kallsyms *symbols = NULL;
	uint64_t start = 0;
	struct named_frame frame;

	error_free(kallsyms_load(fuzz_file(fuzz_span(data, size)), &symbols));
	if (!symbols)
		return 0;
	kallsyms_find_symbol(symbols, "_stext", &start);
	for (unsigned shift = 0; shift < 64; shift++)
		if (kallsyms_name_address(symbols, start + (UINT64_C(1) << shift), &frame))
			assert(frame.name.size);
	return 0;
}
