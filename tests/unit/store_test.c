#include <ftw.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "agent/store/clock_steps.h"
#include "agent/store/file.h"
#include "agent/store/keeper.h"
#include "agent/store/reader.h"
#include "agent/store/writer.h"
#include "base/log.h"
#include "profile/group.h"
#include "tests/unit/unit.h"

#define MINUTE_NS (60 * NS_PER_SECOND)
#define EVENING_NS (UINT64_C(1769900400) * NS_PER_SECOND) /* 2026-01-31T23:00:00Z */
#define PERIOD_NS (10 * NS_PER_MS)
#define STORE "store"

static const struct view_settings view;
static const struct store_detail from_intervals = {TASK_IDS_NEEDED};
static const struct store_detail from_rollups = {TASK_IDS_UNWANTED};

static uint64_t minute(uint64_t number)
{
	return EVENING_NS + number * MINUTE_NS;
}

static struct profile *one_minute(uint64_t start_ns, uint64_t value)
{
	struct profile *profile = profile_new();
	labels_id labels = profile_with_label(profile, NO_LABELS, SPAN(LABEL_PID), SPAN("7"));

	profile->start_ns = start_ns;
	profile->duration_ns = MINUTE_NS;
	profile_set_period(profile, METRIC_CPU, PERIOD_NS);
	profile_add(profile,
		    profile_push(profile, EMPTY_STACK,
				 profile_named_frame(profile, SPAN("main"), FRAME_NATIVE)),
		    profile_with_label(profile, labels, SPAN(LABEL_PROCESS), SPAN("a\tb")), value);
	return profile;
}

/* Minute N has N + 1 samples, and every third also 1,000 microseconds off CPU. */
static void add_minutes(struct store_writer *writer, uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++) {
		AUTO(profile_free) struct profile *cpu = one_minute(minute(i), i + 1);
		AUTO(profile_free) struct profile *off_cpu = one_minute(minute(i), 1000);

		profile_set_metric(off_cpu, METRIC_OFF_CPU, UNIT_MICROSECONDS);
		store_writer_add(writer, &(struct kind_profiles){{cpu, i % 3 ? NULL : off_cpu}});
		store_writer_tidy(writer, minute(i + 1));
		store_writer_settle(writer, UINT64_MAX);
	}
}

static void fill(struct store_settings settings, uint64_t first, uint64_t end)
{
	AUTO(store_writer_free) struct store_writer *writer = NULL;

	settings.dir = STORE;
	assert_ok(store_writer_open(&settings, &view, &writer));
	add_minutes(writer, first, end);
}

static uint64_t samples_of(uint64_t first, uint64_t end)
{
	return (end * (end + 1) - first * (first + 1)) / 2;
}

static uint64_t query(uint64_t from_ns, uint64_t to_ns, bool off_cpu, struct store_detail detail)
{
	AUTO(profile_free) struct profile *profile = NULL;

	assert_ok(store_query(&(struct store_range){STORE, from_ns, to_ns, off_cpu}, detail,
			      &profile));
	return profile ? profile->total : 0;
}

static size_t count_files(const char *pattern)
{
	glob_t found = {0};

	glob(pattern, 0, NULL, &found);

	size_t count = found.gl_pathc;
	globfree(&found);
	return count;
}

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

	assert_ok(store_writer_open(&(struct store_settings){STORE}, &view, &writer));
	add_minutes(writer, 0, 1);
	store_writer_add(writer, &(struct kind_profiles){{later}});
	assert_int_equal(count_files(STORE "/2026-01-31/230000-2.*"), 3);
	assert_int_equal(query(0, UINT64_MAX, false, from_intervals), 101);
	assert_ok(store_read_interval(&(struct store_range){STORE}, later->start_ns, &read));
	assert_int_equal(read->total, 100);
}

static void age_removes_whole_days_but_no_foreign_file(void **state)
{
	static const char *const foreign[] = {
		STORE "/2026-02-01/notes.txt", STORE "/2026-02-01/000001.pb.gz",
		STORE "/2026-02-01/000001.svg", STORE "/2026-02-01/000002.svg", STORE "/old.pb.gz"};

	fill((struct store_settings){0}, 50, 70);
	for (size_t i = 0; i < ARRAY_SIZE(foreign); i++)
		assert_ok(store_write_file(foreign[i], SPAN("mine")));
	fill((struct store_settings){.retain_ns = 5 * MINUTE_NS}, 70, 71);

	assert_int_equal(count_files(STORE "/2026-01-31"), 0);
	assert_int_equal(count_files(STORE "/*/*.rollup"), 0);
	assert_int_equal(count_files(STORE "/*/*00.*"), 5 * 3);
	for (size_t i = 0; i < ARRAY_SIZE(foreign); i++)
		assert_int_equal(store_file_size(foreign[i]), strlen("mine"));
	assert_int_equal(query(minute(61), UINT64_MAX, false, from_rollups), samples_of(66, 71));
}

