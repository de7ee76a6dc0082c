/* Views of random profiles, against the same thing worked out naively from a list of stacks. */
#include "tests/unit/unit.h"

#include <inttypes.h>

#include "agent/view/view.h"
#include "profile/frame_pattern.h"
#include "profile/summary.h"
#include "profile/tree/call_tree.h"
#include "render/label.h"

enum { ROUNDS = 150, STACKS = 30, DEEPEST = 9 };

/* Their bytewise order differs from the order of a tree. */
static const char *const names[] = {"a", "a.cold", "a 1", "ab", "a<", "b", "c", "d"};
enum { NAMES = ARRAY_SIZE(names), MATCHED = 5 };
#define PATTERN "^b$"

struct stack {
	size_t frames[DEEPEST + 1], depth;
	uint64_t value;
};

typedef void stack_editor(struct stack *stack); /* a value of 0 drops it */

static struct profile *random_profile(uint64_t *seed, struct stack stacks[STACKS])
{
	struct profile *profile = profile_new();
	string_id segment =
		random_below(seed, 2) ? profile_intern(profile, SPAN_OF_OBJECT(UNREAD_SEGMENT)) : 0;

	for (struct stack *stack = stacks; stack < stacks + STACKS; stack++) {
		stack_id id = EMPTY_STACK;

		*stack = (struct stack){.depth = 1 + random_below(seed, DEEPEST)};
		stack->value = 1 + random_below(seed, 20);
		for (size_t i = 0; i < stack->depth; i++) {
			struct frame frame = {.line = (uint32_t)random_below(seed, 2)};

			stack->frames[i] = stack == stacks ? MATCHED : random_below(seed, NAMES);
			if (stack == stacks + 1)
				stack->frames[i] = 0;
			frame.name = profile_intern(profile, span_of(names[stack->frames[i]]));
			frame.segment = segment;
			frame.address = segment ? random_below(seed, 4) : 0;
			id = profile_push(profile, id, profile_intern_frame(profile, frame));
		}
		profile_add(profile, id, NO_LABELS, stack->value);
	}
	return profile;
}

static char *render(const struct view_settings *settings, const struct profile *profile,
		    const char *format)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_ok(view_render(settings, &(struct view_subject){profile}, view_format_named(format),
			      out));
	fclose(out);
	return text;
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *fold_naively(const struct stack stacks[STACKS])
{
	SCOPED(interner_deinit) struct interner paths = {0};
	struct buffer text = {0};
	uint64_t sums[STACKS] = {0};
	char *lines[STACKS];

	for (const struct stack *stack = stacks; stack < stacks + STACKS; stack++, text.size = 0) {
		for (size_t i = 0; i < stack->depth; i++)
			buffer_printf(&text, "%s%s", i ? ";" : "", names[stack->frames[i]]);
		if (stack->value)
			sums[interner_add(&paths, text.size ? buffer_span(&text)
							    : SPAN("[hidden]"))] += stack->value;
	}
	for (uint32_t i = 0; i < interner_count(&paths); i++)
		lines[i] = xasprintf("%s %" PRIu64, interner_get(&paths, i).data, sums[i]);
	qsort(lines, interner_count(&paths), sizeof(*lines), compare_lines);
	for (uint32_t i = 0; i < interner_count(&paths); i++) {
		buffer_printf(&text, "%s\n", lines[i]);
		free(lines[i]);
	}
	return buffer_take_text(&text);
}

static void check_shaping(struct view_settings settings, stack_editor *edit)
{
	for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
		struct stack stacks[STACKS];
		AUTO(profile_free) struct profile *profile = random_profile(&seed, stacks);

		for (size_t i = 0; edit && i < STACKS; i++)
			edit(&stacks[i]);

		AUTO(free) char *got = render(&settings, profile, "folded");
		AUTO(free) char *wanted = fold_naively(stacks);
		assert_string_equal(got, wanted);
	}
}

static size_t first_place(const struct stack *stack, size_t name)
{
	size_t at = 0;

	while (at < stack->depth && stack->frames[at] != name)
		at++;
	return at;
}

static void cut_out(struct stack *stack, size_t at, size_t count)
{
	stack->depth -= count;
	memmove(&stack->frames[at], &stack->frames[at + count],
		(stack->depth - at) * sizeof(size_t));
}

