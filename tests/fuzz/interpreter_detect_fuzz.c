/* A binary that may hold an interpreter. It starts from python.so and scripts.so in
 * tests/data/seeds. */
#include <assert.h>
#include <fcntl.h>

#include "symbolize/runtimes/interpreter.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct naming_options options;
	struct binary_source source = {open(fuzz_file(fuzz_span(data, size)), O_RDONLY | O_CLOEXEC),
				       "python", -1};
	AUTO(binary_free) struct binary *binary = NULL;

	error_free(binary_open(source, &options, &binary));
	for (enum interpreter_kind kind = INTERPRETER_NONE + 1; binary && kind < INTERPRETER_COUNT;
	     kind++) {
		struct interpreter found = {0};
		AUTO(error_free)
		struct error *refusal = interpreter_support_of(kind)->detect(binary, &found);

		/* One that is refused must not be walked. */
		assert(!refusal || found.layout.kind == INTERPRETER_NONE);
	}
	return 0;
}
