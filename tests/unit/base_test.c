/* The containers and small parsers of base/. */
#include "tests/unit/unit.h"

#include <poll.h>
#include <signal.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/idmap.h"
#include "base/interner.h"
#include "base/options.h"
#include "base/quantity.h"
#include "base/subprocess.h"
#include "base/utf8.h"

static void idmap_agrees_with_an_array_through_random_changes(void **state)
{
	enum { KEYS = 300 };
	SCOPED(idmap_deinit) struct idmap map = {0};
	uint64_t model[KEYS] = {0};
	uint64_t seed = 1;

	for (uint64_t step = 1; step <= 50000; step++) {
		uint64_t key = random_below(&seed, KEYS);
		const uint64_t *found = idmap_find(&map, key);

		assert_int_equal(found ? *found : 0, model[key]);
		model[key] = random_below(&seed, 2) ? step : 0;
		if (model[key])
			*idmap_slot(&map, key) = step;
		else
			idmap_remove(&map, key);
	}

	size_t visited = 0;
	idmap_foreach (entry, &map) {
		assert_int_equal(entry->value, model[entry->key]);
		model[entry->key] = 0;
		visited++;
	}
	assert_int_equal(visited, map.count);
	assert_memory_equal(model, (uint64_t[KEYS]){0}, sizeof(model));
}

static void interned_bytes_keep_their_number_and_place(void **state)
{
	SCOPED(interner_deinit) struct interner interner = {0};
	uint32_t id;

	assert_int_equal(interner_add(&interner, SPAN("a\0b")), 0);

	const char *first = interner_get(&interner, 0).data;
	for (uint32_t round = 0; round < 2; round++)
		for (uint32_t i = 1; i < 20000; i++)
			assert_int_equal(interner_add(&interner, SPAN_OF_OBJECT(i)), i);
	assert_ptr_equal(interner_get(&interner, 0).data, first);
	assert_true(interner_find(&interner, SPAN("a\0b"), &id) && id == 0);
	assert_false(interner_find(&interner, SPAN("a"), &id));
}

static void cursor_yields_zeros_past_the_end_and_names_the_offset(void **state)
{
	struct cursor in = cursor_over(SPAN("\xe5\x8e\x26\xc0\xbb\x78hi\0\x01"));

	assert_int_equal(cursor_uleb(&in), 624485);
	assert_int_equal(cursor_sleb(&in), -123456);
	assert_span(cursor_string(&in), "hi");
	assert_ok(cursor_check(&in, "header"));
	assert_int_equal(cursor_u32(&in), 0);
	assert_int_equal(cursor_u8(&in), 0);
	assert_fails(cursor_check(&in, "header"), "offset 9: header is cut short");
}

static void durations_and_sizes_read_as_people_write_them(void **state)
{
	static const struct {
		struct error *(*parse)(const char *text, uint64_t *ret);
		const char *text;
		uint64_t value;
	} good[] = {
		{parse_duration, "500ms", 500 * NS_PER_MS},
		{parse_duration, "0.1", 100 * NS_PER_MS},
		{parse_duration, "50µs", 50 * NS_PER_US},
		{parse_duration, "1h30m", 5400 * NS_PER_SECOND},
		{parse_duration, "7d", 604800 * NS_PER_SECOND},
		{parse_size, "64K", 65536},
		{parse_size, "1.5GiB", 3U << 29},
		{parse_size, "12", 12},
	};
	static const char *const bad[] = {"", "-1", "1e3", "0x10", "1..2", "5 s", "3x", "nan", "s"};
	uint64_t value;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_ok(good[i].parse(good[i].text, &value));
		assert_int_equal(value, good[i].value);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_fails(parse_duration(bad[i], &value), "is not a duration");
		assert_fails(parse_size(bad[i], &value), "is not a size");
	}
	assert_fails(parse_duration("99999999d", &value), "too large");
	assert_false(parse_decimal(SPAN("18446744073709551616"), &value));
	assert_false(parse_hex(SPAN("10000000000000000"), &value));
}

