#include "profile/times.h"

#include <ftw.h>
#include <sys/stat.h>

#include "agent/store/reader.h"
#include "agent/store/untiming.h"
#include "base/clock.h"
#include "profile/merge.h"
#include "profile/relabel.h"
#include "profile/thin.h"
#include "tests/unit/unit.h"

/* The function "fN" runs in each millisecond whose remainder by `functions` is N. */
static struct profile *taking_turns(uint64_t start_ms, uint64_t length_ms, uint64_t functions)
{
	struct profile *profile = profile_new();

	profile->start_ns = start_ms * NS_PER_MS;
	profile->duration_ns = length_ms * NS_PER_MS;
	for (uint64_t ms = 0; ms < length_ms; ms++) {
		AUTO(free) char *name = xasprintf("f%u", (unsigned)(ms % functions));
		stack_id stack =
			profile_push(profile, EMPTY_STACK,
				     profile_named_frame(profile, span_of(name), FRAME_NATIVE));

		profile_add_time(profile, profile_add(profile, stack, NO_LABELS, 1), ms, 0, 1);
	}
	return profile;
}

static uint64_t total_between(const struct profile *profile, uint64_t from_ms, uint64_t to_ms)
{
	AUTO(profile_free)
	struct profile *sliced = profile_sliced(
		profile, (struct slice){true, from_ms * NS_PER_MS, to_ms * NS_PER_MS});

	return sliced->total;
}

static void assert_each_ran_then(const struct profile *profile, uint64_t functions)
{
	assert_int_equal(profile_untimed(profile), 0);
	vec_foreach (time, &profile->times) {
		AUTO(free) char *name = xasprintf("f%u", (unsigned)(time->ms % functions));
		frame_id frame =
			profile->nodes.items[profile->samples.items[time->sample].stack].frame;

		assert_span(profile_string(profile, profile_frame(profile, frame)->name), name);
	}
}

static void merged_times_meet_on_the_clock_or_follow_each_other(void **state)
{
	AUTO(profile_free) struct profile *later = taking_turns(5000, 100, 2);
	AUTO(profile_free) struct profile *earlier = taking_turns(4000, 30, 2);
	AUTO(profile_free) struct profile *undated = taking_turns(0, 7, 2);
	AUTO(profile_free) struct profile *sum = NULL;

	assert_ok(profile_merge(&sum, later));
	assert_ok(profile_merge(&sum, earlier));
	assert_ok(profile_merge(&sum, undated));
	profile_set_label(sum, SPAN("host"), SPAN("a"));
	assert_each_ran_then(sum, 2);
	assert_int_equal(total_between(sum, 0, 1000), 30);
	assert_int_equal(total_between(sum, 1000, 1100), 100);
	assert_int_equal(total_between(sum, 1100, 2000), 7);
}

static void times_too_far_from_the_start_are_counted_and_their_samples_kept(void **state)
{
	AUTO(profile_free) struct profile *sum = taking_turns(1000, 10, 2);
	AUTO(profile_free) struct profile *far = taking_turns(UINT64_C(50) * 86400 * 1000, 3, 2);

	assert_ok(profile_merge(&sum, far));
	assert_int_equal(sum->total, 13);
	assert_int_equal(sum->losses[LOSS_TIMES], 3);
	assert_int_equal(profile_untimed(sum), 3);
}

static void a_thinned_stack_keeps_only_times_at_which_it_ran(void **state)
{
	AUTO(profile_free) struct profile *profile = taking_turns(1000, 30000, 3000);
	AUTO(profile_free)
	struct profile *timed =
		profile_thinned(profile, (struct thinning_options){50, .keeps_times = true});
	AUTO(profile_free)
	struct profile *untimed = profile_thinned(profile, (struct thinning_options){50});

	assert_in_range(timed->samples.count, 10, 51);
	assert_each_ran_then(timed, 3000);
	assert_in_range(total_between(timed, 3000, 18000), 14900, 15100);
	assert_int_equal(untimed->times.count, 0);
}

static void bounded_times_get_coarser_and_say_so(void **state)
{
	AUTO(profile_free) struct profile *profile = taking_turns(1000, 64000, 4);

	profile_bound_times(profile, 5000);
	assert_in_range(profile->times.count, 1000, 5000);
	assert_int_equal(profile->resolution.time_step_ms, 80);
	assert_int_equal(profile_untimed(profile), 0);
	assert_int_equal(total_between(profile, 800, 8800), 8000);
}

enum { FIRST_SECOND = 1800000000, STORED = 4 };

/* One sample in each millisecond. Every cut was `late_ms` late, and each interval lost a sample. */
static void store_seconds(const char *dir, uint64_t late_ms, struct interval_list *ret)
{
	AUTO(free) char *day = store_day_path(dir, FIRST_SECOND / SECONDS_PER_DAY, "");

	assert_int_equal(mkdir(day, STORE_FOLDER_MODE), 0);
	for (uint64_t second = FIRST_SECOND; second < FIRST_SECOND + STORED; second++) {
		SCOPED(kind_profiles_deinit)
		struct kind_profiles interval = {{taking_turns(second * 1000, 1000, 5)}};
		SCOPED(buffer_deinit) struct buffer content = {0};

		profile_delay_times(interval.of[KIND_CPU], late_ms);
		interval.of[KIND_CPU]->losses[LOSS_MAP_FULL] = 1;
		vec_push(&ret->names, (struct interval_name){second, 1});

		AUTO(free) char *path = interval_path(dir, vec_last(&ret->names), STORE_ENDING);
		store_file_encode(&interval, &content);
		assert_ok(store_write_file(path, buffer_span(&content)));
	}
}

