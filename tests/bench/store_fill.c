/*
 * usage: store_fill [--interval DURATION] [--max-size SIZE] [--derive] DIR START COUNT FILE...
 * Fills a store with COUNT intervals from the time START on, as the daemon would have, taking the
 * profiles in turn. Tests and benchmarks use it, since they cannot wait for a day. The derived
 * files are empty without --derive.
 */
#include "agent/store/writer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "import/import.h"
#include "symbolize/budget.h"

enum { DIR_OPERAND, START_OPERAND, COUNT_OPERAND, FIRST_FILE };

struct filling {
	struct store_settings store;
	uint64_t interval_ns;
	bool derives;
	text_vec operands;
	VEC(struct profile *) profiles;
};

static const struct option_table filling_options = {
	"Filling",
	(const struct option_spec[]){
		{"interval", 0, "DURATION", option_set_duration,
		 offsetof(struct filling, interval_ns)},
		{"derive", 0, NULL, option_set_flag, offsetof(struct filling, derives)},
		{0},
	},
};

static void filling_deinit(struct filling *filling)
{
	vec_foreach (profile, &filling->profiles)
		profile_free(*profile);
	vec_deinit(&filling->profiles);
	vec_deinit(&filling->operands);
}

static struct error *write_intervals(const struct filling *filling, uint64_t start_ns,
				     uint64_t count)
{
	const struct view_settings usual = {0};
	const struct view_settings empty = {.focus = {(const char *[]){"^$"}, 1},
					    .drawing.no_script = true};
	AUTO(store_writer_free) struct store_writer *writer = NULL;
	struct error *err =
		store_writer_open(&filling->store, filling->derives ? &usual : &empty, &writer);

	for (uint64_t i = 0; !err && i < count; i++, start_ns += filling->interval_ns) {
		struct profile *profile = filling->profiles.items[i % filling->profiles.count];

		profile->start_ns = start_ns;
		profile->duration_ns = filling->interval_ns;
		store_writer_add(writer, &(struct kind_profiles){{profile}});
		store_writer_tidy(writer, start_ns + filling->interval_ns);
		store_writer_settle(writer, UINT64_MAX);
	}
	return err;
}

static struct error *fill(char *const arguments[])
{
	SCOPED(filling_deinit)
	struct filling filling = {{.retain_ns = INT64_MAX, .max_bytes = INT64_MAX},
				  60 * NS_PER_SECOND};
	const struct option_binding bindings[] = {
		{&filling_options, &filling}, {&store_options, &filling.store}, {0}};
	const text_vec *operands = &filling.operands;
	uint64_t start_ns, count;
	struct error *err = options_parse(bindings, arguments, true, &filling.operands, NULL);

	if (err || operands->count <= FIRST_FILE)
		return err ?: error_new("usage: store_fill [OPTIONS] DIR START COUNT FILE...");
	filling.store.dir = operands->items[DIR_OPERAND];
	err = parse_timestamp(operands->items[START_OPERAND], realtime_ns(), &start_ns);
	for (size_t i = FIRST_FILE; i < operands->count && !err; i++) {
		vec_push(&filling.profiles, NULL);
		err = import_file(
			operands->items[i],
			&(struct import_options){.allow_empty = true, .keeps_times = true},
			&vec_last(&filling.profiles));
	}
	if (err || (err = option_set_count(&count, operands->items[COUNT_OPERAND])))
		return err;
	return write_intervals(&filling, start_ns, count);
}

int main(int argc, char *argv[])
{
	budget_set(0, 0, true);

	struct error *err = fill(argv + 1);
	if (!err)
		return EXIT_SUCCESS;
	log_error(err);
	return EXIT_FAILURE;
}
