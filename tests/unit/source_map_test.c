#include <errno.h>

#include "symbolize/source_maps/original.h"
#include "symbolize/source_maps/url.h"
#include "tests/unit/unit.h"

#define MAP(members) "{\"version\":3,\"sources\":[\"a.ts\"]," members "}"

enum { ROOM = 1 << 20, LINES = 4, COLUMNS = 40, SOURCES = 3 };

static void add_vlq(struct buffer *out, int64_t *previous, int64_t value)
{
	int64_t delta = value - *previous;
	uint64_t bits = delta < 0 ? (uint64_t)-delta << 1 | 1 : (uint64_t)delta << 1;

	*previous = value;
	do {
		buffer_add_char(out,
				"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
					[(bits & 31) | (bits > 31 ? 32 : 0)]);
	} while (bits >>= 5);
}

/* What starts at each place of a script. A `generated` of 0 is nothing. */
struct model {
	struct map_segment at[2 * LINES][2 * COLUMNS];
};

/* The segments of a line come in any order. */
static void add_random_section(struct buffer *json, uint64_t *seed, uint32_t index,
			       struct model *model)
{
	uint32_t top = index * (LINES - 1), left = index * COLUMNS;
	int64_t fields[4] = {0};

	model->at[top][left] = (struct map_segment){1, NO_SOURCE};
	buffer_printf(json, "%s{\"map\":{\"mappings\":\"", index ? "," : "");
	for (uint32_t line = 0; line < LINES; line++) {
		size_t count = random_below(seed, 10), first = random_below(seed, COLUMNS);

		fields[0] = 0;
		for (size_t i = 0; i < count; i++) {
			uint32_t column = (uint32_t)((first + i * 7) % COLUMNS);
			uint32_t source = (uint32_t)random_below(seed, SOURCES + 1);
			struct map_segment *segment =
				&model->at[top + line][column + (line ? 0 : left)];

			*segment = (struct map_segment){1, NO_SOURCE};
			buffer_add(json, i ? SPAN(",") : SPAN(""));
			add_vlq(json, &fields[0], column);
			if (source == SOURCES)
				continue;
			*segment = (struct map_segment){1, index * SOURCES + source,
							(uint32_t)random_below(seed, INT32_MAX),
							(uint32_t)random_below(seed, 100)};
			add_vlq(json, &fields[1], source);
			add_vlq(json, &fields[2], segment->line);
			add_vlq(json, &fields[3], segment->column);
		}
		buffer_add_char(json, ';');
	}
	buffer_printf(json,
		      "\",\"sources\":[\"a\",\"b\",\"c\"],\"version\":3},"
		      "\"offset\":{\"line\":%u,\"column\":%u}}",
		      top, left);
}

static void random_index_maps_give_the_segment_that_holds(void **state)
{
	for (uint64_t round = 0; round < 200; round++) {
		SCOPED(buffer_deinit) struct buffer json = {0};
		SCOPED(source_map_deinit) struct source_map map = {0};
		struct model model = {0};
		uint64_t seed = round;

		buffer_add(&json, SPAN("{\"version\":3,\"sections\":["));
		add_random_section(&json, &seed, 0, &model);
		add_random_section(&json, &seed, 1, &model);
		buffer_add(&json, SPAN("]}"));
		assert_ok(source_map_parse(&map, buffer_span(&json), ROOM));
		for (uint32_t line = 0; line < 2 * LINES; line++) {
			struct map_segment wanted = {.source = NO_SOURCE};

			for (uint32_t column = 0; column < 2 * COLUMNS; column++) {
				const struct map_segment *found =
					source_map_find(&map, text_position(line, column));

				if (model.at[line][column].generated)
					wanted = model.at[line][column];
				assert_int_equal(found ? found->source : NO_SOURCE, wanted.source);
				assert_int_equal(found ? found->line : 0, wanted.line);
				assert_int_equal(found ? found->column : 0, wanted.column);
			}
		}

		SCOPED(source_map_deinit) struct source_map cut = {0};
		json.size = 1 + random_below(&seed, json.size - 1);
		assert_fails(source_map_parse(&cut, buffer_span(&json), ROOM), "cut short");
	}
}

