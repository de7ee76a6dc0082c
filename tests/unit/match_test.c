/* Functions are known again after edits, in other checkouts and in other builds. */
#include "tests/unit/unit.h"

#include "import/import.h"
#include "profile/match/match.h"
#include "profile/match/place.h"

static struct profile *read_folded(const char *text)
{
	AUTO(stream_free) struct stream *in = stream_from_memory(span_of(text));
	struct profile *profile = NULL;

	assert_ok(import_stream(in, "input", &(struct import_options){"folded"}, &profile));
	return profile;
}

static struct span leaf_name(const struct profile *profile, size_t sample)
{
	frame_id leaf = profile->nodes.items[profile->samples.items[sample].stack].frame;

	return profile_string(profile, profile_frame(profile, leaf)->name);
}

/* `wanted` is what the leaves of `before` are called once matched, joined by `|`. */
static void assert_leaves(const char *before, const char *after, const char *wanted)
{
	AUTO(profile_free) struct profile *own = read_folded(before);
	AUTO(profile_free) struct profile *model = read_folded(after);
	AUTO(profile_free) struct profile *matched = profile_matched_to(own, model, LABEL_IS_NAME);
	const struct profile *result = matched ?: own;
	SCOPED(buffer_deinit) struct buffer leaves = {0};

	for (size_t i = 0; i < result->samples.count; i++)
		buffer_printf(&leaves, "%s%.*s", i ? "|" : "", SPAN_ARG(leaf_name(result, i)));
	assert_string_equal(buffer_text(&leaves), wanted);
}

static void assert_pairs(const char *const pairs[][2], size_t count, bool are_one)
{
	for (size_t i = 0; i < count; i++) {
		AUTO(free) char *before = xasprintf("main;%s 50\n", pairs[i][0]);
		AUTO(free) char *after = xasprintf("main;%s 90\n", pairs[i][1]);

		assert_leaves(before, after, pairs[i][are_one]);
	}
}

static void a_function_is_known_in_another_place(void **state)
{
	static const char *const pairs[][2] = {
		{"f /a/x.js:3:1", "f /a/x.js:40:9"},
		{"(anonymous) /a/x.js:3:9", "(anonymous) /a/x.js:4:9"},
		{"get size /my work/base/x.js:3:1", "get size /my work/pr/x.js:3:1"},
		{"f C:\\base\\x.js:3:1", "f C:\\pr\\x.js:4:1"},
		{"f /d/main.3f9a1c2e.js:1:803", "f /d/main.b77c01d4.js:1:977"},
		{"f /d/index-BxK3p_9a.js:1:803", "f /d/index-DiwrgTda.js:2:12"},
		{"f https://a.test/x.js?v=1:3:1", "f https://b.test/x.js?v=2:3:1"},
		{"f /s/node_modules/.pnpm/q@1.0/node_modules/q/i.js:3:1",
		 "f /s/node_modules/.pnpm/q@1.1/node_modules/q/i.js:5:1"},
		{"A.f (base/x.py)", "A.f (pr/x.py)"},
		{"A.f (/w (1)/x.py:7)", "A.f (/w (2)/x.py:9)"},
		{"A.f (x.py:7)", "A.f (/pr/x.py)"},
		{"A#f (/srv/releases/41/x.rb)", "A#f (/srv/releases/42/x.rb)"},
		{"block in f - /base/x.rb:3", "block in f - /pr/x.rb:4"},
		{"A::f (/base/x.php)", "A::f (/pr/x.php)"},
		{"{closure:/base/x.php:12} (/base/x.php)", "{closure:/pr/x.php:13} (/pr/x.php)"},
		{"A::{closure:{closure:A::f():3}:4} (x.php:5)",
		 "A::{closure:{closure:A::f():4}:5} (x.php:6)"},
		{"A::__ANON__[/base/x.pl:7]", "A::__ANON__[/pr/x.pl:8]"},
		{"py::A.f:/base/x.py", "py::A.f:/pr/x.py"},
		{"f /base/x.jl:3", "f /pr/x.jl:8"},
		{"f(int) (/base/x.cc:3)", "f(int) (/pr/x.cc:8)"},
		{"App.lambda$main$0", "App.lambda$main$3"},
		{"App$$Lambda$14/0x7f3c01.run", "App$$Lambda$15/0x7e0002.run"},
		{"A$$EnhancerBySpringCGLIB$$3f9a1c2e.f", "A$$EnhancerBySpringCGLIB$$b77c01d4.f"},
		{"jdk.proxy1.$Proxy12.f", "jdk.proxy1.$Proxy13.f"},
		{"f.constprop.0.isra.0", "f"},
		{"f", "f.llvm.12345678901234567890"},
		{"a::f::h0123456789abcdef", "a::f::hfedcba9876543210"},
	};

	assert_pairs(pairs, ARRAY_SIZE(pairs), true);
}

