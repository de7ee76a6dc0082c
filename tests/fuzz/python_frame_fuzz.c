/* The bytes as a code object's name, file and line table, in each format of Python's. */
#include <assert.h>
#include <sys/param.h>

#include "base/utf8.h"
#include "symbolize/runtimes/python/python.h"
#include "tests/fuzz/fuzz.h"

static void check_frame(struct named_frame frame)
{
	assert(!frame.file.size || span_contains(frame.name, frame.file));
	while (frame.name.size)
		assert(utf8_next(&frame.name) != UTF8_INVALID);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint32_t positions[] = {0, 1, 40, 999, (1U << FRAME_WORD_POSITION_BITS) - 1};
	SCOPED(buffer_deinit) struct buffer scratch = {0};
	struct span bytes = fuzz_span(data, size);

	if (size < 2)
		return 0;

	struct interpreted_code code = {
		.details = {data[1], (data[0] & 7U) | (data[0] >> 3 & 7U) << 8}};
	struct code_view view = {&code, .name = span_slice(bytes, 0, MIN(size, MAX_CODE_NAME)),
				 .file = span_skip(bytes, size - MIN(size / 2, MAX_CODE_FILE)),
				 .lines = span_skip(bytes, 2)};

	for (code.version = 9; code.version <= 11; code.version++)
		for (size_t i = 0; i < ARRAY_SIZE(positions); i++) {
			scratch.size = 0;
			check_frame(python_name_frame(view, positions[i], &scratch));
		}
	return 0;
}
