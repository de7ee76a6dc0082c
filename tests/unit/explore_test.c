/* The explorer's quick ways to a result, against the plain ways, on random profiles. */
#include "tests/unit/unit.h"

#include "agent/explore/scene.h"
#include "base/name_sort.h"
#include "profile/reshape.h"
#include "profile/tree/reversed_tree.h"

enum { ROUNDS = 100, DEEPEST = 7, MOST_ITEMS = 400, LONGEST_NAME = 20 };

static struct profile *random_profile(uint64_t *seed, uint64_t functions)
{
	struct profile *profile = profile_new();

	for (uint64_t stacks = 1 + random_below(seed, MOST_ITEMS); stacks--;) {
		labels_id labels =
			profile_with_label(profile, NO_LABELS, SPAN(LABEL_PROCESS),
					   span_of(random_below(seed, 2) ? "db" : "app"));
		stack_id stack = EMPTY_STACK;

		for (uint64_t depth = random_below(seed, DEEPEST); depth--;) {
			AUTO(free)
			char *name =
				xasprintf("module::f%u", (unsigned)random_below(seed, functions));

			stack = profile_push(profile, stack,
					     profile_named_frame(profile, span_of(name),
								 random_below(seed, 4)
									 ? FRAME_NATIVE
									 : FRAME_KERNEL));
		}
		profile_add(profile, stack, labels, 1 + random_below(seed, 3));
	}
	return profile;
}

static void assert_same_trees(const struct call_tree *a, const struct call_tree *b,
			      bool by_name_alone)
{
	assert_int_equal(a->nodes.count, b->nodes.count);
	for (uint32_t id = 0; id < a->nodes.count; id++) {
		struct call_node node = a->nodes.items[id];

		node.symbol = b->nodes.items[id].symbol;
		assert_memory_equal(&node, &b->nodes.items[id], sizeof(node));
		if (id)
			assert_string_equal(call_tree_symbol(a, id)->name.data,
					    call_tree_symbol(b, id)->name.data);
		if (id && !by_name_alone)
			assert_int_equal(call_tree_symbol(a, id)->kind,
					 call_tree_symbol(b, id)->kind);
	}
}

static void names_are_sorted_bytewise_and_then_by_rank(void **state)
{
	for (uint64_t round = 1, seed = 1; round <= ROUNDS; round++) {
		char texts[MOST_ITEMS][LONGEST_NAME];
		struct named items[MOST_ITEMS];
		bool is_seen[MOST_ITEMS] = {0};
		uint32_t count = (uint32_t)random_below(&seed, MOST_ITEMS);

		for (uint32_t i = 0; i < count; i++) {
			for (size_t at = 0; at < LONGEST_NAME; at++)
				texts[i][at] =
					"\0a\xff"[random_below(&seed, 8) ? round % 3
									 : random_below(&seed, 3)];
			items[i] = (struct named){{texts[i], random_below(&seed, LONGEST_NAME + 1)},
						  (uint32_t)random_below(&seed, 3),
						  i};
		}
		name_sort(items, count);
		for (size_t i = 0; i < count; i++) {
			assert_false(is_seen[items[i].value]);
			is_seen[items[i].value] = true;
			if (i)
				assert_true((span_compare(items[i - 1].name, items[i].name)
						     ?: COMPARE(items[i - 1].rank,
								items[i].rank)) <= 0);
		}
	}
}

static void a_reversed_tree_is_the_tree_of_the_reversed_stacks(void **state)
{
	for (uint64_t round = 1, seed = 1; round <= ROUNDS; round++) {
		bool is_diff = round % 2;
		struct call_tree_options options = {
			.by_name_alone = is_diff, .merges_tiers = true, .may_borrow_names = true};
		AUTO(profile_free) struct profile *after = random_profile(&seed, round);
		AUTO(profile_free) struct profile *before = random_profile(&seed, round);
		AUTO(profile_free) struct profile *after_reversed = NULL;
		AUTO(profile_free) struct profile *before_reversed = NULL;
		SCOPED(call_tree_deinit) struct call_tree quick = {0};
		SCOPED(call_tree_deinit) struct call_tree plain = {0};

		assert_ok(profile_reversed(after, &after_reversed));
		assert_ok(profile_reversed(before, &before_reversed));
		call_tree_init(&plain, after_reversed, is_diff ? before_reversed : NULL, options);
		call_tree_init(&quick, after, is_diff ? before : NULL, options);
		assert_ok(call_tree_reverse(&quick, is_diff));
		assert_same_trees(&quick, &plain, is_diff);
	}
}

