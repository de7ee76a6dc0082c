/*
 * usage: store_fill DIR START COUNT FILE...
 * Fills a store with COUNT one-minute intervals from the time START on, as the daemon would have,
 * taking the profiles in turn. Tests and benchmarks use it, since they cannot wait for a day.
 */
#include "agent/store/writer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "import/import.h"

#define MINUTE_NS (60 * NS_PER_SECOND)

enum { FIRST_FILE = 4 };

static struct error *fill(int argc, char *argv[])
{
	struct store_settings settings = {argv[1], .retain_ns = INT64_MAX, .max_bytes = INT64_MAX};
	struct view_settings view = {.group_by = "none", .drawing.no_script = true,
				     .drawing.min_width = {.given = true, .value = 100}};
	AUTO(store_writer_free) struct store_writer *writer = NULL;
	uint64_t start_ns, count;
	struct error *err = parse_timestamp(argv[2], realtime_ns(), &start_ns);

	if (err || (err = option_set_count(&count, argv[3])) ||
	    (err = store_writer_open(&settings, &view, &writer)))
		return err;
	for (uint64_t i = 0; i < count; i++, start_ns += MINUTE_NS) {
		AUTO(profile_free) struct profile *profile = NULL;

		err = import_file(argv[FIRST_FILE + i % (uint64_t)(argc - FIRST_FILE)],
				  &(struct import_options){.allow_empty = true}, &profile);
		if (err)
			return err;
		profile->start_ns = start_ns;
		profile->duration_ns = MINUTE_NS;
		store_writer_add(writer, profile, NULL);
		store_writer_tidy(writer, start_ns + MINUTE_NS);
	}
	return NULL;
}

int main(int argc, char *argv[])
{
	struct error *err = argc > FIRST_FILE ? fill(argc, argv)
					      : error_new("usage: store_fill DIR START COUNT FILE...");

	if (!err)
		return EXIT_SUCCESS;
	log_error(err);
	return EXIT_FAILURE;
}