static void focus(struct stack *stack)
{
	stack->value *= first_place(stack, MATCHED) < stack->depth;
}

static void ignore(struct stack *stack)
{
	stack->value *= first_place(stack, MATCHED) == stack->depth;
}

static void hide(struct stack *stack)
{
	for (size_t at; (at = first_place(stack, MATCHED)) < stack->depth;)
		cut_out(stack, at, 1);
}

static void root_at(struct stack *stack)
{
	focus(stack);
	cut_out(stack, 0, first_place(stack, MATCHED));
}

static void reverse(struct stack *stack)
{
	struct stack old = *stack;

	for (size_t i = 0; i < old.depth; i++)
		stack->frames[i] = old.frames[old.depth - 1 - i];
}

static void callers(struct stack *stack)
{
	focus(stack);
	stack->depth = first_place(stack, MATCHED) + 1;
	reverse(stack);
}

static void fold_recursion(struct stack *stack)
{
	for (size_t end = 1; end <= stack->depth; end++) {
		for (size_t length = 1; 2 * length <= end; length++) {
			if (!memcmp(&stack->frames[end - 2 * length], &stack->frames[end - length],
				    length * sizeof(size_t))) {
				end -= length;
				cut_out(stack, end, length);
				break;
			}
		}
	}
}

#define PATTERNS                                                                                   \
	{                                                                                          \
		(const char *[]){PATTERN}, 1                                                       \
	}

static void folded_lines_are_merged_and_sorted_bytewise(void **state)
{
	check_shaping((struct view_settings){0}, NULL);
}

static void filters_keep_what_they_should(void **state)
{
	check_shaping((struct view_settings){.focus = PATTERNS}, focus);
	check_shaping((struct view_settings){.ignore = PATTERNS}, ignore);
	check_shaping((struct view_settings){.hide = PATTERNS}, hide);
}

static void stacks_merge_from_the_leaf_or_the_middle(void **state)
{
	check_shaping((struct view_settings){.reverse = true}, reverse);
	check_shaping((struct view_settings){.root_at = PATTERN}, root_at);
	check_shaping((struct view_settings){.root_at = PATTERN, .icicle = true}, callers);
}

static void cycles_collapse(void **state)
{
	check_shaping((struct view_settings){.fold_recursion = true}, fold_recursion);
}

static void check_function(const struct function *function, const struct stack stacks[STACKS])
{
	uint64_t self = 0;
	uint64_t total = 0;
	size_t name = 0;

	while (!span_equal(function->name, span_of(names[name])))
		name++;
	for (const struct stack *stack = stacks; stack < stacks + STACKS; stack++) {
		self += stack->frames[stack->depth - 1] == name ? stack->value : 0;
		total += first_place(stack, name) < stack->depth ? stack->value : 0;
	}
	assert_int_equal(function->self[AFTER], self);
	assert_int_equal(function->total[AFTER], total);
}

static void top_counts_a_sample_once_however_stacks_are_drawn(void **state)
{
	for (uint64_t round = 0, seed = 2; round < ROUNDS; round++) {
		struct stack stacks[STACKS];
		AUTO(profile_free) struct profile *profile = random_profile(&seed, stacks);
		struct view_settings settings = {.fold_recursion = round & 1, .icicle = round & 2};
		SCOPED(top_list_deinit) struct top_list list = {0};

		assert_ok(view_top(&settings, &(struct view_subject){profile}, &list));
		assert_true(list.rows.count >= 2);
		vec_foreach (row, &list.rows)
			check_function(*row, stacks);
	}
}

static uint64_t count_call(const struct stack stacks[STACKS], struct span caller,
			   struct span callee)
{
	uint64_t sum = 0;

	for (const struct stack *stack = stacks; stack < stacks + STACKS; stack++) {
		bool found = false;

		for (size_t i = 1; i < stack->depth; i++)
			found |= span_equal(span_of(names[stack->frames[i - 1]]), caller) &&
				 span_equal(span_of(names[stack->frames[i]]), callee);
		sum += found ? stack->value : 0;
	}
	return sum;
}