static uint64_t bytes_found;

static int add_size(const char *path, const struct stat *status, int type, struct FTW *place)
{
	if (type == FTW_F &&
	    (place->level > 1 || (strstr(path, STORE_LATEST) && status->st_nlink == 1)))
		bytes_found += (uint64_t)status->st_size;
	return 0;
}

static uint64_t stored_bytes(void)
{
	bytes_found = 0;
	nftw(STORE, add_size, 4, FTW_PHYS);
	return bytes_found;
}

static void size_removes_derived_files_first_and_never_the_newest(void **state)
{
	fill((struct store_settings){0}, 0, 8);

	uint64_t limit = stored_bytes() / 2;
	fill((struct store_settings){.max_bytes = limit}, 8, 20);
	assert_in_range(stored_bytes(), limit / 2, limit);
	assert_int_equal(count_files(STORE "/*/*.pb.gz"), 20);
	assert_int_equal(count_files(STORE "/*/230000.svg"), 0);

	fill((struct store_settings){.max_bytes = 1}, 20, 22);
	assert_int_equal(count_files(STORE "/*/2*"), 1);
	assert_int_equal(count_files(STORE "/*/232100.pb.gz"), 1);
}

static void no_interval_goes_while_a_rollup_or_derived_file_takes_room(void **state)
{
	uint64_t needed = 0;

	fill((struct store_settings){0}, 0, 22);
	for (uint64_t i = 0; i < 22; i++)
		needed += interval_size(STORE, (struct interval_name){minute(i) / NS_PER_SECOND, 1},
					STORE_ENDING);
	needed += store_file_size(STORE "/2026-01-31/" STORE_INDEX_FILE);

	AUTO(store_writer_free) struct store_writer *writer = NULL;
	assert_ok(store_writer_open(&(struct store_settings){STORE, .max_bytes = needed}, &view,
				    &writer));
	store_writer_tidy(writer, minute(22));
	store_writer_settle(writer, UINT64_MAX);
	assert_int_equal(stored_bytes(), needed);
	assert_int_equal(count_files(STORE "/*/*.pb.gz"), 22);
	assert_int_equal(count_files(STORE "/latest.*"), 1);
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

	assert_ok(store_writer_open(&(struct store_settings){STORE, .max_bytes = 8 << 20}, &view,
				    &writer));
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

enum { YEAR = 365 * 24 * 60 }; /* in minutes */

/* The half minute keeps the cutoff away from the start of any interval. */
static const struct store_settings short_lived = {STORE, .retain_ns = 29 * MINUTE_NS / 2};

/* With a new writer, which sweeps at once. Returns how many of minutes 0 to 9 are left. */
static size_t first_minutes_after(uint64_t first, uint64_t end)
{
	fill(short_lived, first, end - 1);
	fill(short_lived, end - 1, end);
	return count_files(STORE "/2026-01-31/230?00.pb.gz");
}

static void a_step_of_the_clock_ages_nothing(void **state)
{
	struct store_writer *writer = NULL;

	assert_ok(store_writer_open(&short_lived, &view, &writer));
	add_minutes(writer, 0, 10);
	store_writer_tidy(writer, minute(YEAR));
	add_minutes(writer, YEAR, YEAR + 1);
	store_writer_free(writer);
	assert_int_equal(first_minutes_after(YEAR + 1, YEAR + 4), 10);
	assert_int_equal(first_minutes_after(YEAR + 4, YEAR + 9), 5);
	assert_int_equal(first_minutes_after(YEAR + 9, YEAR + 14), 0);
}

static void a_start_with_a_wrong_clock_ages_little(void **state)
{
	/* As after a reboot, or in a store of an earlier release: two minutes are taken on trust.
	 */
	fill(short_lived, 0, 10);
	assert_int_equal(unlink(STORE "/" STORE_CLOCK_FILE), 0);
	assert_int_equal(first_minutes_after(YEAR, YEAR + 2), 10);
	assert_int_equal(first_minutes_after(YEAR + 2, YEAR + 7), 5);
}

static void ageing_goes_on_once_a_wrong_clock_is_set_right(void **state)
{
	fill(short_lived, 0, 10);
	assert_int_equal(first_minutes_after(YEAR, YEAR + 2), 10);
	assert_int_equal(first_minutes_after(10, 19), 5);
}

static void a_pause_within_one_boot_is_real_age(void **state)
{
	SCOPED(clock_steps_deinit) struct clock_steps steps;
	uint64_t uptime_ns = clock_ns(CLOCK_BOOTTIME);

	/* The last writer stopped as the host booted, which is many times --retain ago. */
	fill(short_lived, 0, 1);
	clock_steps_init(&steps, STORE, uptime_ns / 10);
	steps.real_ns = minute(1);
	steps.boot_ns = 1;
	assert_ok(clock_steps_save(&steps));
	clock_steps_deinit(&steps);

	clock_steps_init(&steps, STORE, uptime_ns / 10);
	clock_steps_observe(&steps, minute(1) + uptime_ns, 0);
	assert_int_equal(clock_steps_cutoff_ns(&steps), minute(1) + uptime_ns - uptime_ns / 10);
}

static void intervals_wait_while_writes_fail(void **state)
{
	AUTO(store_writer_free) struct store_writer *writer = NULL;
	struct rlimit usual;

	assert_ok(store_writer_open(&(struct store_settings){STORE}, &view, &writer));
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

	assert_ok(store_writer_open(&settings, &view, &writer));
	assert_fails(store_writer_open(&settings, &view, &writer), "another daemon");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static int remove_store(void **state)
{
	return nftw(STORE, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void a_removed_folder_is_made_again(void **state)
{
	AUTO(store_writer_free) struct store_writer *writer = NULL;

	assert_ok(store_writer_open(&(struct store_settings){STORE}, &view, &writer));
	remove_store(state);
	add_minutes(writer, 0, 1);
	assert_int_equal(count_files(STORE "/" STORE_VERSION_FILE), 1);
	assert_int_equal(query(0, UINT64_MAX, false, from_intervals), 1);
}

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

	assert_ok(store_writer_open(&settings, &view, &writer));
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

static void a_rollup_whose_members_are_gone_is_dropped(void **state)
{
	SCOPED(keeper_deinit)
	struct keeper keeper = {{.dir = STORE, .max_bytes = UINT64_MAX}, eventfd(0, 0)};
	struct interval_name newest = {minute(60) / NS_PER_SECOND, 1};

	fill((struct store_settings){0}, 58, 61);
	keeper_end_periods(&keeper, newest.second - 1, newest.second);
	assert_ok(keeper_carry_on(&keeper, newest, 0));
	assert_non_null(keeper.chore);
	assert_int_equal(poll(&(struct pollfd){keeper.done_fd, POLLIN}, 1, -1), 1);
	assert_ok(retention_apply(&keeper.retention, newest, minute(60), NULL));
	assert_int_equal(count_files(STORE "/2026-01-31"), 0);

	assert_ok(keeper_carry_on(&keeper, newest, 0));
	assert_int_equal(count_files(STORE "/2026-01-31"), 0);
}

#define STORE_TEST(test) cmocka_unit_test_teardown(test, remove_store)

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(any_range_sums_the_same_with_and_without_rollups),
		STORE_TEST(rollups_serve_unless_pids_are_wanted_or_a_member_changed),
		STORE_TEST(lists_and_totals_survive_any_cut_of_the_index),
		STORE_TEST(an_interval_never_replaces_one_of_the_same_second),
		STORE_TEST(age_removes_whole_days_but_no_foreign_file),
		STORE_TEST(size_removes_derived_files_first_and_never_the_newest),
		STORE_TEST(no_interval_goes_while_a_rollup_or_derived_file_takes_room),
		STORE_TEST(a_huge_derived_file_is_left_out_and_costs_nothing),
		STORE_TEST(latest_files_are_links_and_replace_older_copies),
		STORE_TEST(a_step_of_the_clock_ages_nothing),
		STORE_TEST(a_start_with_a_wrong_clock_ages_little),
		STORE_TEST(ageing_goes_on_once_a_wrong_clock_is_set_right),
		STORE_TEST(a_pause_within_one_boot_is_real_age),
		STORE_TEST(intervals_wait_while_writes_fail),
		STORE_TEST(a_writer_killed_at_any_moment_leaves_a_whole_store),
		STORE_TEST(a_rollup_whose_members_are_gone_is_dropped),
		STORE_TEST(a_folder_has_one_writer),
		STORE_TEST(a_removed_folder_is_made_again),
		STORE_TEST(ageing_keeps_all_time_and_says_its_steps),
		STORE_TEST(ageing_that_is_read_and_killed_counts_each_minute_once),
		STORE_TEST(members_that_outlive_their_ageing_count_once_and_go),
		STORE_TEST(an_interval_that_lands_in_aged_time_is_kept),
		STORE_TEST(what_cannot_be_aged_stays_and_hides_nothing),
		STORE_TEST(version_1_lasts_until_the_first_ageing),
	};
	/* In memory, since each interval syncs several files. */
	char folder[] = "/dev/shm/flameagent-store.XXXXXX";

	if (!mkdtemp(folder) || chdir(folder) < 0)
		return EXIT_FAILURE;
	log_set_quiet(true);

	int failures = cmocka_run_group_tests(tests, NULL, NULL);
	rmdir(folder);
	return failures;
}
