/* Properties of the text importers. Their particular cases are in tests/cli/import_*.bats. */
#include <fcntl.h>
#include <glob.h>

#include "base/buffer.h"
#include "import/import.h"
#include "import/v8/code_map.h"
#include "render/folded.h"
#include "tests/unit/unit.h"

enum { MAX_FILE_SIZE = 1 << 20, PREFIXES_PER_FILE = 400, DAMAGES_PER_FILE = 100 };

/* NULL if it is refused. Thousands of warnings would bury the results, so they are muted. */
static struct profile *import_bytes(struct span bytes)
{
	const struct import_options options = {.weight = WEIGHT_SAMPLES};
	AUTO(free) char *exact = xmemdup(bytes.data, bytes.size); /* so that ASan sees overruns */
	AUTO(stream_free) struct stream *in = stream_from_memory((struct span){exact, bytes.size});
	AUTO(close) int loud = dup(STDERR_FILENO);
	AUTO(close) int quiet = open("/dev/null", O_WRONLY | O_CLOEXEC);
	struct profile *profile = NULL;

	dup2(quiet, STDERR_FILENO);
	AUTO(error_free) struct error *err = import_stream(in, "input", &options, &profile);
	dup2(loud, STDERR_FILENO);
	assert_true(err ? !profile && !strchr(err->text, '\n') : profile->total > 0);
	return profile;
}

static void for_each_sample_file(void (*check)(struct span content))
{
	glob_t found;

	assert_int_equal(glob("tests/data/{cases,text}/*", GLOB_BRACE, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		SCOPED(buffer_deinit) struct buffer content = {0};
		const char *path = found.gl_pathv[i];

		if (strstr(path, ".md") || strstr(path, ".jl") || strstr(path, "flat") ||
		    strstr(path, ".expected"))
			continue;
		assert_ok(buffer_read_file(&content, path, MAX_FILE_SIZE));
		check(buffer_span(&content));
	}
	globfree(&found);
}

static void check_prefixes(struct span content)
{
	AUTO(profile_free) struct profile *whole = import_bytes(content);
	uint64_t seed = content.size;

	assert_non_null(whole);
	for (size_t i = 0; i < content.size && i < PREFIXES_PER_FILE; i++) {
		size_t size =
			content.size <= PREFIXES_PER_FILE ? i : random_below(&seed, content.size);
		AUTO(profile_free)
		struct profile *part = import_bytes(span_slice(content, 0, size));

		/* Cut after a number, as in "worker 12", a line may pass for a folded one. */
		if (part && (vec_last(&part->nodes).depth != 1 || part->group_by))
			assert_true(part->total <= whole->total);
	}
}

static void any_prefix_gives_part_of_the_whole_or_one_error(void **state)
{
	for_each_sample_file(check_prefixes);
}

static void check_damage(struct span content)
{
	AUTO(free) char *damaged = xmemdup(content.data, content.size);
	uint64_t seed = content.size;

	for (int i = 0; i < DAMAGES_PER_FILE; i++) {
		damaged[random_below(&seed, content.size)] =
			content.data[random_below(&seed, content.size)];
		profile_free(import_bytes((struct span){damaged, content.size}));
	}
}

static void any_damage_gives_a_profile_or_one_error(void **state)
{
	for_each_sample_file(check_damage);
}

static char *as_folded(const struct profile *profile)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	assert_ok(folded_write(&(struct render_job){.profile = profile, .annotate = true}, out));
	fclose(out);
	return text;
}

static frame_id random_frame(struct profile *profile, uint64_t *seed)
{
	static const char *const pieces[] = {
		"a", "b", "#",	"x y", ";", "é",     "\xff", "@",  "[", "]",
		"(", ")", "\"", "`",   "7", "tick,", "::",   "<>", "{", ".cold",
	};
	SCOPED(buffer_deinit) struct buffer name = {0};

	for (size_t i = 2 + random_below(seed, 3); i; i--)
		buffer_add(&name, span_of(pieces[random_below(seed, ARRAY_SIZE(pieces))]));
	return profile_named_frame(profile, buffer_span(&name),
				   (enum frame_kind)random_below(seed, FRAME_INLINED + 1));
}

