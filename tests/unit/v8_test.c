#include "base/utf8.h"
#include "bpf/shared/runtimes/v8.h"
#include "symbolize/runtimes/v8/frames.h"
#include "symbolize/runtimes/v8/positions.h"
#include "symbolize/runtimes/v8/strings.h"
#include "tests/unit/unit.h"
#include "tests/unit/v8_facts.h"

enum {
	ROUNDS = 300,
	HEAP_WORDS = 1 << 15,
	ONE_BYTE = 8,
	CONS = 1,
	EXTERNAL = 2,
	SLICED = 3,
	THIN = 5
};

#define INTEGER(value) ((uint64_t)(value) << 32)
#define OBJECT(type, ...)                                                                          \
	add_object(type, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
#define HEAP(name)                                                                                 \
	AUTO(target_memory_free)                                                                   \
	struct target_memory *name##_memory =                                                      \
		target_memory_of_image(TEST_HEAP, SPAN_OF_OBJECT(words));                          \
	struct v8_heap name = {&test_facts, name##_memory}

static uint64_t words[HEAP_WORDS];
static size_t used;

static uint64_t add_bytes(const void *bytes, size_t size)
{
	uint64_t address = TEST_HEAP + 8 * used;

	assert_true(used + size / 8 < HEAP_WORDS);
	memcpy(words + used, bytes, size);
	used += (size + 7) / 8;
	return address;
}

/* With a map of its own. */
static uint64_t add_object(uint64_t type, const uint64_t *fields, size_t size)
{
	uint64_t map = add_bytes((uint64_t[]){0, type << 32}, 16) + 1;
	uint64_t object = add_bytes(&map, 8) + 1;

	add_bytes(fields, size);
	return object;
}

static uint64_t *field_of(uint64_t object, size_t offset)
{
	return &words[(object - TEST_HEAP + offset) / 8];
}

static uint64_t add_text(const char *text)
{
	uint64_t string = OBJECT(ONE_BYTE, INTEGER(strlen(text)));

	add_bytes(text, strlen(text));
	return string;
}

/* The string of `units` from `start` to `end`, in a random shape. */
// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
static uint64_t add_string(uint64_t *seed, const uint16_t *units, size_t start, size_t end,
			   int depth)
{
	uint64_t length = INTEGER(end - start);
	size_t split = start + random_below(seed, end - start + 1);
	size_t from = random_below(seed, start + 1);

	switch (random_below(seed, depth ? 8 : 2)) {
	case 0: {
		uint64_t string = OBJECT(0, length);

		add_bytes(units + start, 2 * (end - start));
		return string;
	}
	case 1:
		return OBJECT(EXTERNAL, length, 0, add_bytes(units + start, 2 * (end - start)));
	case 2:
		return OBJECT(THIN, length, add_string(seed, units, start, end, depth - 1));
	case 3:
		return OBJECT(SLICED, length, add_string(seed, units, from, end, depth - 1),
			      INTEGER(start - from));
	default: {
		uint64_t first = add_string(seed, units, start, split, depth - 1);

		return OBJECT(CONS, length, first, add_string(seed, units, split, end, depth - 1));
	}
	}
}

static void a_string_of_any_shape_has_its_text_and_lines(void **state)
{
	static const uint16_t alphabet[] = {'a', 0xe9, 0x7aaf, '\n', '\r', 0x2028};

	for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
		SCOPED(buffer_deinit) struct buffer wanted = {0}, got = {0};
		SCOPED(vec_deinit) u32_vec wanted_lines = {0}, lines = {0};
		uint16_t units[101] = {0};
		uint32_t count = (uint32_t)random_below(&seed, ARRAY_SIZE(units));

		for (uint32_t i = 0; i < count; i++) {
			units[i] = alphabet[random_below(&seed, ARRAY_SIZE(alphabet))];
			utf8_add_char(&wanted, units[i]);
		}
		for (uint32_t i = 0; i < count; i++)
			if (units[i] == '\n' || units[i] == 0x2028 ||
			    (units[i] == '\r' && units[i + 1] != '\n'))
				vec_push(&wanted_lines, i + 1);
		used = 0;

		uint64_t string = add_string(&seed, units, 0, count, 6);
		HEAP(heap);
		assert_true(v8_string_append(&heap, string, &got));
		assert_span(buffer_span(&got), buffer_text(&wanted));
		assert_true(v8_string_find_lines(&heap, string, &lines));
		assert_int_equal(lines.count, wanted_lines.count);
		for (size_t i = 0; i < lines.count; i++)
			assert_int_equal(lines.items[i], wanted_lines.items[i]);
	}
}

static void a_string_that_is_a_cycle_or_overruns_its_parts_is_refused(void **state)
{
	SCOPED(buffer_deinit) struct buffer out = {0};

	used = 0;

	uint64_t text = add_text("abc");
	uint64_t cycle = OBJECT(THIN, INTEGER(3), 0);
	uint64_t bad[] = {cycle, OBJECT(SLICED, INTEGER(3), text, INTEGER(1)),
			  OBJECT(CONS, INTEGER(7), text, text), OBJECT(test_facts.type.script, 0)};
	*field_of(cycle, 16) = cycle;
	HEAP(heap);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(v8_string_append(&heap, bad[i], &out));
}

static void add_varint(struct buffer *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_add_char(out, (char)(value | 0x80));
	buffer_add_char(out, (char)value);
}

static void each_offset_has_the_position_of_the_last_entry_before_it(void **state)
{
	for (uint64_t round = 0, seed = 2; round < ROUNDS; round++) {
		SCOPED(buffer_deinit) struct buffer table = {0};
		struct v8_facts facts = {.positions_have_flags = round % 2};
		unsigned flag_bits = facts.positions_have_flags ? 2 : 1;
		struct v8_position wanted = V8_UNKNOWN_POSITION, entries[200];
		int64_t last_offset = V8_FUNCTION_ENTRY, last_bits = 0;

		for (int64_t offset = 0; offset < (int64_t)ARRAY_SIZE(entries); offset++) {
			if (!random_below(&seed, 10)) {
				wanted.offset = (int32_t)random_below(&seed, 1 << 29);
				wanted.inlining = (int32_t)random_below(&seed, 300) - 1;

				int64_t bits = (int64_t)(wanted.inlining + 1) << 31 |
					       (wanted.offset + 1) << 1;
				int64_t change = bits - last_bits;
				add_varint(&table, (uint64_t)(offset - last_offset) << flag_bits |
							   random_below(&seed, 1U << flag_bits));
				add_varint(&table,
					   (uint64_t)(change < 0 ? -2 * change - 1 : 2 * change));
				last_offset = offset;
				last_bits = bits;
			}
			entries[offset] = wanted;
		}
		for (size_t offset = 0; offset < ARRAY_SIZE(entries); offset++) {
			struct v8_position got =
				v8_position_at(&facts, buffer_span(&table), (int64_t)offset);

			assert_memory_equal(&got, &entries[offset], sizeof(got));
		}
	}
}

static void baseline_code_leads_to_its_bytecode_past_wide_operands(void **state)
{
	const struct span bytecode = SPAN("\5x"
					  "\0\5xx"
					  "\1\5xxxx"
					  "\4");
	const struct span table = SPAN("\2\1\0\2\1");
	const int64_t wanted[] = {V8_FUNCTION_ENTRY, V8_FUNCTION_ENTRY, 0, 6, 6, 12};
	int64_t got;

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		assert_true(v8_baseline_bytecode_at(&test_facts, table, bytecode, i, &got));
		assert_int_equal(got, wanted[i]);
	}
	assert_false(
		v8_baseline_bytecode_at(&test_facts, table, bytecode, ARRAY_SIZE(wanted), &got));
}

