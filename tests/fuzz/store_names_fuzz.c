/* The names of the store's intervals and roll-ups, and its version file. */
#include <assert.h>

#include "agent/store/rollup.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	enum { DAY = 20000 };
	AUTO(free) char *text = xasprintf("%.*s", SPAN_ARG(fuzz_span(data, size)));
	AUTO(free) char *version_path = xasprintf("%s/" STORE_VERSION_FILE, fuzz_folder());
	struct span rest = fuzz_span(data, size);
	struct interval_name name, again;
	struct rollup_name rollup;

	if (interval_name_take(&rest, DAY, &name)) {
		AUTO(free) char *stem = interval_stem(name);

		rest = span_of(stem);
		assert(interval_name_take(&rest, DAY, &again) && !rest.size);
		assert(interval_day(name) == DAY && interval_key(again) == interval_key(name));
	}
	if (rollup_parse_name(text, DAY, &rollup))
		assert(rollup.second / SECONDS_PER_DAY == DAY);
	fuzz_write(version_path, fuzz_span(data, size));
	error_free(store_check_version(fuzz_folder()));
	return 0;
}
