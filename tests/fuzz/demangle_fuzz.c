#include "symbolize/demangle.h"
#include "symbolize/jit/jit_name.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const starts[] = {"", "_Z", "_ZN1aI", "_R", "_RINvC1a1b", "JS:"};
	SCOPED(buffer_deinit) struct buffer name = {0};
	SCOPED(buffer_deinit) struct buffer scratch = {0};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		name.size = 0;
		buffer_add(&name, span_of(starts[i]));
		buffer_add(&name, fuzz_span(data, size));
		if (name.size && !(demangle(buffer_span(&name), &scratch).size &&
				   jit_name_tidy(buffer_span(&name), &scratch).name.size))
			abort();
	}
	return 0;
}
