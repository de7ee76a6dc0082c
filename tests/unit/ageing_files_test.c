/* Ageing's rules for the store's files. ageing_test.c has what it keeps of their stacks. */
#include <signal.h>
#include <sys/wait.h>

#include "tests/unit/store_support.h"

/* Room for a few intervals as recorded, and for many aged ones. */
static const struct store_settings cramped = {STORE, .max_bytes = 8 << 10};

static void ageing_keeps_all_time_and_says_its_steps(void **state)
{
	SCOPED(vec_deinit) store_interval_vec intervals = {0};
	AUTO(profile_free) struct profile *sum = NULL;

	fill(cramped, 0, 3);
	fill(cramped, 5, 130);
	assert_in_range(stored_bytes(), 1, cramped.max_bytes);
	assert_ok(store_list(&(struct store_range){STORE, 0, UINT64_MAX}, &intervals));
	assert_int_equal(intervals.items[0].start_ns, minute(0));
	assert_int_equal(intervals.items[0].unrecorded_ns, 2 * MINUTE_NS);
	assert_int_not_equal(intervals.items[0].step_ns, 0);
	assert_int_equal(vec_last(&intervals).step_ns, 0);
	assert_int_equal(query(0, UINT64_MAX, false, from_rollups),
			 samples_of(0, 3) + samples_of(5, 130));
	assert_int_equal(query(0, UINT64_MAX, true, from_rollups), (1 + 42) * 1000);

	/* A moment within an aged interval selects all of it. */
	assert_ok(store_query(&(struct store_range){STORE, minute(7), minute(7) + 1}, from_rollups,
			      &sum));
	assert_int_equal(sum->total, intervals.items[0].total);
	assert_int_equal(sum->resolution.step_ns, intervals.items[0].step_ns);
}

/* The store must hold minutes 0 to N, each once. Gives N + 1. */
static uint64_t check_each_minute_counts_once(void)
{
	AUTO(profile_free) struct profile *sum = NULL;

	assert_ok(store_query(&(struct store_range){STORE, 0, UINT64_MAX}, from_rollups, &sum));
	assert_int_equal(sum->start_ns, minute(0));
	assert_int_equal(sum->total, samples_of(0, sum->duration_ns / MINUTE_NS));
	return sum->duration_ns / MINUTE_NS;
}

static void ageing_that_is_read_and_killed_counts_each_minute_once(void **state)
{
	uint64_t seed = 1, count = 30;

	fill(cramped, 0, count);
	while (count < 300) {
		pid_t writer = fork();

		if (!writer) {
			fill(cramped, count, 300);
			_exit(0);
		}
		for (size_t reads = random_below(&seed, 60); reads; reads--)
			check_each_minute_counts_once();
		kill(writer, SIGKILL);
		waitpid(writer, NULL, 0);
		count = check_each_minute_counts_once();
	}
	assert_int_not_equal(count_files(STORE "/*/*_*.pb.gz"), 0);
}

static void members_that_outlive_their_ageing_count_once_and_go(void **state)
{
	const char *member = STORE "/2026-01-31/230400.pb.gz";

	fill(cramped, 0, 5);
	assert_int_equal(link(member, STORE "/kept"), 0);
	fill(cramped, 5, 40);
	assert_int_equal(count_files(member), 0);
	assert_int_equal(rename(STORE "/kept", member), 0);
	assert_int_equal(check_each_minute_counts_once(), 40);
	fill(cramped, 40, 41);
	assert_int_equal(count_files(member), 0);
}

static void an_interval_that_lands_in_aged_time_is_kept(void **state)
{
	fill(cramped, 0, 40);
	fill(cramped, 4, 6);
	assert_int_equal(count_files(STORE "/*/230500-2.pb.gz"), 1);
	assert_int_equal(query(0, UINT64_MAX, false, from_rollups),
			 samples_of(0, 40) + samples_of(4, 6));
	fill(cramped, 40, 150);
	assert_int_equal(count_files(STORE "/*/230500-2.pb.gz"), 0);
	assert_int_equal(query(0, UINT64_MAX, false, from_rollups),
			 samples_of(0, 150) + samples_of(4, 6));
}

static void what_cannot_be_aged_stays_and_hides_nothing(void **state)
{
	AUTO(store_writer_free) struct store_writer *writer = NULL;
	AUTO(profile_free) struct profile *faster = one_minute(minute(12), 13);
	struct store_settings settings = {STORE, .max_bytes = 16 << 10};

	assert_ok(store_writer_open(&settings, &plain_view, &writer));
	add_minutes(writer, 0, 12);
	assert_ok(store_write_file(STORE "/2026-01-31/230000_230900.pb.gz", SPAN("mine")));
	profile_set_period(faster, METRIC_CPU, PERIOD_NS / 2);
	store_writer_add(writer, &(struct kind_profiles){{faster}});
	add_minutes(writer, 13, 80);
	assert_int_equal(count_files(STORE "/2026-01-31/23[01]?00.pb.gz"), 20);
	assert_int_equal(count_files(STORE "/2026-01-31/232000_*.pb.gz"), 1);
	assert_int_equal(query(0, minute(10), false, from_rollups), samples_of(0, 10));
}

static void version_1_lasts_until_the_first_ageing(void **state)
{
	SCOPED(buffer_deinit) struct buffer version = {0};

	fill(cramped, 0, 1);
	assert_ok(store_write_file(STORE "/" STORE_VERSION_FILE, SPAN("flameagent store 1\n")));
	fill(cramped, 1, 2);
	assert_ok(buffer_read_file(&version, STORE "/" STORE_VERSION_FILE, 100));
	assert_string_equal(buffer_text(&version), "flameagent store 1\n");
	fill(cramped, 2, 40);
	version.size = 0;
	assert_ok(buffer_read_file(&version, STORE "/" STORE_VERSION_FILE, 100));
	assert_string_equal(buffer_text(&version), "flameagent store 2\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(ageing_keeps_all_time_and_says_its_steps),
		STORE_TEST(ageing_that_is_read_and_killed_counts_each_minute_once),
		STORE_TEST(members_that_outlive_their_ageing_count_once_and_go),
		STORE_TEST(an_interval_that_lands_in_aged_time_is_kept),
		STORE_TEST(what_cannot_be_aged_stays_and_hides_nothing),
		STORE_TEST(version_1_lasts_until_the_first_ageing),
	};

	return cmocka_run_group_tests(tests, enter_store_folder, leave_store_folder);
}
