#include "agent/push/parts.h"
#include "agent/push/series.h"
#include "import/import.h"
#include "profile/summary.h"
#include "tests/unit/unit.h"

static const struct push_settings no_labels;

/* `pairs` is KEY=VALUE,... */
static labels_id labels_of(struct profile *profile, const char *pairs)
{
	labels_id labels = NO_LABELS;

	for (struct span rest = span_of(pairs); rest.size;) {
		struct span value = span_cut(&rest, ',');
		struct span key = span_cut(&value, '=');

		labels = profile_with_label(profile, labels, key, value);
	}
	return labels;
}

static void assert_service(const char *pairs, const char *wanted)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	SCOPED(series_list_deinit) struct series_list list;

	profile_add(profile, EMPTY_STACK, labels_of(profile, pairs), 1);
	series_list_init(&list, profile, &no_labels, "fallback");
	assert_int_equal(list.all.count, 1);
	assert_span(list.all.items[0].service, wanted);
}

static void service_is_the_unit_else_the_container_else_the_process(void **state)
{
	assert_service("unit=db.service,container=c0ffee,process=postgres", "db.service");
	assert_service("unit=docker-c0ffee.scope,container=c0ffee,process=postgres", "c0ffee");
	assert_service("unit=session-7.scope,process=vim", "vim");
	assert_service("process=kworker/3:1", "kworker");
	assert_service("pid=7", "fallback");
}

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void a_pod_is_its_workload_and_never_an_id_or_its_runtime(void **state)
{
	assert_service("unit=containerd.service,pod=1,workload=cart,process=java", "cart");
	assert_service("unit=containerd.service,pod=1,container=" ID ",process=java", "java");
	assert_service("unit=docker-" ID ".scope,container=" ID ",process=java", "java");

	AUTO(profile_free) struct profile *profile = profile_new();
	SCOPED(series_list_deinit) struct series_list list;

	profile_add(profile, EMPTY_STACK, labels_of(profile, "namespace=a,workload=w,pod=1"), 1);
	profile_add(profile, EMPTY_STACK, labels_of(profile, "namespace=a,workload=w,pod=2"), 1);
	profile_add(profile, EMPTY_STACK, labels_of(profile, "namespace=b,workload=w,pod=3"), 1);
	series_list_init(&list, profile, &no_labels, "");
	assert_int_equal(list.all.count, 2);
	assert_span(list.all.items[1].namespace, "b");
}

static void least_busy_services_of_each_host_share_a_series(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	SCOPED(series_list_deinit) struct series_list list;

	for (uint64_t i = 1; i <= MAX_SERVICES + 3; i++) {
		AUTO(free) char *pairs = xasprintf("host=a,process=p%d", (int)i);

		profile_add(profile, EMPTY_STACK, labels_of(profile, pairs), i);
	}
	profile_add(profile, EMPTY_STACK, labels_of(profile, "host=b,process=p1"), 1);
	series_list_init(&list, profile, &no_labels, "");

	assert_int_equal(list.all.count, MAX_SERVICES + 2);
	assert_span(list.all.items[MAX_SERVICES].service, OTHER_SERVICES);
	assert_int_equal(list.all.items[MAX_SERVICES].total, 1 + 2 + 3);
	assert_span(vec_last(&list.all).service, "p1");
}

static struct profile *random_profile(uint64_t *seed)
{
	static const char *const owners[] = {"process=a,pid=1", "process=a,pid=2", "process=b", ""};
	struct profile *profile = profile_new();

	profile_set_period(profile, METRIC_CPU, 1000);
	profile->start_ns = 1;
	for (size_t samples = 1 + random_below(seed, 100); samples; samples--) {
		stack_id stack = EMPTY_STACK;

		for (size_t depth = random_below(seed, 40); depth; depth--) {
			AUTO(free) char *name = xasprintf("f%020zu", random_below(seed, 30));

			stack = profile_push(
				profile, stack,
				profile_named_frame(profile, span_of(name), FRAME_NATIVE));
		}
		profile_add(profile, stack, labels_of(profile, owners[random_below(seed, 4)]),
			    1 + random_below(seed, 9));
	}
	return profile;
}

/* Reads it back, and returns its total. */
static uint64_t check_part(const struct part *part, struct push_limits limits)
{
	AUTO(stream_free) struct stream *in = stream_from_memory(buffer_span(&part->pprof));
	AUTO(profile_free) struct profile *read = NULL;

	assert_in_range(stream_peek(in, limits.bytes + 1).size, 1, limits.bytes);
	assert_ok(import_stream(in, "part", &(struct import_options){0}, &read));
	assert_in_range(read->samples.count, 1, limits.samples);
	assert_in_range(profile_summary(read).deepest, 1, limits.depth);
	assert_int_equal(read->total, part->total);
	return read->total;
}

static void parts_fit_any_limits_and_add_up(void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < 100; round++) {
		AUTO(profile_free) struct profile *profile = random_profile(&seed);
		struct parts_options options = {&no_labels, .default_service = "c"};
		uint64_t total = 0;

		options.limits.depth = 3 + (uint32_t)random_below(&seed, 40);
		options.limits.samples = 1 + random_below(&seed, 30);
		options.limits.bytes = 500 + random_below(&seed, 2000);

		AUTO(parts_free) struct parts *parts = parts_new(profile, &options);
		for (const struct part *part; (part = parts_next(parts));)
			total += check_part(part, options.limits);
		assert_int_equal(total, profile->total);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(service_is_the_unit_else_the_container_else_the_process),
		cmocka_unit_test(a_pod_is_its_workload_and_never_an_id_or_its_runtime),
		cmocka_unit_test(least_busy_services_of_each_host_share_a_series),
		cmocka_unit_test(parts_fit_any_limits_and_add_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
