#include "base/json.h"

#include "base/json_writer.h"
#include "tests/unit/unit.h"

#define DOCUMENT                                                                                   \
	"{\"a\\n\": [1, -2.5e3, true, null, {}, []],\n \"\\u00e9\\ud83d\\udd25\": {\"x\": \"\\\\\"}}"

struct parser {
	struct stream *in;
	struct json json;
};

static struct parser parser_for(struct span text)
{
	struct parser parser = {stream_from_memory(text)};

	json_init(&parser.json, parser.in);
	return parser;
}

static void parser_deinit(struct parser *parser)
{
	json_deinit(&parser->json);
	stream_free(parser->in);
}

static struct error *skip_all(struct span text)
{
	SCOPED(parser_deinit) struct parser parser = parser_for(text);

	json_skip(&parser.json);
	return parser.json.is_cut_short ? error_new("cut short") : json_check(&parser.json);
}

static void values_are_taken_or_skipped_in_order(void **state)
{
	SCOPED(parser_deinit) struct parser parser = parser_for(SPAN(DOCUMENT));
	struct json *json = &parser.json;
	struct span key = SPAN("");
	int64_t number = 0;

	assert_true(json_enter_object(json) && json_next_key(json, &key));
	assert_true(span_equal(key, SPAN("a\n")));
	assert_true(json_enter_array(json) && json_next_item(json));
	assert_true(span_equal(json_text(json), SPAN("1")));
	assert_true(json_next_item(json) && json_integer(json, &number));
	assert_int_equal(number, -2500);
	while (json_next_item(json))
		assert_false(json_integer(json, &number));
	assert_true(json_next_key(json, &key));
	assert_true(span_equal(key, SPAN("é🔥")));
	assert_false(json_enter_array(json));
	assert_false(json_next_key(json, &key));
	assert_true(json_is_at_end(json));
	assert_ok(json_check(json));
}

static void whole_numbers_are_exact_past_the_range_of_doubles(void **state)
{
	SCOPED(parser_deinit) struct parser parser = parser_for(SPAN("9007199254740993"));
	int64_t number = 0;

	assert_true(json_integer(&parser.json, &number));
	assert_int_equal(number, 9007199254740993);
}

static void every_prefix_is_cut_short_and_no_error(void **state)
{
	for (size_t size = 0; size < SPAN(DOCUMENT).size; size++)
		assert_fails(skip_all((struct span){DOCUMENT, size}), "cut short");
	assert_ok(skip_all(SPAN(DOCUMENT)));
}

static void damage_is_reported_with_its_place(void **state)
{
	assert_fails(skip_all(SPAN("[1,\n 2 3]")), "line 2, offset 7: damaged JSON: expected ','");
	assert_fails(skip_all(SPAN("{\"a\" 1}")), "offset 5: damaged JSON: expected ':'");
	assert_fails(skip_all(SPAN("{a: 1}")), "expected a string");
	assert_fails(skip_all(SPAN("[1}")), "expected ',' or ']'");
	assert_fails(skip_all(SPAN("[nul]")), "expected a value");
	assert_fails(skip_all(SPAN("[1.2.3]")), "expected a value");
	assert_fails(skip_all(SPAN("[\"\\q\"]")), "unknown escape");
}

static void nesting_is_refused_just_past_the_limit(void **state)
{
	const size_t depth = JSON_MAX_NESTING + 1;
	AUTO(free) char *text = xmalloc(2 * depth);

	memset(text, '[', depth);
	memset(text + depth, ']', depth);
	assert_ok(skip_all((struct span){text + 1, 2 * depth - 2}));
	assert_fails(skip_all((struct span){text, 2 * depth}), "nested deeper than the limit");
}

static void write_document(struct json_writer *json)
{
	json_open(json, NULL, '{');
	json_put_text(json, "a", "[\"\n\xff");
	json_open(json, "b", '[');
	json_put_real(json, NULL, 1.23456);
	json_open(json, NULL, '{');
	json_put_text(json, "c", NULL);
	json_open(json, "d", '"');
	buffer_add_char(json->out, '{');
	json_close(json, '"');
	json_put_bool(json, "e", true);
	json_close(json, '}');
	json_close(json, ']');
	json_close(json, '}');
}

static void the_writer_places_commas_and_indents_on_request(void **state)
{
	SCOPED(buffer_deinit) struct buffer out = {0};

	write_document(&(struct json_writer){&out});
	assert_string_equal(buffer_text(&out),
			    "{\"a\":\"[\\\"\\u000a\uFFFD\","
			    "\"b\":[1.235,{\"c\":null,\"d\":\"{\",\"e\":true}]}");
	out.size = 0;
	write_document(&(struct json_writer){&out, .indented_levels = 2});
	assert_string_equal(buffer_text(&out), "{\n"
					       "  \"a\": \"[\\\"\\u000a\uFFFD\",\n"
					       "  \"b\": [\n"
					       "    1.235,\n"
					       "    {\"c\": null, \"d\": \"{\", \"e\": true}\n"
					       "  ]\n"
					       "}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_are_taken_or_skipped_in_order),
		cmocka_unit_test(whole_numbers_are_exact_past_the_range_of_doubles),
		cmocka_unit_test(every_prefix_is_cut_short_and_no_error),
		cmocka_unit_test(damage_is_reported_with_its_place),
		cmocka_unit_test(nesting_is_refused_just_past_the_limit),
		cmocka_unit_test(the_writer_places_commas_and_indents_on_request),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