static void any_formatted_count_reads_back(void **state)
{
	uint64_t seed = 2;

	assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
	for (int i = 0; i < 1000; i++) {
		SCOPED(buffer_deinit) struct buffer digits = {0};
		uint64_t count = random_next(&seed) >> random_below(&seed, 64);
		struct formatted shown = format_count(count);
		uint64_t back;

		for (struct span rest = span_of(shown.text); rest.size;)
			buffer_add(&digits, span_cut(&rest, ','));
		assert_true(parse_decimal(buffer_span(&digits), &back));
		assert_int_equal(back, count);
	}
}

static void terminals_get_controls_and_bad_bytes_escaped(void **state)
{
	SCOPED(buffer_deinit) struct buffer out = {0};

	utf8_add_printable(&out, SPAN("窯\033[2J\xc2\x9b\xed\xa0\x80\xc0\xaf\n"));
	assert_string_equal(buffer_text(&out),
			    "窯\\x1b[2J\\xc2\\x9b\\xed\\xa0\\x80\\xc0\\xaf\\x0a");
}

struct settings {
	bool flag;
	uint64_t count;
};

static struct error *parse(struct settings *settings, char *const arguments[], text_vec *operands)
{
	static const struct option_spec specs[] = {
		{"flag", 'f', NULL, option_set_flag, offsetof(struct settings, flag), "a flag"},
		{"count", 'n', "N", option_set_count, offsetof(struct settings, count), "a count"},
		{0},
	};
	const struct option_table table = {"Test", specs};

	return options_parse((struct option_binding[]){{&table, settings}, {0}}, arguments, false,
			     operands, NULL);
}

static void options_follow_gnu_conventions(void **state)
{
	SCOPED(vec_deinit) text_vec operands = {0};
	struct settings settings = {0};

	assert_ok(
		parse(&settings, (char *[]){"a", "-fn3", "-", "--", "--count=9", NULL}, &operands));
	assert_true(settings.flag && settings.count == 3 && operands.count == 3);
	assert_string_equal(operands.items[2], "--count=9");
	assert_ok(parse(&settings, (char *[]){"--count=4", "--count", "5", NULL}, &operands));
	assert_int_equal(settings.count, 5);
	assert_fails(parse(&settings, (char *[]){"-n", NULL}, &operands), "needs a value");
	assert_fails(parse(&settings, (char *[]){"--flag=1", NULL}, &operands), "takes no value");
	assert_fails(parse(&settings, (char *[]){"--cuont", NULL}, &operands), "mean --count");
}

static void a_subprocess_is_fed_read_and_timed_out(void **state)
{
	SCOPED(subprocess_output_deinit) struct subprocess_output output = {0};
	struct subprocess_options options = {(const char *[]){"sh", "-c", "cat; exit 3", NULL}};

	assert_ok(subprocess_run(&options, SPAN("in"), 0, &output));
	assert_span(buffer_span(&output.out), "in");
	assert_int_equal(output.status, 3);
	options.argv = (const char *[]){"sleep", "60", NULL};
	assert_fails(subprocess_run(&options, SPAN(""), NS_PER_MS, &output), "took more than 1 ms");
	options.argv = (const char *[]){"/no/such/program", NULL};
	assert_fails(subprocess_run(&options, SPAN(""), 0, &output), "No such file");
}

static void a_held_subprocess_that_was_killed_is_not_taken_for_started(void **state)
{
	SCOPED(subprocess_deinit) struct subprocess child = {0};
	struct subprocess_options options = {(const char *[]){"true", NULL}, .held = true};

	assert_ok(subprocess_start(&options, &child));
	kill(child.pid, SIGKILL);
	poll(&(struct pollfd){child.pidfd, POLLIN}, 1, -1);
	assert_fails(subprocess_release(&child), "Interrupted");
	assert_int_equal(subprocess_wait(&child), 128 + SIGKILL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(idmap_agrees_with_an_array_through_random_changes),
		cmocka_unit_test(interned_bytes_keep_their_number_and_place),
		cmocka_unit_test(cursor_yields_zeros_past_the_end_and_names_the_offset),
		cmocka_unit_test(durations_and_sizes_read_as_people_write_them),
		cmocka_unit_test(any_formatted_count_reads_back),
		cmocka_unit_test(terminals_get_controls_and_bad_bytes_escaped),
		cmocka_unit_test(options_follow_gnu_conventions),
		cmocka_unit_test(a_subprocess_is_fed_read_and_timed_out),
		cmocka_unit_test(a_held_subprocess_that_was_killed_is_not_taken_for_started),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
