/* What thinning and ageing keep, on generated profiles. ageing_files_test.c has the files' rules.
 */
#include "profile/merge.h"
#include "profile/thin.h"
#include "tests/unit/store_support.h"

#define MIDNIGHT_NS (UINT64_C(1769817600) * NS_PER_SECOND) /* 2026-01-31T00:00:00Z */
#define HOUR_NS (SECONDS_PER_HOUR * NS_PER_SECOND)

enum { DEPTH = 6, FUNCTIONS_PER_LEVEL = 12, TASKS = 4 };

/* The derived files stay empty. */
static const struct view_settings view = {.focus = {(const char *[]){"^$"}, 1},
					  .drawing.no_script = true};
static const struct store_range everything = {STORE, 0, UINT64_MAX};

static const char *const processes[TASKS] = {"cc", "cc", "db", "cron"};
static const char *const units[TASKS] = {"a.service", "b.service", "b.service", ""};

static frame_id frame_called(struct profile *profile, const char *name)
{
	return profile_named_frame(profile, span_of(name), FRAME_NATIVE);
}

static labels_id task_labels(struct profile *profile, size_t task, uint64_t pid)
{
	AUTO(free) char *pid_text = xasprintf("%ju", (uintmax_t)pid);
	labels_id labels =
		profile_with_label(profile, NO_LABELS, SPAN(LABEL_PID), span_of(pid_text));

	labels = profile_with_label(profile, labels, SPAN(LABEL_UNIT), span_of(units[task]));
	return profile_with_label(profile, labels, SPAN(LABEL_PROCESS), span_of(processes[task]));
}

/*
 * Nearly every stack is seen once. One in a thousand passes through "inner", and as many end in
 * "leaf", so neither has a heavy stack anywhere. The last task has a five-hundredth of the time.
 */
static struct profile *scattered(uint64_t *seed, size_t stack_count)
{
	struct profile *profile = profile_new();
	frame_id frames[DEPTH][FUNCTIONS_PER_LEVEL];
	labels_id labels[TASKS];

	profile_set_period(profile, METRIC_CPU, PERIOD_NS);
	for (size_t task = 0; task < TASKS; task++)
		labels[task] = task_labels(profile, task, random_below(seed, 30000));
	for (int i = 0; i < DEPTH * FUNCTIONS_PER_LEVEL; i++) {
		AUTO(free) char *name = xasprintf("f%d", i);

		frames[i / FUNCTIONS_PER_LEVEL][i % FUNCTIONS_PER_LEVEL] =
			frame_called(profile, name);
	}
	for (size_t i = 0; i < stack_count; i++) {
		stack_id stack = EMPTY_STACK;

		for (int depth = 0; depth < DEPTH; depth++) {
			stack = profile_push(
				profile, stack,
				frames[depth][random_below(seed, FUNCTIONS_PER_LEVEL)]);
			if (depth == DEPTH - 2 && i % 1000 == 1)
				stack = profile_push(profile, stack,
						     frame_called(profile, "inner"));
		}
		if (i % 1000 == 2)
			stack = profile_push(profile, stack, frame_called(profile, "leaf"));
		profile_add(profile, stack,
			    labels[i % 500 ? random_below(seed, TASKS - 1) : TASKS - 1],
			    1 + random_below(seed, 3));
	}
	return profile;
}

static void add_task_totals(const struct profile *profile, uint64_t totals[TASKS])
{
	vec_foreach (sample, &profile->samples)
		for (size_t task = 0; task < TASKS; task++)
			if (span_equal(
				    profile_label_value(profile, sample->labels, SPAN(LABEL_UNIT)),
				    span_of(units[task])) &&
			    span_equal(profile_label_value(profile, sample->labels,
							   SPAN(LABEL_PROCESS)),
				       span_of(processes[task])))
				totals[task] += sample->value;
}

static uint64_t time_through(const struct profile *profile, const char *name)
{
	AUTO(free) bool *passes = xcalloc(profile->nodes.count, sizeof(bool));
	uint64_t total = 0;

	for (size_t id = 1; id < profile->nodes.count; id++) {
		const struct stack_node *node = &profile->nodes.items[id];
		string_id frame_name = profile_frame(profile, node->frame)->name;

		passes[id] = passes[node->caller] ||
			     span_equal(profile_string(profile, frame_name), span_of(name));
	}
	vec_foreach (sample, &profile->samples)
		total += passes[sample->stack] ? sample->value : 0;
	return total;
}

static void assert_within_a_tenth(uint64_t value, uint64_t truth)
{
	assert_in_range(value, truth - truth / 10, truth + truth / 10);
}

static void store(struct store_writer *writer, struct profile *profile, uint64_t number,
		  uint64_t interval_ns)
{
	profile->start_ns = MIDNIGHT_NS + number * interval_ns;
	profile->duration_ns = interval_ns;
	store_writer_add(writer, &(struct kind_profiles){{profile}});
	store_writer_tidy(writer, profile->start_ns + interval_ns);
	store_writer_settle(writer, UINT64_MAX);
}

