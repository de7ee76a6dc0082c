#include "symbolize/runtimes/v8/code.h"
#include "symbolize/runtimes/v8/deferred.h"
#include "symbolize/runtimes/v8/strings.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/v8_facts.h"

enum { OBJECTS = 16, OBJECT_WORDS = 16, TYPES = 256, MAP_WORDS = 2 };

static uint64_t object_at(size_t index)
{
	return TEST_HEAP + 8 * OBJECT_WORDS * (index % OBJECTS) + 1;
}

/*
 * Each byte makes a word, so that pointers and types are easy to hit. An object's first byte is its
 * type, and any other a pointer, a small integer, or the input's own bytes.
 */
static void fill_heap(const uint8_t *data, size_t size, uint64_t *words)
{
	const size_t maps = OBJECTS * OBJECT_WORDS;

	for (size_t type = 0; type < TYPES; type++)
		words[maps + MAP_WORDS * type + 1] = type << 32;
	for (size_t i = 0; i < maps && i < size; i++) {
		if (i % OBJECT_WORDS == 0)
			words[i] = TEST_HEAP + 8 * (maps + MAP_WORDS * data[i]) + 1;
		else if (data[i] < 128)
			words[i] = object_at(data[i]);
		else if (data[i] < 192 || size - i < 8)
			words[i] = (uint64_t)(data[i] - 128) << 32;
		else
			memcpy(&words[i], data + size - i - 8, 8);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint64_t words[OBJECTS * OBJECT_WORDS + TYPES * MAP_WORDS] = {0};
	SCOPED(vec_deinit) named_frame_vec named = {0};
	SCOPED(buffer_deinit) struct buffer text = {0};
	SCOPED(v8_hints_deinit) struct v8_hints hints = {0};
	struct span input = fuzz_span(data, size);
	int64_t offset;

	fill_heap(data, size, words);

	AUTO(target_memory_free)
	struct target_memory *memory = target_memory_of_image(TEST_HEAP, SPAN_OF_OBJECT(words));
	SCOPED(v8_namer_deinit) struct v8_namer namer;
	v8_namer_init(&namer, (struct v8_heap){&test_facts, memory}, false);

	uint64_t pc = object_at(1) + 63;
	uint64_t function = TAGGED_WORD(V8_TAG_FUNCTION, object_at(0));
	uint64_t identity =
		TAGGED_WORD(V8_TAG_IDENTITY, v8_identity_at(&namer.functions, object_at(0)));
	uint64_t code = TAGGED_WORD(V8_TAG_CODE, v8_code_identity_at(&namer.heap, pc));
	struct runtime_frame frames[] = {
		{pc, 3, {function, identity, code}},
		{pc, 3, {function, identity, TAGGED_WORD(V8_TAG_BYTECODE, 70)}},
		{pc, 2, {TAGGED_WORD(V8_TAG_REGEXP, object_at(2)), code}},
	};
	for (struct runtime_frame *frame = frames; frame < frames + ARRAY_SIZE(frames); frame++) {
		v8_name_frame(&namer, frame, &named);
		v8_defer_frame(&hints, (struct v8_slots){object_at(3), 0, object_at(4)}, frame);
		if (v8_resolve_frame(&namer, &hints, frame))
			v8_name_frame(&namer, frame, &named);
	}
	v8_string_append(&namer.heap, object_at(0), &text);
	v8_position_at(&test_facts, input, INT32_MAX);
	v8_baseline_bytecode_at(&test_facts, span_skip(input, size / 2), input, size, &offset);
	return 0;
}
