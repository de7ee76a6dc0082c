/* Which processes have gaps, and the cause that is blamed. */
#include "tests/unit/unit.h"

#include "agent/view/advice.h"
#include "base/buffer.h"
#include "profile/gaps.h"

static const struct sampler_limits bpf = {4}, perf = {1000, true}, from_file = {0};

/* Frames are NAME or NAME@MODULE, root first. */
static void add(struct profile *profile, const char *process, const char *frames, uint64_t value)
{
	stack_id stack = EMPTY_STACK;

	for (struct span rest = span_of(frames); rest.size;) {
		struct span module = span_cut(&rest, ';');
		struct span name = span_cut(&module, '@');
		struct frame frame = {profile_intern(profile, name),
				      profile_intern(profile, module)};

		frame.kind = span_equal(name, SPAN("[truncated]")) ? FRAME_TRUNCATED
			     : span_ends_with(name, SPAN("_k"))	   ? FRAME_KERNEL
			     : span_ends_with(name, SPAN("_j"))	   ? FRAME_JIT
			     : span_ends_with(name, SPAN("_i"))	   ? FRAME_INLINED
								   : FRAME_NATIVE;
		stack = profile_push(profile, stack, profile_intern_frame(profile, frame));
	}
	profile_add(profile, stack,
		    profile_with_label(profile, NO_LABELS, SPAN(LABEL_PROCESS), span_of(process)),
		    value);
}

static void assert_gaps(const struct profile *profile, struct sampler_limits limits,
			const char *expected)
{
	SCOPED(vec_deinit) gap_vec gaps = {0};
	SCOPED(buffer_deinit) struct buffer text = {0};

	gaps_find(profile, limits, &gaps);
	vec_foreach (gap, &gaps)
		buffer_printf(&text, "%.*s %d %s(%.*s);", SPAN_ARG(gap->process),
			      (int)gap->affected, gap_cause_key(gap->cause), SPAN_ARG(gap->module));
	assert_string_equal(buffer_text(&text), expected);
}

static void each_shape_of_stack_has_its_cause(void **state)
{
	const struct {
		const char *frames;
		struct sampler_limits limits;
		const char *expected;
	} cases[] = {
		{"[truncated];a;b;c;d", bpf, "p 100 max_depth();"},
		{"[truncated];a@/x;b_i;c;d;e_k", bpf, "p 100 no_unwind_rules(x);"},
		{"[truncated];a@/x;b@/x", perf, "p 100 copy_size();"},
		{"[truncated];a@/x;b@/y", perf, "p 100 no_unwind_rules(x);"},
		{"[truncated];a;a;b", from_file, "p 100 too_deep();"},
		{"root;[truncated];[x.so];b", from_file, "p 100 no_unwind_rules(x.so);"},
		{"[truncated];a_j;b_j", bpf, "p 100 jit_without_frame_pointers();"},
		{"[truncated];[jit]", bpf, "p 100 unnamed_jit();"},
		{"main;[jit];write", bpf, "p 100 unnamed_jit();"},
		{"main;[x]@/lib/x;read_k", bpf, "p 100 no_symbols(x);"},
		{"main;[unknown]", bpf, "p 100 no_mapping();"},
		{"main;[x]@/lib/x;write", bpf, ""},
		{"main;[vdso]@[vdso]", bpf, ""},
		{"kthread_k", bpf, ""},
		{"", bpf, ""},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(profile_free) struct profile *profile = profile_new();

		add(profile, "p", cases[i].frames, 100);
		assert_gaps(profile, cases[i].limits, cases[i].expected);
	}
}

static void it_takes_over_five_percent_of_enough_samples(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new();

	add(profile, "at", "main", 950);
	add(profile, "at", "[jit]", 50);
	add(profile, "over", "main", 949);
	add(profile, "over", "[jit]", 11);
	add(profile, "over", "[x]@x", 15);
	add(profile, "over", "[y]@y", 25);
	add(profile, "brief", "[jit]", 49);
	add(profile, "few", "main", 50);
	add(profile, "few", "[jit]", 4);
	add(profile, "both", "[truncated];[jit]", 60);
	assert_gaps(profile, bpf, "both 60 unnamed_jit();over 51 no_symbols(y);");
	profile_set_metric(profile, METRIC_OFF_CPU, UNIT_MICROSECONDS);
	assert_gaps(profile, bpf, "");
}

static void a_loss_is_blamed_if_it_can_explain_the_gap(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new();

	add(profile, "a", "[truncated];f@x", 200);
	add(profile, "b", "[y]@y", 100);
	profile->losses[LOSS_COPY_DROPPED] = 3;
	assert_gaps(profile, bpf, "a 200 no_unwind_rules(x);b 100 no_symbols(y);");
	profile->losses[LOSS_COPY_DROPPED] = 150;
	profile->losses[LOSS_LATE_NAMES] = 1;
	assert_gaps(profile, bpf, "a 200 copy_dropped();b 100 late_files();");
}

static void a_leaf_alone_is_blamed_on_skipped_walks_if_others_pass_its_module(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new();

	add(profile, "a", "main@x;read@libc", 10);
	add(profile, "a", "[truncated];sleep@libc", 200);
	add(profile, "b", "[truncated];f@y", 100);
	assert_gaps(profile, bpf, "a 200 no_unwind_rules(libc);b 100 no_unwind_rules(y);");
	profile->losses[LOSS_WAITS_REWEIGHTED] = 1;
	assert_gaps(profile, bpf, "a 200 walks_skipped();b 100 no_unwind_rules(y);");
}

static void a_series_is_told_of_a_few_at_a_time_and_of_a_bounded_number(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	SCOPED(interner_deinit) struct interner told = {0};

	for (int i = 0; i < 7; i++)
		add(profile, (char[]){(char)('a' + i), 0}, "[jit]", 100);
	advice_on_new_gaps(profile, bpf, &told);
	assert_int_equal(interner_count(&told), 5);
	advice_on_new_gaps(profile, bpf, &told);
	advice_on_new_gaps(profile, bpf, &told);
	assert_int_equal(interner_count(&told), 7);

	for (int i = 0; interner_count(&told) < 999; i++)
		interner_add(&told, SPAN_OF_OBJECT(i));
	add(profile, "a", "[x]@x", 200);
	add(profile, "b", "[x]@x", 200);
	advice_on_new_gaps(profile, bpf, &told);
	advice_on_new_gaps(profile, bpf, &told);
	assert_int_equal(interner_count(&told), 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_shape_of_stack_has_its_cause),
		cmocka_unit_test(it_takes_over_five_percent_of_enough_samples),
		cmocka_unit_test(a_loss_is_blamed_if_it_can_explain_the_gap),
		cmocka_unit_test(a_leaf_alone_is_blamed_on_skipped_walks_if_others_pass_its_module),
		cmocka_unit_test(a_series_is_told_of_a_few_at_a_time_and_of_a_bounded_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
