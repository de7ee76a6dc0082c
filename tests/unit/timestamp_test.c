#include "base/timestamp.h"

#include "base/clock.h"
#include "tests/unit/unit.h"

/* 2026-03-29T12:00:00Z, the day on which this zone moves from +01 to +02. */
#define NOW_NS (UINT64_C(1774785600) * NS_PER_SECOND)
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"

static uint64_t parsed(const char *text)
{
	uint64_t ns = 0;

	assert_ok(parse_timestamp(text, NOW_NS, &ns));
	return ns;
}

static void every_documented_form_reads(void **state)
{
	static const char *const cases[][2] = {
		{"now", "2026-03-29T12:00:00Z"},
		{"-15m", "2026-03-29T11:45:00Z"},
		{"now-1h30m", "2026-03-29T10:30:00Z"},
		{"-5000w", "1970-01-01T00:00:00Z"},
		{"@1774785601", "2026-03-29T12:00:01Z"},
		{"3:10", "2026-03-29T01:10:00Z"},
		{"01:10:05", "2026-03-29T00:10:05Z"},
		{"11:00Z", "2026-03-29T11:00:00Z"},
		{"2026-01-31", "2026-01-30T23:00:00Z"},
		{"2026-07-01 14:05", "2026-07-01T12:05:00Z"},
		{"2026-01-31T14:05:06-03:30", "2026-01-31T17:35:06Z"},
		{"2026-01-31 14:05:06 +0100", "2026-01-31T13:05:06Z"},
		{"20240229T140506Z", "2024-02-29T14:05:06Z"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(format_timestamp_utc(parsed(cases[i][0])).text, cases[i][1]);
	assert_int_equal(parsed("@5.25"), 5250 * NS_PER_MS);
	assert_int_equal(parsed("1970-01-01T00:00:05,5Z"), 5500 * NS_PER_MS);
}

static void a_time_of_day_still_to_come_means_yesterday(void **state)
{
	assert_string_equal(format_timestamp_local(parsed("23:30")).text, "2026-03-28 23:30:00");
}

static void the_end_of_a_range_follows_its_start(void **state)
{
	uint64_t ns = 0;

	assert_ok(parse_timestamp_after("14:10", NOW_NS, parsed("13:50"), &ns));
	assert_string_equal(format_timestamp_local(ns).text, "2026-03-29 14:10:00");
	assert_ok(parse_timestamp_after("00:10", NOW_NS, parsed("2026-01-31T23:50"), &ns));
	assert_string_equal(format_timestamp_local(ns).text, "2026-02-01 00:10:00");
}

static void what_is_no_time_is_refused(void **state)
{
	static const char *const cases[] = {
		"",
		"soon",
		"15m",
		"-",
		"now+1h",
		"@",
		"@-1",
		"@99999999999",
		"24:00",
		"12:60",
		"1205",
		"2026-02-29",
		"2026-13-01",
		"2026-0131",
		"2026-01-31T",
		"1969-01-01",
		"9999-01-01",
		"12:00+25",
		"12:00 tomorrow",
	};
	uint64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_fails(parse_timestamp(cases[i], NOW_NS, &ns), "is not a time");
}

static void any_printed_time_reads_back(void **state)
{
	uint64_t seed = 1;

	for (int i = 0; i < 2000; i++) {
		uint64_t ns = random_below(&seed, UINT32_MAX) * NS_PER_SECOND;

		assert_int_equal(parsed(format_timestamp_utc(ns).text), ns);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_documented_form_reads),
		cmocka_unit_test(a_time_of_day_still_to_come_means_yesterday),
		cmocka_unit_test(the_end_of_a_range_follows_its_start),
		cmocka_unit_test(what_is_no_time_is_refused),
		cmocka_unit_test(any_printed_time_reads_back),
	};

	setenv("TZ", ZONE, true);
	tzset();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
