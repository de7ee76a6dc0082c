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

typedef VEC(struct profile *) profile_vec;

static void profiles_deinit(profile_vec *profiles)
{
	vec_foreach (profile, profiles)
		profile_free(*profile);
	vec_deinit(profiles);
}

static struct error *fill(int argc, char *argv[])
{
	struct store_settings settings = {.retain_ns = INT64_MAX, .max_bytes = INT64_MAX};
	/* Nobody reads the derived files, so they are kept empty. */
	struct view_settings view = {.focus = {(const char *[]){"^$"}, 1},
				     .drawing.no_script = true};
	AUTO(store_writer_free) struct store_writer *writer = NULL;
	SCOPED(profiles_deinit) profile_vec profiles = {0};
	uint64_t start_ns, count;

	if (argc <= FIRST_FILE)
		return error_new("usage: store_fill DIR START COUNT FILE...");
	settings.dir = argv[1];

	struct error *err = parse_timestamp(argv[2], realtime_ns(), &start_ns);

	for (int i = FIRST_FILE; i < argc && !err; i++) {
		vec_push(&profiles, NULL);
		err = import_file(argv[i], &(struct import_options){0}, &vec_last(&profiles));
	}
	if (err || (err = option_set_count(&count, argv[3])) ||
	    (err = store_writer_open(&settings, &view, &writer)))
		return err;
	for (uint64_t i = 0; i < count; i++, start_ns += MINUTE_NS) {
		struct profile *profile = profiles.items[i % profiles.count];

		profile->start_ns = start_ns;
		profile->duration_ns = MINUTE_NS;
		store_writer_add(writer, &(struct kind_profiles){{profile}});
		store_writer_tidy(writer, start_ns + MINUTE_NS);
	}
	return NULL;
}

int main(int argc, char *argv[])
{
	struct error *err = fill(argc, argv);

	if (!err)
		return EXIT_SUCCESS;
	log_error(err);
	return EXIT_FAILURE;
}
