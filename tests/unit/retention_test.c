/* What the store removes for its age and size, whatever the clock does. */
#include <poll.h>
#include <sys/eventfd.h>

#include "agent/store/clock_steps.h"
#include "agent/store/keeper.h"
#include "tests/unit/store_support.h"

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
	assert_ok(store_writer_open(&(struct store_settings){STORE, .max_bytes = needed},
				    &plain_view, &writer));
	store_writer_tidy(writer, minute(22));
	store_writer_settle(writer, UINT64_MAX);
	assert_int_equal(stored_bytes(), needed);
	assert_int_equal(count_files(STORE "/*/*.pb.gz"), 22);
	assert_int_equal(count_files(STORE "/latest.*"), 1);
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

	assert_ok(store_writer_open(&short_lived, &plain_view, &writer));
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(age_removes_whole_days_but_no_foreign_file),
		STORE_TEST(size_removes_derived_files_first_and_never_the_newest),
		STORE_TEST(no_interval_goes_while_a_rollup_or_derived_file_takes_room),
		STORE_TEST(a_step_of_the_clock_ages_nothing),
		STORE_TEST(a_start_with_a_wrong_clock_ages_little),
		STORE_TEST(ageing_goes_on_once_a_wrong_clock_is_set_right),
		STORE_TEST(a_pause_within_one_boot_is_real_age),
		STORE_TEST(a_rollup_whose_members_are_gone_is_dropped),
	};

	return cmocka_run_group_tests(tests, enter_store_folder, leave_store_folder);
}