static void thinning_keeps_label_totals_and_only_sampled_stacks(void **state)
{
	for (uint64_t seed = 1, most = 1; most < 10000; most *= 5) {
		AUTO(profile_free) struct profile *whole = scattered(&seed, 3000);
		AUTO(profile_free)
		struct profile *thin = profile_thinned(whole, (struct thinning_options){most});
		uint64_t before[TASKS] = {0}, after[TASKS] = {0};
		size_t sample_count = whole->samples.count;

		add_task_totals(whole, before);
		add_task_totals(thin, after);
		assert_memory_equal(before, after, sizeof(before));
		assert_in_range(thin->samples.count, TASKS, most + TASKS);
		assert_int_equal(thin->resolution.grain > 1, most < sample_count);

		/* Adding it to the original brings no new pair of stack and labels. */
		assert_ok(profile_merge(&whole, thin));
		assert_int_equal(whole->samples.count, sample_count);
	}
}

static void thinning_keeps_the_address_only_of_an_unnamed_frame(void **state)
{
	AUTO(profile_free) struct profile *whole = profile_new();
	struct segment segment = {.size = 0x9000, .level = NAMES_EXPORTED};
	struct frame named = {.name = profile_intern(whole, SPAN("main")),
			      .module = profile_intern(whole, SPAN("/bin/a")),
			      .build_id = profile_intern(whole, SPAN("abcd")),
			      .segment = profile_intern(whole, SPAN_OF_OBJECT(segment)),
			      .line = 7,
			      .address = 0x1004};
	struct frame unnamed = named;

	unnamed.name = profile_intern(whole, SPAN("[a]"));
	unnamed.address = 0x2010;
	unnamed.function_start = 0x2000;
	profile_add(
		whole,
		profile_push(whole,
			     profile_push(whole, EMPTY_STACK, profile_intern_frame(whole, named)),
			     profile_intern_frame(whole, unnamed)),
		NO_LABELS, 1);

	AUTO(profile_free)
	struct profile *thin = profile_thinned(whole, (struct thinning_options){1});
	const struct frame *caller = profile_frame(thin, thin->nodes.items[1].frame);
	const struct frame *leaf = profile_frame(thin, thin->nodes.items[2].frame);
	assert_int_equal(caller->address + caller->line + caller->segment, 0);
	assert_int_equal(leaf->address, 0x2010);
	assert_int_equal(leaf->function_start, 0x2000);
	assert_span(profile_string(thin, leaf->build_id), "abcd");
	assert_int_equal(profile_segment(thin, leaf)->size, segment.size);
}

/* Each minute's summary has less than one stack's worth of these functions. */
static void thinning_many_minutes_favours_no_function(void **state)
{
	uint64_t seed = 1, inner = 0, leaf = 0;
	AUTO(profile_free) struct profile *whole = scattered(&seed, 2000);

	for (whole->start_ns = 0; whole->start_ns < 1440; whole->start_ns++) {
		AUTO(profile_free)
		struct profile *thin = profile_thinned(whole, (struct thinning_options){800});

		inner += time_through(thin, "inner");
		leaf += time_through(thin, "leaf");
	}
	assert_within_a_tenth(inner, 1440 * time_through(whole, "inner"));
	assert_within_a_tenth(leaf, 1440 * time_through(whole, "leaf"));
}

/* So few stacks are allowed that most are pooled before they enter the tree. */
static void pooling_favours_no_function(void **state)
{
	uint64_t seed = 1, inner = 0, leaf = 0;
	AUTO(profile_free) struct profile *whole = scattered(&seed, 4000);

	for (whole->start_ns = 0; whole->start_ns < 400; whole->start_ns++) {
		AUTO(profile_free)
		struct profile *thin = profile_thinned(whole, (struct thinning_options){100});

		assert_int_equal(thin->total, whole->total);
		inner += time_through(thin, "f12");
		leaf += time_through(thin, "f71");
	}
	assert_within_a_tenth(inner, 400 * time_through(whole, "f12"));
	assert_within_a_tenth(leaf, 400 * time_through(whole, "f71"));
}

struct indexed_totals {
	const char *const *values; /* by task */
	uint64_t samples[TASKS];   /* under the first task with that value */
};

static size_t first_with(const char *const *values, struct span value)
{
	size_t task = 0;

	while (!span_equal(span_of(values[task]), value))
		task++;
	return task;
}

static void add_share(void *context, const struct store_share *share)
{
	struct indexed_totals *totals = context;

	totals->samples[first_with(totals->values, share->label_value)] +=
		share->spent_ns / PERIOD_NS;
}

static void check_index(const char *key, const char *const *values, const uint64_t truth[TASKS])
{
	struct indexed_totals found = {values};
	uint64_t expected[TASKS] = {0};

	for (size_t task = 0; task < TASKS; task++)
		expected[first_with(values, span_of(values[task]))] += truth[task];
	assert_ok(store_totals(&everything, key, add_share, &found));
	assert_memory_equal(found.samples, expected, sizeof(expected));
}