static void calls_count_a_sample_once_and_pass_over_dropped_functions(void **state)
{
	for (uint64_t round = 0, seed = 3; round < ROUNDS; round++) {
		struct stack stacks[STACKS];
		AUTO(profile_free) struct profile *profile = random_profile(&seed, stacks);
		SCOPED(function_table_deinit) struct function_table table;
		SCOPED(vec_deinit) call_vec calls = {0};
		bool kept[NAMES];

		function_table_init(&table, profile, NULL, false);
		for (size_t i = 0; i < table.functions.count; i++)
			kept[i] =
				!span_equal(table.functions.items[i].name, span_of(names[MATCHED]));
		for (size_t i = 0; i < STACKS; i++)
			hide(&stacks[i]);
		function_table_calls(&table, kept, &calls);
		assert_true(calls.count > 0);
		vec_foreach (call, &calls)
			assert_int_equal(call->value,
					 count_call(stacks,
						    table.functions.items[call->caller].name,
						    table.functions.items[call->callee].name));
	}
}

static void add_labelled(struct profile *profile, stack_id stack, const char *process,
			 const char *pid)
{
	labels_id labels = profile_with_label(profile, NO_LABELS, SPAN(LABEL_PID), span_of(pid));

	profile_add(profile, stack,
		    profile_with_label(profile, labels, SPAN(LABEL_PROCESS), span_of(process)), 1);
}

static void assert_folds_to(struct view_settings settings, const struct profile *profile,
			    const char *wanted)
{
	AUTO(free) char *got = render(&settings, profile, "folded");

	assert_string_equal(got, wanted);
}

static void a_sample_without_frames_joins_the_unknown_ones(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	frame_id unknown = profile_named_frame(profile, SPAN(UNKNOWN_NAME), FRAME_NATIVE);
	SCOPED(call_tree_deinit) struct call_tree tree;

	profile_add(profile, profile_push(profile, EMPTY_STACK, unknown), NO_LABELS, 2);
	profile_add(profile, EMPTY_STACK, NO_LABELS, 1);
	call_tree_init(&tree, profile, NULL, (struct call_tree_options){.may_borrow_names = true});
	assert_int_equal(tree.nodes.count, 2);
	assert_int_equal(tree.nodes.items[1].self[AFTER], 3);
	assert_true(span_equal(call_tree_symbol(&tree, 1)->name, SPAN(UNKNOWN_NAME)));
}

static void assert_described_as(const struct profile *profile, const char *expected)
{
	SCOPED(buffer_deinit) struct buffer text = {0};

	profile_describe(profile, &text);
	assert_string_equal(buffer_text(&text), expected);
}

static void nouns_agree_with_their_counts(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new();

	profile_set_metric(profile, "goroutine", UNIT_COUNT);
	profile_add(profile, EMPTY_STACK, NO_LABELS, 1);
	profile->losses[LOSS_UNREADABLE_FRAMES] = 1;
	assert_described_as(profile, "1 goroutine, 100.0% complete, deepest 0, 0 lost, "
				     "1 frame could not be read from its runtime");
	profile_add(profile, EMPTY_STACK, NO_LABELS, 3);
	profile->losses[LOSS_UNREADABLE_FRAMES] = 2;
	assert_described_as(profile, "4 goroutines, 100.0% complete, deepest 0, 0 lost, "
				     "2 frames could not be read from their runtime");
}

static void labels_make_the_roots(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	stack_id stack = profile_push(profile, 0, profile_named_frame(profile, SPAN("f"), 0));

	add_labelled(profile, stack, "my app", "7");
	add_labelled(profile, stack, "db", "9");
	add_labelled(profile, stack, "my app", "8");
	add_labelled(profile, EMPTY_STACK, "db", "9");
	profile->group_by = profile_intern(profile, SPAN(LABEL_PROCESS));
	assert_folds_to((struct view_settings){0}, profile, "db 1\ndb;f 1\nmy_app;f 2\n");
	assert_folds_to((struct view_settings){"none"}, profile, "[unknown] 1\nf 3\n");
	assert_folds_to((struct view_settings){"pid"}, profile,
			"db-9 1\ndb-9;f 1\nmy_app-7;f 1\nmy_app-8;f 1\n");

	const char *conditions[] = {"pid=7", "process=my_app", "pid=9"};
	assert_folds_to((struct view_settings){"host,process,pid", .where = {conditions, 3}},
			profile, "[no host];my_app;7;f 1\n");
}