/* The function of that number in a script of two lines. */
static uint64_t add_function(const char *name, uint64_t number)
{
	uint64_t source = add_text("\nfunction f() {}");
	uint64_t url = add_text("/a.js");
	uint64_t script = OBJECT(test_facts.type.script, source, url, 0, 0, 0, 0, 0, INTEGER(7), 0,
				 0, 0, 0, 0, 0);
	uint64_t scope =
		OBJECT(test_facts.type.scope_info, 0, 0, 0, INTEGER(11), 0, add_text(name), 0, 0);

	return OBJECT(test_facts.type.shared, OBJECT(test_facts.type.bytecode, 0), 0, scope, 0,
		      script, 0, INTEGER(number));
}

static struct runtime_frame frame_of(const struct v8_namer *namer, uint64_t shared, uint64_t thread)
{
	uint64_t identity = thread << V8_IDENTITY_BITS | v8_identity_at(&namer->functions, shared);

	return (struct runtime_frame){
		1,
		2,
		{TAGGED_WORD(V8_TAG_FUNCTION, shared), TAGGED_WORD(V8_TAG_IDENTITY, identity)}};
}

static void a_function_whose_place_was_taken_has_its_own_name_or_none(void **state)
{
	SCOPED(vec_deinit) named_frame_vec named = {0};
	SCOPED(v8_namer_deinit) struct v8_namer namer;

	used = 0;

	uint64_t before = add_function("first", 1);
	uint64_t moved = add_function("first", 1);
	uint64_t other = add_function("second", 2);
	HEAP(heap);
	v8_namer_init(&namer, heap, false);

	struct runtime_frame known = frame_of(&namer, before, 1);
	struct runtime_frame late = frame_of(&namer, moved, 1);
	struct runtime_frame of_worker = frame_of(&namer, moved, 2);
	memcpy(field_of(moved, 0), field_of(other, 0), 64);
	target_memory_forget(heap.memory);
	assert_false(v8_name_frame(&namer, &late, &named));
	assert_true(v8_name_frame(&namer, &known, &named));
	assert_true(v8_name_frame(&namer, &late, &named));
	assert_span(vec_last(&named).name, "first /a.js:2:11");
	assert_false(v8_name_frame(&namer, &of_worker, &named));
}

