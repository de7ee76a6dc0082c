/* Times as typed: whatever is accepted must read back from how we print it. */
#include "base/clock.h"
#include "base/timestamp.h"
#include "tests/fuzz/fuzz.h"

#define NOW_NS (UINT64_C(1769868300) * NS_PER_SECOND)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *text = xasprintf("%.*s", SPAN_ARG(fuzz_span(data, size)));
	uint64_t ns, again_ns;
	AUTO(error_free)
	struct error *err = parse_timestamp_after(text, NOW_NS, size % 2 * NOW_NS, &ns);

	if (!err && (parse_timestamp(format_timestamp_utc(ns).text, NOW_NS, &again_ns) ||
		     again_ns != ns - ns % NS_PER_SECOND))
		abort();
	return 0;
}
