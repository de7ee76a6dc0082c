/* Properties of the JFR reader. Its particular cases are in tests/cli/import_jfr.bats. */
#include <fcntl.h>

#include "import/import.h"
#include "import/java/jfr_types.h"
#include "import/java/names.h"
#include "tests/unit/unit.h"

static void load(const char *path, struct buffer *ret)
{
	AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO(stream_free) struct stream *in = stream_from_fd(fd, (struct stream_options){0});

	buffer_add(ret, stream_peek(in, SIZE_MAX));
	assert_true(ret->size > 1000);
}

/* NULL if it is refused. Thousands of warnings would bury the results, so they are muted. */
static struct profile *import_bytes(struct span bytes)
{
	const struct import_options options = {.format = "jfr", .keeps_times = true};
	AUTO(free) char *exact = xmemdup(bytes.data, bytes.size); /* so that ASan sees overruns */
	AUTO(stream_free) struct stream *in = stream_from_memory((struct span){exact, bytes.size});
	AUTO(close) int loud = dup(STDERR_FILENO);
	AUTO(close) int quiet = open("/dev/null", O_WRONLY | O_CLOEXEC);
	struct profile *profile = NULL;

	dup2(quiet, STDERR_FILENO);
	AUTO(error_free) struct error *err = import_stream(in, "input", &options, &profile);
	dup2(loud, STDERR_FILENO);
	if (err && !strstr(err->text, "no samples"))
		assert_non_null(strstr(err->text, "input: offset "));
	return profile;
}

static bool has_frame(const struct profile *profile, struct span name)
{
	vec_foreach (sample, &profile->samples)
		for (stack_id id = sample->stack; id; id = profile->nodes.items[id].caller)
			if (span_equal(name,
				       profile_string(profile,
						      profile_frame(profile,
								    profile->nodes.items[id].frame)
							      ->name)))
				return true;
	return false;
}

static const char *const paths[] = {"tests/data/jfr/kiln.jfr", "tests/data/jfr/jdk11.jfr.gz"};

static void a_longer_prefix_gives_no_fewer_samples_and_no_unknown_frames(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		SCOPED(buffer_deinit) struct buffer file = {0};
		uint64_t seed = i, total = 0;

		load(paths[i], &file);
		buffer_reserve(&file, file.size);
		buffer_add(&file, buffer_span(&file));
		for (size_t size = 1; size < file.size;
		     size += 1 + random_below(&seed, file.size / 200)) {
			AUTO(profile_free)
			struct profile *part = import_bytes((struct span){file.data, size});

			assert_true((part ? part->total : 0) >= total);
			total = part ? part->total : 0;
			assert_false(part && has_frame(part, SPAN(UNKNOWN_NAME)));
		}
		assert_true(total > 0);
	}
}

static void any_damage_gives_a_profile_or_an_error_with_its_place(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		SCOPED(buffer_deinit) struct buffer file = {0};
		uint64_t seed = i;
		size_t refusals = 0;

		load(paths[i], &file);
		for (size_t left = (20 << 20) / file.size; left; left--) {
			char *byte = &file.data[random_below(&seed, file.size)];
			char original = *byte;

			*byte = (char)random_next(&seed);
			AUTO(profile_free)
			struct profile *profile = import_bytes(buffer_span(&file));
			refusals += !profile;
			*byte = original;
		}
		assert_true(refusals > 0);
	}
}

static void integers_of_every_length_read_back(void **state)
{
	for (uint64_t round = 0, seed = 1; round < 1000; round++) {
		SCOPED(buffer_deinit) struct buffer bytes = {0};
		uint64_t value = random_next(&seed) >> round % 64, rest = value;

		for (; rest > 0x7f && bytes.size < 8; rest >>= 7)
			buffer_add_char(&bytes, (char)(rest | 0x80));
		buffer_add_char(&bytes, (char)rest);

		struct cursor in = cursor_over(buffer_span(&bytes));
		assert_int_equal(jfr_integer(&in), value);
		assert_int_equal(cursor_left(&in), 0);
	}
}

static void hidden_classes_have_one_name_from_every_jdk(void **state)
{
	static const char *const spellings[] = {
		"a/App$$Lambda$14/1418481495",
		"a.App$$Lambda$14/0x0000000800066840",
		"a/App$$Lambda$14+0x00007f26f8000a08/622488023",
		"a/App$$Lambda+0x00007f26f8000a08.622488023",
		"a/App$$Lambda.0x000000006b040418",
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		SCOPED(buffer_deinit) struct buffer name = {0};

		java_add_method(&name, span_of(spellings[i]), SPAN("run"));
		assert_span(buffer_span(&name), "a.App$$Lambda.run");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_longer_prefix_gives_no_fewer_samples_and_no_unknown_frames),
		cmocka_unit_test(any_damage_gives_a_profile_or_an_error_with_its_place),
		cmocka_unit_test(integers_of_every_length_read_back),
		cmocka_unit_test(hidden_classes_have_one_name_from_every_jdk),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