static void other_functions_stay_apart(void **state)
{
	static const char *const pairs[][2] = {
		{"f /a/x.js:3:1", "g /a/x.js:3:1"},
		{"f /a/x.js:3:1", "f /a/y.js:3:1"},
		{"f /a/user-settings.js:3:1", "f /a/user-profiles.js:3:1"},
		{"f /s/node_modules/p/i.js:3:1", "f /s/node_modules/q/i.js:3:1"},
		{"<module> (/v/site-packages/p/__init__.py)",
		 "<module> (/v/site-packages/q/__init__.py)"},
		{"{closure:/a/x.php:3} (/a/x.php)", "{closure:/a/y.php:3} (/a/y.php)"},
		{"A::__ANON__[x.pl:7]", "B::__ANON__[x.pl:7]"},
		{"py::f:/a/x.py", "py::f:/a/y.py"},
		{"py::detail::f", "py::detail::g"},
		{"main.run.func1", "main.run.func2"},
		{"a/util.F", "b/util.F"},
		{"f (int)", "f (long)"},
		{"A$ProxyFactory.f", "A$ProxyCache.f"},
		{"A$ProxyFactory.f", "A$ProxyFace.f"},
		{"sha1", "sha256"},
		{"[app+0x1a2b0]", "[app+0x1a2c0]"},
	};

	assert_pairs(pairs, ARRAY_SIZE(pairs), false);
}

#define ANON(line) "(anonymous) x.js:" #line ":5"

static void namesakes_follow_the_edit(void **state)
{
	/* One takes the other's old place. */
	assert_leaves("m;" ANON(10) " 50\nm;" ANON(11) " 50\n",
		      "m;" ANON(11) " 50\nm;" ANON(12) " 90\n", ANON(11) "|" ANON(12));

	/* A new one comes between them. */
	assert_leaves("a;" ANON(10) " 50\nb;" ANON(20) " 50\n",
		      "a;" ANON(10) " 50\nc;" ANON(20) " 50\nb;" ANON(30) " 50\n",
		      ANON(10) "|" ANON(30));

	/* The first is deleted, and the second takes its place. */
	assert_leaves("a;" ANON(10) " 50\nb;" ANON(20) " 50\nf x.js:30:1 50\n",
		      "b;" ANON(10) " 50\nf x.js:20:1 50\n",
		      ANON(10) " [other version]|" ANON(10) "|f x.js:20:1");

	/* They swap places. */
	assert_leaves("a;run x.js:10:3 50\nb;run x.js:20:3 50\n",
		      "b;run x.js:12:3 50\na;run x.js:27:3 50\n", "run x.js:27:3|run x.js:12:3");
}

static void what_was_not_sampled_is_no_edit(void **state)
{
	assert_leaves("m;f x.js:1:1 900\nm;" ANON(10) " 1\n",
		      "m;f x.js:1:1 900\nm;" ANON(20) " 2\n", "f x.js:1:1|" ANON(10));
	assert_leaves("f x.js:1:1 90\na;run x.js:10:3 50\ng x.js:50:1 90\n",
		      "f x.js:1:1 90\nb;run x.js:20:3 50\ng x.js:50:1 90\n",
		      "f x.js:1:1|run x.js:10:3|g x.js:50:1");
}

static void files_of_one_name_stay_apart(void **state)
{
	assert_leaves("f (/base/a/u.py) 5\nf (/base/b/u.py) 6\n",
		      "f (/pr/b/u.py) 5\nf (/pr/a/u.py) 6\n", "f (/pr/a/u.py)|f (/pr/b/u.py)");
	assert_leaves("f (/base/a/u.py) 5\ng (/base/b/v.py) 6\n",
		      "f (/pr/b/u.py) 5\nh (/pr/a/w.py) 6\ng (/pr/b/v.py) 6\n",
		      "f (/base/a/u.py)|g (/pr/b/v.py)");
	assert_leaves("f /chunk-AAAA1111.js:1:9 5\ng /chunk-BBBB2222.js:1:9 5\n",
		      "g /chunk-CCCC3333.js:1:9 5\nf /chunk-DDDD4444.js:1:9 5\n",
		      "f /chunk-DDDD4444.js:1:9|g /chunk-CCCC3333.js:1:9");
}