static void borrowed_frames_change_no_filter(void **state)
{
	const char *patterns[] = {"f[0-4]", "f1$|app", "f2$", "process=app"};

	for (uint64_t round = 1, seed = 1; round <= ROUNDS; round++) {
		AUTO(profile_free) struct profile *profile = random_profile(&seed, 8);
		struct view_subject subject = {profile, .allow_empty = true};
		struct view_settings settings = {
			.group_by = random_below(&seed, 2) ? LABEL_PROCESS : NULL,
			.focus = {&patterns[0], random_below(&seed, 2)},
			.hide = {&patterns[1], random_below(&seed, 3)},
			.ignore = {&patterns[2], random_below(&seed, 2)},
			.where = {&patterns[3], random_below(&seed, 2)},
			.root_at = random_below(&seed, 2) ? patterns[0] : NULL,
			.fold_recursion = random_below(&seed, 2),
		};
		AUTO(scene_free) struct scene *scene = NULL;
		SCOPED(prepared_deinit) struct prepared prepared = {0};
		SCOPED(call_tree_deinit) struct call_tree plain = {0};

		assert_ok(scene_new(&settings, &subject, &scene));
		assert_true(scene_job(scene)->profile->lent_frames == profile_frame_count(profile));
		assert_ok(view_prepare(&settings, &subject, &prepared));
		call_tree_init(&plain, prepared.job.profile, NULL,
			       (struct call_tree_options){.merges_tiers = true});
		assert_same_trees(&scene_flame(scene)->tree, &plain, false);
	}
}

static bool has_text(const struct function *function, const void *text)
{
	return span_contains(function->name, span_of(text));
}

static void check_search(struct ranking *ranking, const struct top_list *sorted, size_t start,
			 bool goes_back, const char *text)
{
	size_t count = sorted->rows.count, expected = SIZE_MAX, found = SIZE_MAX;

	for (size_t i = count; i--;) {
		size_t row = (goes_back ? start + count - i : start + i) % count;

		if (has_text(sorted->rows.items[row], text))
			expected = row;
	}
	assert_int_equal(ranking_search(ranking, start, goes_back, has_text, text, &found),
			 expected != SIZE_MAX);
	assert_int_equal(found, expected);
}

static void a_ranking_has_the_rows_of_top_in_whatever_order_they_are_read(void **state)
{
	for (uint64_t round = 1, seed = 1; round <= ROUNDS; round++) {
		AUTO(profile_free) struct profile *profile = random_profile(&seed, 5 * round);
		struct render_job job = {.profile = profile,
					 .drawing.top_rows.given = true,
					 .drawing.top_order =
						 round % 2 ? TOP_BY_SELF : TOP_BY_TOTAL};
		SCOPED(top_list_deinit) struct top_list sorted;
		SCOPED(ranking_deinit) struct ranking ranking;

		top_list_init(&sorted, &job);
		ranking_init(&ranking, &sorted.table, &job);
		assert_int_equal(ranking.rows.count, sorted.rows.count);
		for (size_t turn = 0; turn < 10; turn++) {
			size_t row = random_below(&seed, sorted.rows.count), found = SIZE_MAX;
			AUTO(free) char *text = xasprintf("f%u", (unsigned)random_below(&seed, 60));

			assert_true(ranking_find(&ranking, sorted.rows.items[row], &found));
			assert_int_equal(found, row);
			check_search(&ranking, &sorted, row, turn % 2, text);
			assert_ptr_equal(ranking_at(&ranking, row), sorted.rows.items[row]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_sorted_bytewise_and_then_by_rank),
		cmocka_unit_test(a_reversed_tree_is_the_tree_of_the_reversed_stacks),
		cmocka_unit_test(borrowed_frames_change_no_filter),
		cmocka_unit_test(a_ranking_has_the_rows_of_top_in_whatever_order_they_are_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
