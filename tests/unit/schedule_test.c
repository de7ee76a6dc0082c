#include "agent/daemon/schedule.h"

#include "base/clock.h"
#include "tests/unit/unit.h"

#define MINUTE_NS (60 * NS_PER_SECOND)

static struct moment at_ms(uint64_t real_ms, uint64_t monotonic_ms)
{
	return (struct moment){real_ms * NS_PER_MS, monotonic_ms * NS_PER_MS};
}

static void intervals_align_to_the_clock_and_leave_no_gap(void **state)
{
	struct schedule schedule = schedule_begin(MINUTE_NS, at_ms(645000, 0));

	assert_int_equal(schedule_wait_ns(&schedule, at_ms(646000, 1000)), 14 * NS_PER_SECOND);
	assert_int_equal(schedule_wait_ns(&schedule, at_ms(660003, 15003)), 0);
	assert_int_equal(schedule_advance(&schedule, at_ms(660003, 15003)), 15 * NS_PER_SECOND);
	assert_int_equal(schedule.start_ns, 11 * MINUTE_NS);
	assert_int_equal(schedule_advance(&schedule, at_ms(720040, 75040)), MINUTE_NS);
	assert_int_equal(schedule_advance(&schedule, at_ms(725000, 80000)), 5 * NS_PER_SECOND);
}

static void a_late_cut_gives_its_true_length_and_the_next_realigns(void **state)
{
	struct schedule schedule = schedule_begin(MINUTE_NS, at_ms(600000, 0));

	assert_int_equal(schedule_advance(&schedule, at_ms(730000, 130000)), 130 * NS_PER_SECOND);
	assert_int_equal(schedule_wait_ns(&schedule, at_ms(730000, 130000)), 50 * NS_PER_SECOND);
}

static void a_clock_step_ends_the_interval_with_its_true_length(void **state)
{
	static const uint64_t stepped_ms[] = {10000, 615000, 9010000};

	for (size_t i = 0; i < ARRAY_SIZE(stepped_ms); i++) {
		struct schedule schedule = schedule_begin(MINUTE_NS, at_ms(600000, 0));
		struct moment now = at_ms(stepped_ms[i], 20000);

		assert_int_equal(schedule_wait_ns(&schedule, now), 0);
		assert_int_equal(schedule_advance(&schedule, now), 20 * NS_PER_SECOND);
		assert_int_equal(schedule.start_ns, now.real_ns);
		assert_int_equal(schedule_wait_ns(&schedule, now),
				 MINUTE_NS - now.real_ns % MINUTE_NS);
	}
}

static void a_small_step_back_gives_no_negative_length(void **state)
{
	struct schedule schedule = schedule_begin(MINUTE_NS, at_ms(600000, 0));

	assert_int_equal(schedule_advance(&schedule, at_ms(599900, 100)), 100 * NS_PER_MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(intervals_align_to_the_clock_and_leave_no_gap),
		cmocka_unit_test(a_late_cut_gives_its_true_length_and_the_next_realigns),
		cmocka_unit_test(a_clock_step_ends_the_interval_with_its_true_length),
		cmocka_unit_test(a_small_step_back_gives_no_negative_length),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