static void a_week_keeps_its_totals_by_process_and_unit(void **state)
{
	enum { COUNT = 7 * 24 * 3, MAX_BYTES = 700 << 10 };
	const struct store_detail details[] = {
		{TASK_IDS_WELCOME},
		{TASK_IDS_UNWANTED, .most_exact_bytes = 1},
		{TASK_IDS_UNWANTED, .memory_bytes = 1 << 20},
	};
	AUTO(store_writer_free) struct store_writer *writer = NULL;
	uint64_t seed = 1, truth[TASKS] = {0};

	setenv("FLAMEAGENT_TEST_LIMITS", "summary-stacks=8", true);
	assert_ok(store_writer_open(&(struct store_settings){STORE, 8 * 24 * HOUR_NS, MAX_BYTES},
				    &view, &writer));
	for (uint64_t i = 0; i < COUNT; i++) {
		AUTO(profile_free) struct profile *profile = scattered(&seed, 600);

		add_task_totals(profile, truth);
		store(writer, profile, i, HOUR_NS / 3);
	}
	assert_in_range(store_writer_counts(writer).used_bytes, MAX_BYTES / 2, MAX_BYTES);
	for (size_t i = 0; i < ARRAY_SIZE(details); i++) {
		AUTO(profile_free) struct profile *week = NULL;
		uint64_t found[TASKS] = {0};

		assert_ok(store_query(&everything, details[i], &week));
		add_task_totals(week, found);
		assert_memory_equal(found, truth, sizeof(truth));
		assert_int_equal(week->duration_ns, 7 * 24 * HOUR_NS);
		assert_int_equal(week->resolution.step_ns, HOUR_NS);
		if (details[i].memory_bytes)
			assert_in_range(week->nodes.count, 1, details[i].memory_bytes / 100);
	}
	check_index(LABEL_PROCESS, processes, truth);
	check_index(LABEL_UNIT, units, truth);
}

static void a_thousandth_of_a_day_is_still_there_after_ageing(void **state)
{
	AUTO(store_writer_free) struct store_writer *writer = NULL;
	AUTO(profile_free) struct profile *day = NULL;
	SCOPED(vec_deinit) store_interval_vec intervals = {0};
	struct store_range range = {STORE, MIDNIGHT_NS, MIDNIGHT_NS + 24 * HOUR_NS};
	uint64_t seed = 1, inner = 0, leaf = 0;

	/* Eight times as coarse as usual, so that the profiles can be smaller. */
	setenv("FLAMEAGENT_TEST_LIMITS", "summary-stacks=512", true);
	assert_ok(store_writer_open(&(struct store_settings){STORE, .max_bytes = 900 << 10}, &view,
				    &writer));
	for (uint64_t hour = 0; hour <= 24; hour++) {
		AUTO(profile_free) struct profile *profile = scattered(&seed, 30000);

		inner += hour < 24 ? time_through(profile, "inner") : 0;
		leaf += hour < 24 ? time_through(profile, "leaf") : 0;
		store(writer, profile, hour, HOUR_NS);
	}
	assert_ok(store_list(&range, &intervals));
	assert_int_equal(intervals.count, 24);
	assert_int_equal(intervals.items[23].step_ns, HOUR_NS);
	assert_ok(store_query(&range, (struct store_detail){0}, &day));
	assert_in_range(day->samples.count, 1, 24 * 30000 / 3);
	assert_within_a_tenth(time_through(day, "inner"), inner);
	assert_within_a_tenth(time_through(day, "leaf"), leaf);
}

static void a_query_fails_only_if_its_labels_alone_are_too_many(void **state)
{
	AUTO(store_writer_free) struct store_writer *writer = NULL;
	AUTO(profile_free) struct profile *sum = NULL;
	struct store_detail detail = {TASK_IDS_NEEDED, .memory_bytes = 16 << 10};
	uint64_t seed = 1;

	assert_ok(store_writer_open(&(struct store_settings){STORE}, &view, &writer));
	for (uint64_t i = 0; i < 20; i++) {
		AUTO(profile_free) struct profile *profile = scattered(&seed, 50);

		store(writer, profile, i, NS_PER_SECOND);
	}
	assert_fails(store_query(&everything, detail, &sum), "choose a shorter range");
	detail.task_ids = TASK_IDS_WELCOME;
	assert_ok(store_query(&everything, detail, &sum));
	assert_in_range(sum->resolution.grain, 2, sum->total);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(thinning_keeps_label_totals_and_only_sampled_stacks),
		cmocka_unit_test(thinning_keeps_the_address_only_of_an_unnamed_frame),
		cmocka_unit_test(thinning_many_minutes_favours_no_function),
		cmocka_unit_test(pooling_favours_no_function),
		STORE_TEST(a_week_keeps_its_totals_by_process_and_unit),
		STORE_TEST(a_thousandth_of_a_day_is_still_there_after_ageing),
		STORE_TEST(a_query_fails_only_if_its_labels_alone_are_too_many),
	};

	return cmocka_run_group_tests(tests, enter_store_folder, leave_store_folder);
}
