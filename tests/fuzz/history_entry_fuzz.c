/* The reader of flat JSON objects, which request bodies go through too. */
#include <assert.h>

#include "agent/web/history.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(history_entry_deinit) struct history_entry entry = {0};
	AUTO(error_free) struct error *err = history_entry_from_json(fuzz_span(data, size), &entry);
	if (err || !entry.samples)
		return 0;

	SCOPED(buffer_deinit) struct buffer json = {0};
	SCOPED(history_entry_deinit) struct history_entry again = {0};
	history_entry_to_json(&entry, &(struct json_writer){&json});
	err = history_entry_from_json(buffer_span(&json), &again);
	assert(!err && again.samples == entry.samples);
	return 0;
}
