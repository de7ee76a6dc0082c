/* Numbers, durations, sizes and times, as options and query parameters give them. */
#include <assert.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/timestamp.h"
#include "tests/fuzz/fuzz.h"

#define NOW_NS (UINT64_C(1800000000) * NS_PER_SECOND)

/* A time that we accept can be shown, and then reads back to the second. */
static void check_timestamp(uint64_t ns)
{
	uint64_t again = 0;
	AUTO(error_free)
	struct error *err = parse_timestamp(format_timestamp_utc(ns).text, 0, &again);

	assert(!err && again / NS_PER_SECOND == ns / NS_PER_SECOND);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *text = xasprintf("%.*s", SPAN_ARG(fuzz_span(data, size)));
	uint64_t value = 0;

	if (parse_decimal(fuzz_span(data, size), &value))
		assert(value == strtoumax(text, NULL, 10));
	if (parse_hex(fuzz_span(data, size), &value))
		assert(value == strtoumax(text, NULL, 16));

	error_free(parse_duration(text, &value));
	assert(format_duration(value).text[0]);
	error_free(parse_size(text, &value));
	assert(format_size(value).text[0] && format_count(value).text[0]);

	AUTO(error_free) struct error *err = parse_timestamp(text, NOW_NS, &value);
	if (!err)
		check_timestamp(value);
	return 0;
}