static void lines_go_where_each_language_puts_them(void **state)
{
	static const struct {
		const char *name;
		enum frame_kind kind;
	} frames[] = {
		{"f", FRAME_NATIVE},	   {"C.m (x.py)", FRAME_INTERPRETED},
		{"g x.js:1:2", FRAME_JIT}, {"h;\ni", FRAME_INLINED},
		{"j x.jl:3", FRAME_JIT},
	};
	AUTO(profile_free) struct profile *profile = profile_new();
	string_id file = profile_intern(profile, SPAN("x.c"));
	stack_id stack = EMPTY_STACK;

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
		struct frame frame = {profile_intern(profile, span_of(frames[i].name)),
				      .file = file, .line = 5, .kind = frames[i].kind};

		stack = profile_push(profile, stack, profile_intern_frame(profile, frame));
	}
	profile_add(profile, stack, NO_LABELS, 1);
	assert_folds_to(
		(struct view_settings){.lines = true}, profile,
		"f (x.c:5);C.m (x.py:5);g x.js:1:2 (x.c:5)_[j];h: i (x.c:5)_[i];j x.jl:3_[j] 1\n");
	assert_folds_to((struct view_settings){.no_inline = true, .no_annotate = true}, profile,
			"f;C.m (x.py);g x.js:1:2;j x.jl:3 1\n");
}

static void a_java_method_has_one_spelling_and_one_row_in_every_tier(void **state)
{
	static const enum frame_kind kinds[] = {FRAME_INTERPRETED, FRAME_INLINED, FRAME_JIT};
	AUTO(profile_free) struct profile *profile = profile_new();

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct frame frame = {profile_intern(profile, SPAN("p.C.m")),
				      .file = profile_intern(profile, SPAN("C.java")), .line = 5,
				      .kind = kinds[i]};

		profile_add(
			profile,
			profile_push(profile, EMPTY_STACK, profile_intern_frame(profile, frame)),
			NO_LABELS, i + 1);
	}

	struct view_settings settings = {.lines = true};
	AUTO(free) char *top = render(&settings, profile, "top");
	assert_folds_to(settings, profile,
			"p.C.m (C.java:5) 1\np.C.m (C.java:5)_[i] 2\np.C.m (C.java:5)_[j] 3\n");
	assert_string_equal(strstr(top, "function\n"),
			    "function\n100.00%      6  100.00%      6  p.C.m (C.java:5)_[j]\n");
}

static void off_cpu_graphs_are_blue_and_name_their_unit_and_losses(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new();

	profile_set_metric(profile, METRIC_OFF_CPU, UNIT_MICROSECONDS);
	profile->losses[LOSS_RING_FULL] = 7;
	profile_add(profile, profile_push(profile, 0, profile_named_frame(profile, SPAN("f"), 0)),
		    NO_LABELS, 1500);

	AUTO(free) char *graph = render(&(struct view_settings){0}, profile, "svg");
	const char *box = strstr(graph, "<title>f (1,500 microseconds, 100.00%)");
	assert_non_null(box);

	unsigned long color = strtoul(strchr(box, '#') + 1, NULL, 16);
	assert_true((color & 0xff) > color >> 16);
	assert_non_null(strstr(graph, ">1 ms off CPU · 7 lost"));
}

/* Of 1,000 draws that each hit with this chance. */
static uint64_t draw_hits(uint64_t *seed, size_t percent)
{
	uint64_t hits = 0;

	for (int i = 0; i < 1000; i++)
		hits += random_below(seed, 100) < percent;
	return hits;
}

static void noise_is_seldom_called_a_change_and_a_change_seldom_noise(void **state)
{
	struct comparison comparison = {{1000, 50000}, {1, 50}, COMPARE_SHARE};
	unsigned false_alarms = 0;
	unsigned found = 0;
	uint64_t seed = 4;

	for (int round = 0; round < 1000; round++) {
		uint64_t same[] = {draw_hits(&seed, 20), 50 * draw_hits(&seed, 20)};
		uint64_t grown[] = {draw_hits(&seed, 30), same[BEFORE]};

		false_alarms += comparison_is_beyond_noise(&comparison, same, 1);
		found += comparison_is_beyond_noise(&comparison, grown, 1);
	}
	assert_in_range(false_alarms, 0, 10);
	assert_in_range(found, 970, 1000);
}