static struct error *query_exactly(const char *dir, uint64_t from_ms, uint64_t to_ms,
				   enum time_need times, struct profile **ret)
{
	uint64_t first_ns = FIRST_SECOND * NS_PER_SECOND;
	struct store_range range = {dir, first_ns + from_ms * NS_PER_MS,
				    first_ns + to_ms * NS_PER_MS, .is_exact = true};

	profile_free(TAKE(*ret));
	return store_query(&range, (struct store_detail){.times = times}, ret);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

static void the_older_half_of_a_store_loses_its_times_and_nothing_else(void **state)
{
	char dir[] = "/tmp/flameagent-times-XXXXXX";
	SCOPED(interval_list_deinit) struct interval_list all = {0};
	SCOPED(untimed_vec_deinit) untimed_vec untimed = {0};
	AUTO(profile_free) struct profile *sum = NULL;
	atomic_bool is_ended = false;
	uint64_t count = 0;

	store_seconds(mkdtemp(dir), 0, &all);
	assert_ok(query_exactly(dir, 250, 3100, TIMES_UNWANTED, &sum));
	assert_int_equal(sum->total, 2850);

	struct interval_run members = untiming_choose(interval_list_measure(&all, dir), 0);
	untiming_make(members, &is_ended, &untimed);
	assert_ok(untiming_commit(members, &untimed, &count));
	assert_int_equal(count, STORED / 2);
	assert_true(interval_size(dir, members.names[0], STORE_ENDING) < members.sizes[0]);

	assert_fails(query_exactly(dir, 250, 3100, TIMES_UNWANTED, &sum), "has no sample times");
	assert_ok(query_exactly(dir, 2000, 3100, TIMES_UNWANTED, &sum));
	assert_int_equal(sum->total, 1100);
	assert_ok(query_exactly(dir, 0, 3100, TIMES_NEEDED, &sum));
	assert_int_equal(sum->total, 3100);
	assert_int_equal(profile_untimed(sum), 2000);
	assert_ok(query_exactly(dir, 0, 3100, TIMES_OR_SPANS, &sum));
	assert_int_equal(total_between(sum, 500, 3000), 2500);
	assert_int_equal(sum->resolution.time_step_ms, 1000);
	nftw(dir, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void untiming_reads_no_further_back_than_an_interval_without_times(void **state)
{
	char dir[] = "/tmp/flameagent-times-XXXXXX";
	SCOPED(interval_list_deinit) struct interval_list all = {0};
	SCOPED(untimed_vec_deinit) untimed_vec before = {0};
	SCOPED(untimed_vec_deinit) untimed_vec after = {0};
	atomic_bool is_ended = false;

	store_seconds(mkdtemp(dir), 0, &all);

	struct interval_run second = run_slice(interval_list_measure(&all, dir), 1, 1);
	untiming_make(second, &is_ended, &before);
	assert_ok(untiming_commit(second, &before, &(uint64_t){0}));

	untiming_make(interval_list_measure(&all, dir), &is_ended, &after);
	assert_int_equal(after.count, STORED);
	for (size_t i = 0; i < STORED; i++)
		assert_int_equal(after.items[i].content.size > 0, i > 1);
	nftw(dir, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void exact_ranges_find_the_samples_that_late_cuts_gave_to_the_interval_before(void **state)
{
	enum { LATE_MS = 200, STEP_MS = 100 };
	char dir[] = "/tmp/flameagent-times-XXXXXX";
	SCOPED(interval_list_deinit) struct interval_list all = {0};
	AUTO(profile_free) struct profile *sum = NULL;

	store_seconds(mkdtemp(dir), LATE_MS, &all);
	for (uint64_t from_ms = LATE_MS; from_ms < STORED * 1000; from_ms += STEP_MS)
		for (uint64_t to_ms = from_ms + STEP_MS; to_ms <= STORED * 1000; to_ms += STEP_MS) {
			assert_ok(query_exactly(dir, from_ms, to_ms, TIMES_NEEDED, &sum));
			assert_int_equal(sum->total, to_ms - from_ms);
			assert_int_equal(total_between(sum, 0, STEP_MS), STEP_MS);
			assert_int_equal(sum->duration_ns, (to_ms - from_ms) * NS_PER_MS);
			assert_int_equal(sum->losses[LOSS_MAP_FULL],
					 (to_ms + 999) / 1000 - from_ms / 1000);
		}
	assert_fails(query_exactly(dir, STORED * 1000, 9000, TIMES_NEEDED, &sum), "holds nothing");
	nftw(dir, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merged_times_meet_on_the_clock_or_follow_each_other),
		cmocka_unit_test(times_too_far_from_the_start_are_counted_and_their_samples_kept),
		cmocka_unit_test(a_thinned_stack_keeps_only_times_at_which_it_ran),
		cmocka_unit_test(bounded_times_get_coarser_and_say_so),
		cmocka_unit_test(the_older_half_of_a_store_loses_its_times_and_nothing_else),
		cmocka_unit_test(untiming_reads_no_further_back_than_an_interval_without_times),
		cmocka_unit_test(
			exact_ranges_find_the_samples_that_late_cuts_gave_to_the_interval_before),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