static void positions_count_utf16_units_and_every_line_end(void **state)
{
	static const struct {
		const char *bytes;
		uint32_t units; /* 0 for a line end */
	} pieces[] = {{"a", 1},	   {"\u00e9", 1}, {"\u20ac", 1}, {"\U0001f600", 2},
		      {"\xff", 1}, {"\r\n", 0},	  {"\u2028", 0}, {"\n", 0}};

	for (uint64_t round = 0; round < 20; round++) {
		SCOPED(buffer_deinit) struct buffer bytes = {0};
		SCOPED(vec_deinit) VEC(struct text_mark) starts = {0};
		SCOPED(source_text_deinit) struct source_text text;
		uint64_t seed = round, position = 0;
		size_t offset = 0;

		while (bytes.size < 3000) {
			size_t piece = random_below(&seed, round % 2 ? ARRAY_SIZE(pieces) : 5);

			vec_push(&starts, (struct text_mark){position, bytes.size});
			buffer_add(&bytes, span_of(pieces[piece].bytes));
			position = pieces[piece].units
					   ? position + pieces[piece].units
					   : text_position(position_line(position) + 1, 0);
		}
		source_text_init(&text, buffer_span(&bytes));
		vec_foreach (start, &starts) {
			assert_true(source_text_offset(&text, start->position, &offset));
			assert_int_equal(offset, start->offset);
			assert_int_equal(source_text_position(&text, offset), start->position);
		}
		assert_false(source_text_offset(&text, position, &offset));
	}
}

