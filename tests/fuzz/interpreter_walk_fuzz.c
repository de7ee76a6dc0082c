/* The bytes as the memory of each interpreter, which is walked, described and named. */
#include <assert.h>

#include "bpf/shared/runtimes/perl.h"
#include "bpf/shared/runtimes/php.h"
#include "bpf/shared/runtimes/python.h"
#include "bpf/shared/runtimes/ruby.h"
#include "symbolize/runtimes/interpreter_walk.h"
#include "tests/fuzz/fuzz.h"

enum { BASE = 0x10000, WORDS = 256, MAX_DEPTH = 64 };

/* So that pointers and the values that the walks look for are easy to hit. */
static uint64_t word_of(uint8_t kind, uint8_t value)
{
	static const uint64_t known[] = {
		RUBY_ISEQ,
		RUBY_METHOD_ENTRY,
		RUBY_SPECIAL_VARIABLES,
		RUBY_MAGIC_C_METHOD | RUBY_FRAME_IS_C,
		RUBY_STRING | RUBY_STRING_IS_OUTSIDE,
		RUBY_ARRAY | RUBY_ARRAY_IS_INSIDE | 2 << 15,
		PHP_FRAME_IS_ENTRY,
		(uint64_t)PERL_HASH_HAS_NAMES << 32,
		(uint64_t)PERL_SUB_HOLDS_NAME << 32,
	};

	switch (kind % 8) {
	case 0:
		return value;
	case 1:
		return (uint64_t)value << 32;
	case 2:
		return known[value % ARRAY_SIZE(known)];
	case 3:
		return -(uint64_t)value;
	default:
		return BASE + 8U * value;
	}
}

static void fill_layout(struct interpreter_layout *layout, uint8_t choice)
{
	bool is_old = choice & 1;

	if (layout->kind == INTERPRETER_PYTHON) {
		layout->version = 9 + choice % 7;
		*(struct python_layout *)layout->fields =
			(struct python_layout){0,
					       {0,  0,	8,  0,	8,  16, 0,
						0,  8,	16, 24, 0,  8,	16,
						24, 32, 40, 16, 32, 24, is_old ? 0 : 32},
					       2,
					       24};
	} else if (layout->kind == INTERPRETER_RUBY) {
		layout->version = 31 + choice % 3;
		*(struct ruby_layout *)layout->fields = (struct ruby_layout){
			{TLS_LOCAL_EXEC + choice / 3 % 3},
			8,
			16,
			24,
			{56, 112, 4096, layout->version > 32 ? 16 : 0, 0, 1, 8}};
	} else if (layout->kind == INTERPRETER_PHP) {
		*(struct php_layout *)layout->fields = (struct php_layout){0, {0, 60, 64, 136}};
	} else {
		layout->version = is_old ? 32 : 36;
		*(struct perl_layout *)layout->fields =
			(struct perl_layout){choice & 8, choice & 4, {0, 8, 104, 16, 48, 56, 72}};
	}
}

static void take_code(void *scratch, const struct interpreted_code *code)
{
	assert(code->sizes[CODE_NAME] < MAX_CODE_NAME && code->sizes[CODE_OWNER] < MAX_CODE_NAME &&
	       code->sizes[CODE_FILE] < MAX_CODE_FILE && code->sizes[CODE_LINES] < MAX_CODE_LINES);

	struct named_frame frame = interpreter_name_frame(code, 7, scratch);
	assert(!frame.file.size || span_contains(frame.name, frame.file));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint64_t image[WORDS] = {0};
	SCOPED(buffer_deinit) struct buffer scratch = {0};

	if (!size)
		return 0;
	for (size_t i = 0; i < WORDS && 2 * i + 2 < size; i++)
		image[i] = word_of(data[2 * i + 1], data[2 * i + 2]);

	AUTO(target_memory_free)
	struct target_memory *memory = target_memory_of_image(BASE, SPAN_OF_OBJECT(image));
	for (int kind = INTERPRETER_NONE + 1; kind < INTERPRETER_COUNT; kind++) {
		struct interpreter_layout layout = {BASE, (__u16)kind, .has_musl = data[0] >> 7};
		SCOPED(vec_deinit) u64_vec words = {0};

		fill_layout(&layout, data[0]);

		AUTO(free) struct interpreter_walk *walk = interpreter_walk_new(&layout, memory, 1);
		walk->thread_pointer = BASE;
		walk->tid = 2;
		interpreter_walk_thread(walk, MAX_DEPTH, take_code, &scratch, &words);
		assert(words.count <= MAX_DEPTH + 1);

		/* A function is read again later, when its objects may be anything. */
		struct interpreted_code sent = {.objects = {image[1], image[2]}};
		take_code(&scratch, interpreter_walk_reread(walk, &sent));
	}
	return 0;
}
