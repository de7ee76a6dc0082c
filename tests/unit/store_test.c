/* Writing the store, and reading it back. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "profile/group.h"
#include "tests/unit/store_support.h"

static void any_range_sums_the_same_with_and_without_rollups(void **state)
{
	uint64_t seed = 1;

	fill((struct store_settings){0}, 0, 85);
	assert_int_equal(count_files(STORE "/*/*.rollup"), 8 + 1); /* the day has only one hour */
	for (int i = 0; i < 40; i++) {
		uint64_t first = i ? random_below(&seed, 80) : 0;
		uint64_t end = i ? first + 3 + random_below(&seed, 83 - first) : 85;
		uint64_t from_ns = minute(first) + (i % 2 ? MINUTE_NS / 2 : 0);

		assert_int_equal(query(from_ns, minute(end), false, from_intervals),
				 samples_of(first, end));
		assert_int_equal(query(from_ns, minute(end), false, from_rollups),
				 samples_of(first, end));
		assert_int_equal(query(from_ns, minute(end), true, from_rollups),
				 ((end + 2) / 3 - (first + 2) / 3) * 1000);
	}
}

static void rollups_serve_unless_pids_are_wanted_or_a_member_changed(void **state)
{
	struct store_range range = {STORE, minute(0), minute(10)};
	AUTO(profile_free) struct profile *rolled = NULL;
	AUTO(profile_free) struct profile *whole = NULL;

	fill((struct store_settings){0}, 0, 10);
	assert_ok(store_query(&range, from_rollups, &rolled));
	assert_false(profile_has_label(rolled, SPAN(LABEL_PID)));
	assert_int_equal(rolled->start_ns, minute(0));
	assert_int_equal(rolled->duration_ns, 10 * MINUTE_NS);
	assert_ok(store_query(&range, from_intervals, &whole));
	assert_true(profile_has_label(whole, SPAN(LABEL_PID)));

	assert_int_equal(unlink(STORE "/2026-01-31/230400.pb.gz"), 0);
	assert_int_equal(query(minute(0), minute(10), false, from_rollups), samples_of(0, 10) - 5);
}

static void sum_shares(void *sum_ns, const struct store_share *share)
{
	assert_span(share->label_value, "a b");
	*(uint64_t *)sum_ns += share->spent_ns;
}

static void lists_and_totals_survive_any_cut_of_the_index(void **state)
{
	const char *index = STORE "/2026-01-31/totals.index";
	struct store_range range = {STORE, 0, UINT64_MAX};

	fill((struct store_settings){0}, 0, 3);
	for (off_t size = (off_t)store_file_size(index); size >= 0; size--) {
		SCOPED(vec_deinit) store_interval_vec intervals = {0};
		uint64_t sum_ns = 0;

		assert_int_equal(truncate(index, size), 0);
		assert_ok(store_list(&range, &intervals));
		assert_int_equal(intervals.count, 3);
		assert_int_equal(intervals.items[2].start_ns, minute(2));
		assert_int_equal(intervals.items[2].total, 3);
		assert_ok(store_totals(&range, LABEL_PROCESS, sum_shares, &sum_ns));
		assert_int_equal(sum_ns, samples_of(0, 3) * PERIOD_NS);
	}
}

static void an_interval_never_replaces_one_of_the_same_second(void **state)
{
	AUTO(store_writer_free) struct store_writer *writer = NULL;
	AUTO(profile_free) struct profile *later = one_minute(minute(0) + NS_PER_MS, 100);
	AUTO(profile_free) struct profile *read = NULL;

	assert_ok(store_writer_open(&(struct store_settings){STORE}, &plain_view, &writer));
	add_minutes(writer, 0, 1);
	store_writer_add(writer, &(struct kind_profiles){{later}});
	assert_int_equal(count_files(STORE "/2026-01-31/230000-2.*"), 3);
	assert_int_equal(query(0, UINT64_MAX, false, from_intervals), 101);
	assert_ok(store_read_interval(&(struct store_range){STORE}, later->start_ns, &read));
	assert_int_equal(read->total, 100);
}

/* 2,000 stacks, each a frame deeper than the last: 20 MB as folded text. */
static struct profile *deep_minute(uint64_t start_ns)
{
	struct profile *profile = one_minute(start_ns, 1);
	frame_id frame = profile_named_frame(profile, SPAN("recursion"), FRAME_NATIVE);
	stack_id stack = EMPTY_STACK;

	for (int depth = 0; depth < 2000; depth++) {
		stack = profile_push(profile, stack, frame);
		profile_add(profile, stack, NO_LABELS, 1);
	}
	return profile;
}

