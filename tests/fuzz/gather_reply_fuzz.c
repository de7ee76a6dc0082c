/* A host's reply: what we show of it must be printable, and where it is cut must not matter. */
#include "agent/gather/reply.h"
#include "tests/fuzz/fuzz.h"

/* Returns how many bytes were left over as the profile. */
static size_t feed(struct reply *reply, struct span bytes)
{
	reply_add_messages(reply, bytes);
	error_free(reply_take_head(reply, &bytes));
	return bytes.size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span bytes = fuzz_span(data, size < REPLY_MAX_HEAD ? size : REPLY_MAX_HEAD);
	size_t cut = size ? data[0] % bytes.size : 0;
	SCOPED(reply_deinit) struct reply whole = {0};
	SCOPED(reply_deinit) struct reply pieces = {0};
	SCOPED(buffer_deinit) struct buffer shown = {0};

	size_t left = feed(&pieces, span_slice(bytes, 0, cut));
	left += feed(&pieces, span_skip(bytes, cut));
	if (left != feed(&whole, bytes) || whole.tool != pieces.tool ||
	    !span_equal(reply_facts(&whole), reply_facts(&pieces)))
		abort();

	reply_explain(&whole, &shown);
	for (size_t i = 0; i < shown.size; i++)
		if ((unsigned char)shown.data[i] < ' ')
			abort();
	return 0;
}