enum { FUNCTIONS = 120, ROUNDS = 40 };

/* Each function has a stack of its own, so sample and function correspond. Returns their numbers.
 */
static u32_vec write_version(uint64_t *seed, const uint32_t *lines, struct buffer *out)
{
	u32_vec written = {0};

	for (uint32_t i = 0; i < FUNCTIONS; i++) {
		bool is_rare = i % 3 == 0;

		if (!lines[i] || (is_rare && random_below(seed, 2)))
			continue;
		buffer_printf(out, "caller%u;", i % 7);
		buffer_printf(out, i % 8 == 1 ? "f%u" : i % 8 == 2 ? "run" : "(anonymous)", i);
		buffer_printf(out, " x.js:%u:%u %zu\n", lines[i], 1 + i % 4 * 4,
			      is_rare ? 1 : 10 + random_below(seed, 90));
		vec_push(&written, i);
	}
	return written;
}

static void random_edits_are_seen_through(void **state)
{
	uint64_t seed = 19;
	size_t right = 0, wrong = 0, common = 0;

	for (size_t round = 0; round < ROUNDS; round++) {
		uint32_t lines[2][FUNCTIONS], ends[2] = {0};
		SCOPED(buffer_deinit) struct buffer before = {0};
		SCOPED(buffer_deinit) struct buffer after = {0};

		for (size_t i = 0; i < FUNCTIONS; i++) {
			uint32_t size = 1 + (uint32_t)random_below(&seed, 9);
			size_t fate = random_below(&seed, 60); /* added, deleted, grown or kept */

			for (size_t side = 0; side < 2; side++) {
				lines[side][i] = fate == side ? 0 : ends[side] + 1;
				ends[side] += fate == side ? 0 : size + (fate == 2 && side ? 3 : 0);
			}
		}

		SCOPED(vec_deinit) u32_vec old = write_version(&seed, lines[0], &before);
		SCOPED(vec_deinit) u32_vec new = write_version(&seed, lines[1], &after);
		AUTO(profile_free) struct profile *own = read_folded(buffer_text(&before));
		AUTO(profile_free) struct profile *model = read_folded(buffer_text(&after));
		AUTO(profile_free)
		struct profile *matched = profile_matched_to(own, model, LABEL_IS_NAME);

		assert_int_equal((matched ?: own)->samples.count, old.count);
		for (size_t i = 0; i < old.count; i++) {
			for (size_t j = 0; j < new.count; j++) {
				bool is_same = old.items[i] == new.items[j];
				bool is_matched = span_equal(leaf_name(matched ?: own, i),
							     leaf_name(model, j));

				common += is_same;
				right += is_same && is_matched;
				wrong += !is_same && is_matched;
			}
		}
	}
	print_message("# of %zu functions, %zu matched, and %zu wrongly\n", common, right, wrong);
	assert_true(right * 100 >= common * 99 && wrong * 500 <= common);
}

static void any_label_is_taken_apart_within_its_bounds(void **state)
{
	static const char *const pieces[] = {
		" ",	     "(",	")",	     ":",      "1",   "/", ".",
		"$",	     "lambda$", "$Proxy",    ".isra.", "::h", "f", "99999999999",
		"{closure:", "}",	"__ANON__[", "]",      "py::"};
	uint64_t seed = 1;

	for (size_t round = 0; round < 20000; round++) {
		SCOPED(buffer_deinit) struct buffer text = {0};
		SCOPED(buffer_deinit) struct buffer scratch = {0};

		for (size_t count = random_below(&seed, 9); count; count--)
			buffer_add(&text, span_of(pieces[random_below(&seed, ARRAY_SIZE(pieces))]));

		struct span label = buffer_span(&text);
		struct place place = place_of_label(label, &scratch);
		assert_true(place.stem.size + place.path.size <= label.size);
		assert_true(!place.path.size || span_contains(label, place.path));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_is_known_in_another_place),
		cmocka_unit_test(other_functions_stay_apart),
		cmocka_unit_test(namesakes_follow_the_edit),
		cmocka_unit_test(what_was_not_sampled_is_no_edit),
		cmocka_unit_test(files_of_one_name_stay_apart),
		cmocka_unit_test(random_edits_are_seen_through),
		cmocka_unit_test(any_label_is_taken_apart_within_its_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
