/* Bytes that arrive one at a time must give the same lines as those that are all there at once. */
#include <assert.h>

#include "base/buffer.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_OUTPUT = 1 << 20 };

static ssize_t read_one_byte(void *context, char *to, size_t size)
{
	struct span *rest = context;

	if (!rest->size)
		return 0;
	*to = rest->data[0];
	*rest = span_skip(*rest, 1);
	return 1;
}

/* False if the stream failed or is too long. */
static bool read_lines(struct stream *in, struct buffer *out)
{
	struct span line;

	if (stream_peek(in, MAX_OUTPUT).size >= MAX_OUTPUT)
		return false;
	while (stream_line(in, &line)) {
		buffer_add(out, line);
		buffer_add_char(out, '\n');
	}

	AUTO(error_free) struct error *err = stream_check(in);
	return !err && !stream_is_cut_short(in);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span rest = fuzz_span(data, size);
	AUTO(stream_free) struct stream *whole = stream_from_memory(rest);
	AUTO(stream_free) struct stream *trickle = stream_from_source(read_one_byte, &rest);
	SCOPED(buffer_deinit) struct buffer at_once = {0};
	SCOPED(buffer_deinit) struct buffer in_pieces = {0};

	if (read_lines(whole, &at_once) && read_lines(trickle, &in_pieces))
		assert(span_equal(buffer_span(&at_once), buffer_span(&in_pieces)));
	return 0;
}
