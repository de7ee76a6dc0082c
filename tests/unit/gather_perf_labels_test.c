#include "agent/gather/perf_labels.h"
#include "import/import.h"
#include "tests/unit/unit.h"

#define SAMPLE(header) header " 1.000000: 10000000 cpu-clock:\n\t10 work (/bin/app)\n\n"

static void assert_process(const struct profile *profile, size_t sample, const char *wanted)
{
	labels_id labels = profile->samples.items[sample].labels;

	assert_span(profile_label_value(profile, labels, SPAN(LABEL_PROCESS)), wanted);
}

static void threads_take_their_main_threads_name_and_idle_goes(void **state)
{
	AUTO(stream_free)
	struct stream *in = stream_from_memory(SPAN(SAMPLE("worker 7/8") SAMPLE(
		"swapper 0/0") SAMPLE("db 7/7") SAMPLE("lonely 20/21")));
	AUTO(profile_free) struct profile *text = NULL;
	assert_ok(import_stream(in, "text", &(struct import_options){0}, &text));

	AUTO(profile_free) struct profile *whole_host = perf_labels_add_processes(text, NULL);
	assert_int_equal(whole_host->total, 3);
	assert_process(whole_host, 0, "db");
	assert_process(whole_host, 2, "lonely");

	AUTO(profile_free) struct profile *by_name = perf_labels_add_processes(text, "wanted");
	assert_process(by_name, 0, "db");
	assert_process(by_name, 2, "wanted");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_take_their_main_threads_name_and_idle_goes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