static void a_huge_derived_file_is_left_out_and_costs_nothing(void **state)
{
	AUTO(store_writer_free) struct store_writer *writer = NULL;
	AUTO(profile_free) struct profile *deep = deep_minute(minute(3));

	assert_ok(store_writer_open(&(struct store_settings){STORE, .max_bytes = 8 << 20},
				    &plain_view, &writer));
	add_minutes(writer, 0, 3);
	store_writer_add(writer, &(struct kind_profiles){{deep}});
	store_writer_tidy(writer, minute(4));
	assert_int_equal(query(0, UINT64_MAX, false, from_intervals),
			 samples_of(0, 3) + deep->total);
	assert_int_equal(count_files(STORE "/*/*.folded"), 3);
	assert_int_equal(count_files(STORE "/latest.folded"), 0);
	assert_int_equal(count_files(STORE "/latest.svg"), 1);

	add_minutes(writer, 4, 5);
	assert_int_equal(count_files(STORE "/latest.folded"), 1);
	assert_int_equal(store_writer_counts(writer).used_bytes, stored_bytes());
}

static void latest_files_are_links_and_replace_older_copies(void **state)
{
	struct stat latest, newest;

	fill((struct store_settings){0}, 0, 1);
	assert_ok(store_write_file(STORE "/latest.svg", SPAN("a copy")));
	fill((struct store_settings){0}, 1, 2);
	assert_int_equal(lstat(STORE "/latest.svg", &latest), 0);
	assert_int_equal(lstat(STORE "/2026-01-31/230100.svg", &newest), 0);
	assert_int_equal(latest.st_ino, newest.st_ino);
}

static void intervals_wait_while_writes_fail(void **state)
{
	AUTO(store_writer_free) struct store_writer *writer = NULL;
	struct rlimit usual;

	assert_ok(store_writer_open(&(struct store_settings){STORE}, &plain_view, &writer));
	/* The limit would also stop our own output from reaching a file. */
	getrlimit(RLIMIT_FSIZE, &usual);
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, usual.rlim_max});
	add_minutes(writer, 0, 3);
	setrlimit(RLIMIT_FSIZE, &usual);
	assert_int_equal(store_writer_counts(writer).waiting_samples, samples_of(0, 3));
	assert_int_equal(count_files(STORE "/*/*"), 0);

	add_minutes(writer, 3, 4);
	assert_int_equal(store_writer_counts(writer).waiting_intervals, 0);
	assert_int_equal(query(0, UINT64_MAX, false, from_intervals), samples_of(0, 4));
}

static void a_writer_killed_at_any_moment_leaves_a_whole_store(void **state)
{
	uint64_t seed = 1, count = 1;

	fill((struct store_settings){0}, 0, 1);
	for (int round = 0; round < 40; round++) {
		pid_t writer = fork();

		if (!writer) {
			fill((struct store_settings){0}, count, count + 1000);
			_exit(0);
		}
		usleep((useconds_t)random_below(&seed, 30000));
		kill(writer, SIGKILL);
		waitpid(writer, NULL, 0);
		count = count_files(STORE "/*/*.pb.gz");
		assert_int_equal(query(0, UINT64_MAX, false, from_rollups), samples_of(0, count));
	}
	fill((struct store_settings){0}, count, count + 1);
	assert_int_equal(query(0, UINT64_MAX, false, from_intervals), samples_of(0, count + 1));
	assert_int_equal(count_files(STORE "/.f*") + count_files(STORE "/*/.f*"), 0);
}

static void a_folder_has_one_writer(void **state)
{
	struct store_settings settings = {STORE};
	AUTO(store_writer_free) struct store_writer *writer = NULL;

	assert_ok(store_writer_open(&settings, &plain_view, &writer));
	assert_fails(store_writer_open(&settings, &plain_view, &writer), "another daemon");
}

static void a_removed_folder_is_made_again(void **state)
{
	AUTO(store_writer_free) struct store_writer *writer = NULL;

	assert_ok(store_writer_open(&(struct store_settings){STORE}, &plain_view, &writer));
	remove_store(state);
	add_minutes(writer, 0, 1);
	assert_int_equal(count_files(STORE "/" STORE_VERSION_FILE), 1);
	assert_int_equal(query(0, UINT64_MAX, false, from_intervals), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(any_range_sums_the_same_with_and_without_rollups),
		STORE_TEST(rollups_serve_unless_pids_are_wanted_or_a_member_changed),
		STORE_TEST(lists_and_totals_survive_any_cut_of_the_index),
		STORE_TEST(an_interval_never_replaces_one_of_the_same_second),
		STORE_TEST(a_huge_derived_file_is_left_out_and_costs_nothing),
		STORE_TEST(latest_files_are_links_and_replace_older_copies),
		STORE_TEST(intervals_wait_while_writes_fail),
		STORE_TEST(a_writer_killed_at_any_moment_leaves_a_whole_store),
		STORE_TEST(a_folder_has_one_writer),
		STORE_TEST(a_removed_folder_is_made_again),
	};

	return cmocka_run_group_tests(tests, enter_store_folder, leave_store_folder);
}