static void damaged_maps_say_what_is_wrong(void **state)
{
	static const char *const cases[][2] = {
		{"<html>", "not a JSON object"},
		{"{\"version\":2,\"mappings\":\"\"}", "version 3"},
		{MAP("\"mappings\":7"), "version 3"},
		{MAP("\"mappings\":\"AAAA\"") "x", "more follows"},
		{MAP("\"mappings\":\";AA\""), "line 2 have a segment that has not"},
		{MAP("\"mappings\":\"AAAAAA\""), "1, 4 or 5 fields"},
		{MAP("\"mappings\":\"ACAA\""), "a source that is not listed"},
		{MAP("\"mappings\":\"AAAAA\""), "a name that is not listed"},
		{MAP("\"mappings\":\"D\""), "out of range"},
		{MAP("\"mappings\":\"ggggggggggggggggC\""), "out of range"},
		{MAP("\"mappings\":\"AAAg\""), "damaged"},
		{"{\"version\":3,\"sections\":[{\"url\":\"other.map\"}]}",
		 "lacks its offset or its map"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct source_map map = {0};

		assert_fails(source_map_parse(&map, span_of(cases[i][0]), ROOM), cases[i][1]);
	}
}

static void a_map_keeps_to_its_room_and_gives_up_content_first(void **state)
{
	SCOPED(source_map_deinit) struct source_map map = {0};
	AUTO(free)
	char *json = xasprintf(MAP("\"sourcesContent\":[\"%1000s\"],\"mappings\":\"AAAA\""), "");

	assert_ok(source_map_parse(&map, span_of(json), ROOM));
	assert_int_equal(map.sources.items[0].content.bytes.size, 1000);

	size_t whole = source_map_cost(&map);
	source_map_deinit(&map);
	assert_ok(source_map_parse(&map, span_of(json), whole - 1));
	assert_int_equal(map.sources.items[0].content.bytes.size, 0);

	size_t bare = source_map_cost(&map);
	source_map_deinit(&map);

	AUTO(error_free) struct error *err = source_map_parse(&map, span_of(json), bare - 1);
	assert_int_equal(err ? err->code : 0, EFBIG);
}

static void sources_are_resolved_against_the_root_and_the_map(void **state)
{
	static const char *const cases[][3] = {
		{"", "../src/a%20b.ts", "/app/src/a b.ts"},
		{"lib", "./a.ts", "/app/dist/lib/a.ts"},
		{"/src/", "../../../a.ts", "/a.ts"},
		{"", "file:///src/a.ts", "/src/a.ts"},
		{"", "webpack://shop/./src/a.ts", "webpack://shop/src/a.ts"},
		{"webpack:///", "./src/a.ts", "webpack:///src/a.ts"},
		{"", "node:fs", "node:fs"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED(source_map_deinit) struct source_map map = {0};
		SCOPED(buffer_deinit) struct buffer path = {0};
		AUTO(free)
		char *json = xasprintf(
			")]}'\n{\"version\":3,\"mappings\":\"\",\"sourceRoot\":\"%s\",\"sources\":[\"%s\"]}",
			cases[i][0], cases[i][1]);

		assert_ok(source_map_parse(&map, span_of(json), ROOM));
		source_map_locate(&map, 0, SPAN("/app/dist/a.js.map"), &path);
		assert_span(buffer_span(&path), cases[i][2]);
	}
}

static void only_a_closing_comment_names_the_map(void **state)
{
	static const char *const cases[][2] = {
		{"f()\n//# sourceMappingURL=a.map\r\n\n//# debugId=1\n", "a.map"},
		{"f()//@ sourceMappingURL=a.map", "a.map"},
		{"/*# sourceMappingURL=a.map */", "a.map"},
		{"//# sourceMappingURL=a.map\n//# sourceMappingURL=b.map", "b.map"},
		{"//# sourceMappingURL=a.map\nf()", ""},
		{"s = '//# sourceMappingURL=a.map'", ""},
		{"s = `\n//# sourceMappingURL=a.map\n`", ""},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_span(url_of_source_map(span_of(cases[i][0])), cases[i][1]);
}

/* Takes the marks out of a line: '@' where a segment starts, and '^' at V8's place. */
static uint32_t take_marks(const char *marked, struct buffer *text, u32_vec *columns)
{
	uint32_t place = 0;

	for (; *marked; marked++) {
		if (*marked == '@')
			vec_push(columns, (uint32_t)text->size);
		else if (*marked == '^')
			place = (uint32_t)text->size;
		else
			buffer_add_char(text, *marked);
	}
	return place;
}

struct naming_case {
	const char *v8_name, *code, *source;
	const char *listed; /* the name of the last segment; or NULL */
	const char *wanted;
};

static void check_name(struct naming_case example)
{
	SCOPED(buffer_deinit) struct buffer code = {0}, source = {0}, json = {0}, name = {0};
	SCOPED(vec_deinit) u32_vec from = {0}, to = {0};
	uint32_t place = take_marks(example.code, &code, &from);
	struct mapped_script script = {0};
	struct original_function original;
	int64_t column = 0, source_column = 0;

	take_marks(example.source, &source, &to);
	buffer_printf(
		&json,
		"{\"version\":3,\"sources\":[\"a\"],\"sourcesContent\":[\"%s\"],\"names\":[\"%s\"],\"mappings\":\"",
		buffer_text(&source), example.listed ?: "");
	for (size_t i = 0; i < from.count && i < to.count; i++) {
		buffer_add(&json, i ? SPAN(",") : SPAN(""));
		add_vlq(&json, &column, from.items[i]);
		buffer_add(&json, SPAN("AA"));
		add_vlq(&json, &source_column, to.items[i]);
	}
	buffer_add(&json, example.listed ? SPAN("A\"}") : SPAN("\"}"));
	assert_ok(source_map_parse(&script.map, buffer_span(&json), ROOM));
	source_text_init(&script.text, buffer_span(&code));

	struct script_function function = {span_of(example.v8_name), 1, place + 1};
	if (original_function_find(&script, function, &original, &name) == ORIGINAL_MISMATCH)
		buffer_add(&name, SPAN("mismatch"));
	assert_span(buffer_span(&name), example.wanted);
	source_text_deinit(&script.text);
	source_map_deinit(&script.map);
}

static void a_name_is_the_original_or_else_stays(void **state)
{
	static const struct naming_case cases[] = {
		{"t", "function @t^(){}", "function @parse(){}", NULL, "parse"},
		{"t", "function @t^(){}", "@", "parse", "parse"},
		{"t", "function @t^(){}", "@", NULL, "t"},
		{"get a", "{get @a^(){}}", "get @size(){}", NULL, "get size"},
		{"#t", "{@#t^(){}}", "@#hide(){}", "hide", "#hide"},
		{"n.a", "@n.prototype.@a=function^(){}", "@Cart=0;@add=", NULL, "Cart.add"},
		{"n", "@n=class{a(){}@constructor^(){}}", "class @Cart {@", NULL, "Cart"},
		{"n", "@^class @n extends e{}", "@class @Cart extends B{}", NULL, "Cart"},
		{"(anonymous)", "!@function^(){}()", "@export function once(){}", NULL, "once"},
		{"(anonymous)", "!function@^(){}()", "@", "once", "once"},

		/* Names that are near, but of something else. */
		{"(anonymous)", "a.@map(@^e=>e)", "a.@map(@item=>item)", "item", "(anonymous)"},
		{"(anonymous)", "c?@t:@^e=>e", "c?@other:@item=>item", NULL, "(anonymous)"},
		{"(anonymous)", "f(function@^(e){})", "f(@item => 1)", "item", "(anonymous)"},
		{"t", "@t=@^e=>e", "@ready, @item=>item", "item", "t"},
		{"t", "function @t^(){}", "@for (;;){}", NULL, "t"},
		{"t", "@a();function t^(){}@b", "@call();@b", NULL, "t"},
		{"n", "class @e{@constructor^(){}}", "class @Other{@", NULL, "n"},

		{"t", "function @u^(){}", "function @other(){}", NULL, "mismatch"},
		{"t", "@a+^b", "@a+b", NULL, "mismatch"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check_name(cases[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_index_maps_give_the_segment_that_holds),
		cmocka_unit_test(positions_count_utf16_units_and_every_line_end),
		cmocka_unit_test(damaged_maps_say_what_is_wrong),
		cmocka_unit_test(a_map_keeps_to_its_room_and_gives_up_content_first),
		cmocka_unit_test(sources_are_resolved_against_the_root_and_the_map),
		cmocka_unit_test(only_a_closing_comment_names_the_map),
		cmocka_unit_test(a_name_is_the_original_or_else_stays),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