/* The collector points a large string's map word at the string itself while it promotes it. */
static void a_script_that_is_being_promoted_gets_its_lines_later(void **state)
{
	SCOPED(vec_deinit) named_frame_vec named = {0};
	SCOPED(v8_namer_deinit) struct v8_namer namer;

	used = 0;

	uint64_t shared = add_function("f", 1);
	uint64_t source = *field_of(*field_of(shared, test_facts.shared_script), V8_SCRIPT_SOURCE);
	uint64_t map = *field_of(source, 0);
	HEAP(heap);
	v8_namer_init(&namer, heap, false);
	*field_of(source, 0) = source - 1;

	struct runtime_frame frame = frame_of(&namer, shared, 1);
	assert_false(v8_name_frame(&namer, &frame, &named));
	*field_of(source, 0) = map;
	target_memory_forget(heap.memory);
	assert_true(v8_name_frame(&namer, &frame, &named));
	assert_span(vec_last(&named).name, "f /a.js:2:11");
}

/* From each instruction of a function, the step reaches the caller with its frame pointer. */
static void every_instruction_of_a_prologue_and_an_epilogue_keeps_the_caller(void **state)
{
	enum { STACK = 0x7000, SLOT = STACK + 64, CALLERS_BP = STACK + 104 };
	static const char code[128] =
		"\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\xff\xd1"
		"\x90\x55\x48\x89\xe5\x56\x57\x90\x48\x8b\xe5\x5d\x90\xc2\x08\x00\x90";
	static const struct {
		uint64_t offset, pushed;
		bool has_frame;
	} stops[] = {{0, 0},	   {1, 0},	  {2, 1},  {5, 1, true}, {6, 2, true}, {7, 4, true},
		     {8, 4, true}, {11, 1, true}, {12, 0}, {13, 0},	 {16, 4, true}};

	used = 0;

	uint64_t entry = add_bytes(code, sizeof(code)) + 16;
	uint64_t stack[16] = {[4] = entry, [5] = 9, [6] = 9, [7] = CALLERS_BP, [8] = entry};
	struct stack_piece piece = {STACK, SPAN_OF_OBJECT(stack)};
	HEAP(heap);
	for (size_t i = 0; i < ARRAY_SIZE(stops); i++) {
		struct unwind_memory memory = {&piece, 1, heap.memory};
		struct unwind_registers registers = {.pc = entry + stops[i].offset, .exact = 1};
		struct runtime_frame frame = {registers.pc};

		registers.general[REGISTER_SP] = SLOT - 8 * stops[i].pushed;
		registers.general[REGISTER_BP] = stops[i].has_frame ? SLOT - 8 : CALLERS_BP;
		assert_int_equal(v8_step(&(struct runtime_layout){0}, &(struct v8_state){0},
					 &registers, &memory, &frame),
				 WALK_GOING);
		assert_int_equal(registers.pc, entry);
		assert_int_equal(registers.general[REGISTER_SP], SLOT + 8);
		assert_int_equal(registers.general[REGISTER_BP], CALLERS_BP);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_string_of_any_shape_has_its_text_and_lines),
		cmocka_unit_test(a_string_that_is_a_cycle_or_overruns_its_parts_is_refused),
		cmocka_unit_test(each_offset_has_the_position_of_the_last_entry_before_it),
		cmocka_unit_test(baseline_code_leads_to_its_bytecode_past_wide_operands),
		cmocka_unit_test(a_function_whose_place_was_taken_has_its_own_name_or_none),
		cmocka_unit_test(a_script_that_is_being_promoted_gets_its_lines_later),
		cmocka_unit_test(every_instruction_of_a_prologue_and_an_epilogue_keeps_the_caller),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