static void folded_output_reads_back_the_same(void **state)
{
	for (uint64_t round = 0; round < 500; round++) {
		AUTO(profile_free) struct profile *profile = profile_new();
		uint64_t seed = round;

		for (size_t i = 1 + random_below(&seed, 30); i; i--) {
			stack_id caller = (stack_id)random_below(&seed, profile->nodes.count);
			size_t shift = 6 + random_below(&seed, 58);
			uint64_t value = 1 + (random_next(&seed) >> shift);

			/* One bare "key: 1" would be no sign of a profile. */
			caller = caller
					 ?: profile_push(profile, EMPTY_STACK,
							 random_frame(profile, &seed));
			profile_add(profile,
				    profile_push(profile, caller, random_frame(profile, &seed)),
				    NO_LABELS, value);
		}

		AUTO(free) char *written = as_folded(profile);
		AUTO(profile_free) struct profile *read = import_bytes(span_of(written));
		AUTO(free) char *again = read ? as_folded(read) : xstrdup("refused");
		assert_string_equal(again, written);
	}
}

static void suffixes_and_special_names_become_kinds(void **state)
{
	const enum frame_kind kinds[] = {
		FRAME_TRUNCATED, FRAME_NATIVE, FRAME_JIT, FRAME_INLINED, FRAME_GC, FRAME_KERNEL,
	};
	AUTO(profile_free)
	struct profile *profile =
		import_bytes(SPAN("[truncated];a;b_[j];c_[i];(garbage collector);d_[k] 1\n"));

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		assert_int_equal(profile_frame(profile, profile->nodes.items[i + 1].frame)->kind,
				 kinds[i]);
}

enum { MODEL_SIZE = 256, MODEL_MAX_CODE = 16 };

/* The model holds each address's frame, or 0. No two pieces of code have the same. */
static size_t model_remove(frame_id *model, frame_id frame)
{
	size_t size = 0;

	for (size_t i = 0; frame && i < MODEL_SIZE + MODEL_MAX_CODE; i++) {
		if (model[i] == frame) {
			model[i] = 0;
			size++;
		}
	}
	return size;
}

static void model_add(frame_id *model, size_t start, size_t size, frame_id frame)
{
	for (size_t i = start; i < start + size; i++) {
		model_remove(model, model[i]);
		model[i] = frame;
	}
}

static void the_code_map_agrees_with_a_plain_array(void **state)
{
	struct v8_code_map *map = v8_code_map_new();
	frame_id model[MODEL_SIZE + MODEL_MAX_CODE] = {0};
	uint64_t seed = 1;

	for (frame_id frame = 1; frame < 5000; frame++) {
		size_t from = 1 + random_below(&seed, MODEL_SIZE - 1);
		size_t to = random_below(&seed, MODEL_SIZE);
		size_t size = random_below(&seed, MODEL_MAX_CODE);
		frame_id starting = model[from - 1] != model[from] ? model[from] : 0;

		if (frame % 4 == 0) {
			v8_code_map_add(map, (struct v8_code){to, to + size, frame});
			model_add(model, to, size, frame);
		} else if (frame % 4 == 1) {
			v8_code_map_delete(map, from);
			model_remove(model, starting);
		} else {
			v8_code_map_move(map, from, to);
			model_add(model, to, model_remove(model, starting), starting);
		}
		for (size_t address = 0; address < MODEL_SIZE; address++) {
			const struct v8_code *code = v8_code_map_find(map, address);

			assert_int_equal(code ? code->frame : 0, model[address]);
		}
	}
	v8_code_map_free(map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_prefix_gives_part_of_the_whole_or_one_error),
		cmocka_unit_test(any_damage_gives_a_profile_or_one_error),
		cmocka_unit_test(folded_output_reads_back_the_same),
		cmocka_unit_test(suffixes_and_special_names_become_kinds),
		cmocka_unit_test(the_code_map_agrees_with_a_plain_array),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
