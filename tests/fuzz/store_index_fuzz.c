/* A day's index: the bytes as the whole file, then as a line's fields under a true checksum. */
#include <assert.h>
#include <sys/stat.h>

#include "agent/store/index.h"
#include "tests/fuzz/fuzz.h"

/* The first of tests/data/store/v1. */
static const struct interval_name interval = {1798197595, 1};

static void check_share(void *context, const struct store_share *share)
{
	assert(share->start_ns / NS_PER_SECOND == interval.second);
	assert(!span_contains(share->label_value, SPAN("\t")));
}

static bool look_up(void)
{
	SCOPED(index_reader_deinit) struct index_reader reader = {.dir = fuzz_folder()};
	struct index_entry entry;
	AUTO(error_free) struct error *err = index_lookup(&reader, interval, &entry);

	for (enum profile_kind kind = 0; !err && kind < KIND_COUNT; kind++)
		index_visit_shares(&entry, kind, LABEL_PROCESS, check_share, NULL);
	return !err;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *day = store_day_path(fuzz_folder(), interval_day(interval), "");
	AUTO(free) char *path = xasprintf("%s/" STORE_INDEX_FILE, day);
	uint64_t length;

	mkdir(day, 0700);
	fuzz_write(path, fuzz_span(data, size));
	look_up();

	/* A missing interval has size 0, so this line is up to date. */
	fuzz_write(path, SPAN(""));
	if (index_append(fuzz_folder(), interval, 0, fuzz_span(data, size), &length))
		abort();

	bool was_found = look_up();
	if (index_prune(fuzz_folder(), interval_day(interval), &interval, 1))
		abort();
	assert(look_up() == was_found);
	return 0;
}