static void costly_patterns_are_refused(void **state)
{
	assert_ok(frame_pattern_check("^(a|b+){2,30}[{(\\1][[:alpha:]]+\\("));
	assert_fails(frame_pattern_check("((a{200}){200}){200}"), "longer than");
	assert_fails(frame_pattern_check("a{200}{200}"), "longer than");
	assert_fails(frame_pattern_check("a{200}++++++"), "longer than");
	assert_fails(frame_pattern_check("a{2"), "must start a count");
	assert_fails(frame_pattern_check("a{1\\,30000}"), "must start a count");
	assert_fails(frame_pattern_check("a++++++++++++++++++++"), "longer than");
	assert_fails(frame_pattern_check("(a*)*\\1"), "back-references");
	assert_fails(frame_pattern_check("(?i)(a*)*\\1"), "back-references");
	assert_fails(frame_pattern_check("[[:"), "bad regular expression");
}

static void assert_label(const char *name, double width, const char *wanted)
{
	SCOPED(buffer_deinit) struct buffer label = {0};

	label_add_name(&label, (struct font){1}, span_of(name), width);
	assert_span(buffer_span(&label), wanted);
}

/* Against the printed tables. */
static void students_t_has_its_known_limits(void **state)
{
	static const double limits[][2] = {
		{1, 12.706}, {2, 4.303}, {3, 3.182}, {8, 2.306}, {29, 2.045}};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		assert_float_equal(student_t_limit(0.95, (unsigned)limits[i][0]), limits[i][1],
				   0.001);
}

static void times_too_large_to_compare_are_refused(void **state)
{
	AUTO(profile_free) struct profile *after = profile_new();
	AUTO(profile_free) struct profile *before = profile_new();
	struct top_list list;

	profile_set_period(after, METRIC_CPU, 1000000);
	profile_set_period(before, METRIC_CPU, 2000000);
	profile_add(after, EMPTY_STACK, NO_LABELS, UINT64_C(1) << 60);
	profile_add(before, EMPTY_STACK, NO_LABELS, 1);

	AUTO(error_free)
	struct error *err =
		view_top(&(struct view_settings){0}, &(struct view_subject){after, before}, &list);
	assert_non_null(err);
	assert_non_null(strstr(err->text, "64 bits"));
}

static void labels_give_up_what_says_least(void **state)
{
	assert_label("load (/usr/lib/python3/json/decoder.py)", 12, "load (decoder.py)");
	assert_label("std::vector<std::pair<int, int>>::push_back", 18,
		     "std::vector<…>::push_back");
	assert_label("std::vector<std::pair<int, int>>::push_back", 7, "push_back");
	assert_label("日本語の関数", 4.5, "日本語…");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(folded_lines_are_merged_and_sorted_bytewise),
		cmocka_unit_test(filters_keep_what_they_should),
		cmocka_unit_test(stacks_merge_from_the_leaf_or_the_middle),
		cmocka_unit_test(cycles_collapse),
		cmocka_unit_test(top_counts_a_sample_once_however_stacks_are_drawn),
		cmocka_unit_test(calls_count_a_sample_once_and_pass_over_dropped_functions),
		cmocka_unit_test(a_sample_without_frames_joins_the_unknown_ones),
		cmocka_unit_test(nouns_agree_with_their_counts),
		cmocka_unit_test(labels_make_the_roots),
		cmocka_unit_test(lines_go_where_each_language_puts_them),
		cmocka_unit_test(a_java_method_has_one_spelling_and_one_row_in_every_tier),
		cmocka_unit_test(noise_is_seldom_called_a_change_and_a_change_seldom_noise),
		cmocka_unit_test(off_cpu_graphs_are_blue_and_name_their_unit_and_losses),
		cmocka_unit_test(students_t_has_its_known_limits),
		cmocka_unit_test(times_too_large_to_compare_are_refused),
		cmocka_unit_test(costly_patterns_are_refused),
		cmocka_unit_test(labels_give_up_what_says_least),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
