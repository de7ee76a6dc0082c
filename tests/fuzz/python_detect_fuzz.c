/* A binary that may hold CPython. It starts from tests/data/seeds/python.so. */
#include <assert.h>
#include <fcntl.h>

#include "symbolize/runtimes/python/python.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct naming_options options;
	struct binary_source source = {open(fuzz_file(fuzz_span(data, size)), O_RDONLY | O_CLOEXEC),
				       "python", -1};
	AUTO(binary_free) struct binary *binary = NULL;
	struct interpreter found = {0};

	error_free(binary_open(source, &options, &binary));
	if (!binary)
		return 0;

	/* One that is refused must not be walked. */
	AUTO(error_free) struct error *refusal = python_detect(binary, &found);
	assert(!refusal || found.layout.kind == INTERPRETER_NONE);
	return 0;
}
