#include <assert.h>

#include "base/json.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(stream_free) struct stream *in = stream_from_memory(fuzz_span(data, size));
	SCOPED(json_deinit) struct json json;

	json_init(&json, in);
	json_skip(&json);
	assert(json.failure || json.is_cut_short || !json.closers.count);
	return 0;
}
