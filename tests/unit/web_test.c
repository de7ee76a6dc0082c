/* The parts of the web server that need no connection: JSON in and out, and the worker's seal. */
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "agent/web/history.h"
#include "agent/web/http/json_fields.h"
#include "agent/web/sandbox/confine.h"
#include "base/utf8.h"
#include "tests/unit/unit.h"

struct order {
	uint64_t pid;
	text_vec argv;
	bool waits;
	struct interner texts;
};

static void order_deinit(struct order *order)
{
	vec_deinit(&order->argv);
	interner_deinit(&order->texts);
}

static struct error *read_order(struct span json, struct order *ret)
{
	static const struct option_spec specs[] = {
		{"pid", 0, "N", option_set_count, offsetof(struct order, pid)},
		{"argv", 0, "TEXT", option_add_text, offsetof(struct order, argv)},
		{"waits", 0, NULL, option_set_flag, offsetof(struct order, waits)},
		{0},
	};

	return json_read_fields(json, &(struct json_fields){specs, ret, &ret->texts});
}

static struct error *check_order(struct span json)
{
	SCOPED(order_deinit) struct order order = {0};

	return read_order(json, &order);
}

#define WHOLE_ORDER "{\"argv\": [\"a\\u00e9\", \"\"], \"waits\": true, \"pid\": 12}"

static void fields_are_read_by_their_table(void **state)
{
	SCOPED(order_deinit) struct order order = {0};
	SCOPED(order_deinit) struct order plain = {0};

	assert_ok(read_order(SPAN("\xef\xbb\xbf " WHOLE_ORDER "\r\n"), &order));
	assert_int_equal(order.pid, 12);
	assert_true(order.waits);
	assert_int_equal(order.argv.count, 2);
	assert_string_equal(order.argv.items[0], "a\xc3\xa9");
	assert_ok(read_order(SPAN("{\"waits\": false}"), &plain));
	assert_false(plain.waits);
}

static void wrong_fields_are_named(void **state)
{
	assert_fails(check_order(SPAN("{\"pids\": 1}")), "unknown field \"pids\"");
	assert_fails(check_order(SPAN("{\"pid\": -1}")), "pid: '-1'");
	assert_fails(check_order(SPAN("{\"pid\": [1]}")), "pid: a string or a number");
	assert_fails(check_order(SPAN("{\"argv\": \"a b\"}")), "argv: an array");
	assert_fails(check_order(SPAN("{\"argv\": [\"a\\u0000b\"]}")), "argv: it holds a NUL");
	assert_fails(check_order(SPAN("{\"waits\": 1}")), "waits: true or false");
	assert_fails(check_order(SPAN("{} {}")), "after its end");
	assert_fails(check_order(SPAN("[]")), "object");
}

static void no_prefix_of_a_body_is_accepted(void **state)
{
	for (size_t size = 0; size < strlen(WHOLE_ORDER); size++)
		assert_fails(check_order((struct span){WHOLE_ORDER, size}), "");
}

static void any_name_survives_the_history(void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		char name[24] = "";
		SCOPED(buffer_deinit) struct buffer json = {0};
		SCOPED(buffer_deinit) struct buffer valid = {0};
		SCOPED(history_entry_deinit) struct history_entry read = {0};

		for (size_t i = 1 + random_below(&seed, sizeof(name) - 1); i--;)
			name[i] = (char)(1 + random_below(&seed, UINT8_MAX));
		history_entry_to_json(&(struct history_entry){.name = name, .samples = UINT64_MAX},
				      &(struct json_writer){&json});
		assert_ok(history_entry_from_json(buffer_span(&json), &read));
		utf8_add_valid(&valid, span_of(name));
		assert_string_equal(read.name, buffer_text(&valid));
		assert_int_equal(read.samples, UINT64_MAX);
	}
}

enum power {
	READS_INSIDE = 1,
	READS_OUTSIDE = 2,
	WRITES = 4,
	NETWORKS = 8,
	SIGNALS = 16,
	ALL = 31
};

static int powers_now(void)
{
	return (open("/usr/bin/env", O_RDONLY) >= 0 ? READS_INSIDE : 0) |
	       (open("/etc/passwd", O_RDONLY) >= 0 ? READS_OUTSIDE : 0) |
	       (open("/dev/null", O_WRONLY) >= 0 ? WRITES : 0) |
	       (socket(AF_INET, SOCK_STREAM, 0) >= 0 ? NETWORKS : 0) |
	       (kill(getpid(), 0) == 0 ? SIGNALS : 0);
}

static int powers_of_a_child(bool is_sealed, const char *readable_folder)
{
	int status;
	pid_t child = fork();

	if (!child) {
		bool has_failed =
			confine_drop_powers(false) || (is_sealed && confine_seal(readable_folder));

		syscall(SYS_exit_group, has_failed ? UINT8_MAX : powers_now());
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

static void a_sealed_process_reaches_nothing_but_its_folder(void **state)
{
	assert_int_equal(powers_of_a_child(false, NULL), ALL);
	assert_int_equal(powers_of_a_child(true, NULL), 0);
	assert_int_equal(powers_of_a_child(true, "/usr"), READS_INSIDE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fields_are_read_by_their_table),
		cmocka_unit_test(wrong_fields_are_named),
		cmocka_unit_test(no_prefix_of_a_body_is_accepted),
		cmocka_unit_test(any_name_survives_the_history),
		cmocka_unit_test(a_sealed_process_reaches_nothing_but_its_folder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
