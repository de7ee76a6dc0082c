#include "import/json/firefox_tables.h"

#include <math.h>

#include "base/quantity.h"

enum { MAX_THREADS = 1 << 18 };

static const struct {
	const char *table, *key;
} column_names[FIREFOX_COLUMN_COUNT] = {
	[FIREFOX_SAMPLE_STACK] = {"samples", "stack"},
	[FIREFOX_SAMPLE_WEIGHT] = {"samples", "weight"},
	[FIREFOX_SAMPLE_TIME] = {"samples", "time"},
	[FIREFOX_SAMPLE_TIME_DELTA] = {"samples", "timeDeltas"},
	[FIREFOX_STACK_FRAME] = {"stackTable", "frame"},
	[FIREFOX_STACK_PREFIX] = {"stackTable", "prefix"},
	[FIREFOX_STACK_PREFIX_OFFSET] = {"stackTable", "prefixOffset"},
	[FIREFOX_FRAME_FUNCTION] = {"frameTable", "func"},
	[FIREFOX_FRAME_ADDRESS] = {"frameTable", "address"},
	[FIREFOX_FRAME_CATEGORY] = {"frameTable", "category"},
	[FIREFOX_FRAME_INLINE_DEPTH] = {"frameTable", "inlineDepth"},
	[FIREFOX_FRAME_LINE] = {"frameTable", "line"},
	[FIREFOX_FRAME_LIBRARY] = {"frameTable", "lib"},
	[FIREFOX_FUNCTION_NAME] = {"funcTable", "name"},
	[FIREFOX_FUNCTION_IS_JS] = {"funcTable", "isJS"},
	[FIREFOX_FUNCTION_RESOURCE] = {"funcTable", "resource"},
	[FIREFOX_FUNCTION_FILE] = {"funcTable", "fileName"},
	[FIREFOX_FUNCTION_SOURCE] = {"funcTable", "source"},
	[FIREFOX_FUNCTION_LINE] = {"funcTable", "lineNumber"},
	[FIREFOX_FUNCTION_COLUMN] = {"funcTable", "columnNumber"},
	[FIREFOX_RESOURCE_LIBRARY] = {"resourceTable", "lib"},
	[FIREFOX_SOURCE_FILE] = {"sources", "filename"},
};

struct parser {
	struct firefox_file *file;
	struct json *json;
	struct profile *profile;
};

static void tables_deinit(struct firefox_tables *tables)
{
	for (size_t i = 0; i < FIREFOX_COLUMN_COUNT; i++)
		vec_deinit(&tables->columns[i]);
	vec_deinit(&tables->strings);
}

void firefox_file_deinit(struct firefox_file *file)
{
	vec_deinit(&file->categories);
	vec_deinit(&file->libraries);
	tables_deinit(&file->shared);
	vec_foreach (thread, &file->threads)
		tables_deinit(thread);
	vec_deinit(&file->threads);
	interner_deinit(&file->texts);
}

static double read_cell(struct json *json)
{
	double number = 0;

	if (json_peek(json) == JSON_LITERAL)
		return json_is_true(json) ? 1 : NAN;
	if (!json_number(json, &number))
		json_fail_unless_cut(json, "expected a number or null");
	return number;
}

/* FIREFOX_COLUMN_COUNT if there is none. An empty key matches any. */
static size_t find_column(struct span table, struct span key)
{
	size_t i = 0;

	while (i < FIREFOX_COLUMN_COUNT &&
	       !(span_equal(table, span_of(column_names[i].table)) &&
		 (!key.size || span_equal(key, span_of(column_names[i].key)))))
		i++;
	return i;
}

static void read_table(struct parser *parser, struct firefox_tables *tables, const char *name)
{
	struct json *json = parser->json;
	struct span key;

	for (bool is_object = json_enter_object(json); is_object && json_next_key(json, &key);) {
		size_t column = find_column(span_of(name), key);

		if (span_equal(key, SPAN("weightType"))) {
			tables->weight_type = profile_intern(parser->profile, json_text(json));
		} else if (column == FIREFOX_COLUMN_COUNT || !key.size) {
			json_skip(json);
		} else if (json_enter_array(json)) {
			while (json_next_item(json)) {
				double cell = read_cell(json);

				if (!json->is_cut_short)
					vec_push(&tables->columns[column], cell);
				json_limit_rows(json, tables->columns[column].count,
						"rows in a table");
			}
		}
	}
}

static void read_strings(struct parser *parser, struct firefox_tables *tables)
{
	struct json *json = parser->json;

	for (bool is_array = json_enter_array(json); is_array && json_next_item(json);) {
		struct span text = json_text(json);

		if (!json->is_cut_short)
			vec_push(&tables->strings, interner_add(&parser->file->texts, text));
		json_limit_rows(json, tables->strings.count, "strings in a table");
	}
}

static const char *label_of_key(struct span key)
{
	static const char *const labels[][2] = {{"name", LABEL_THREAD},
						{"tid", LABEL_TID},
						{"processName", LABEL_PROCESS},
						{"pid", LABEL_PID}};

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		if (span_equal(key, span_of(labels[i][0])))
			return labels[i][1];
	return NULL;
}

static void read_label(struct parser *parser, struct firefox_tables *tables, struct span label)
{
	struct span value = json_text(parser->json);

	/* After an exec, or when an id is used again, samply writes "42.1". */
	if (label_is_task_id(label))
		value = span_cut(&(struct span){value.data, value.size}, '.');
	tables->labels = profile_with_label(parser->profile, tables->labels, label, value);
}

static void read_tables(struct parser *parser, struct firefox_tables *tables)
{
	struct json *json = parser->json;
	struct span key;

	for (bool is_object = json_enter_object(json); is_object && json_next_key(json, &key);) {
		size_t column = find_column(key, SPAN(""));

		if (column < FIREFOX_COLUMN_COUNT)
			read_table(parser, tables, column_names[column].table);
		else if (span_equal(key, SPAN("stringArray")))
			read_strings(parser, tables);
		else if (label_of_key(key))
			read_label(parser, tables, span_of(label_of_key(key)));
		else
			json_skip(json);
	}
}

static void read_threads(struct parser *parser)
{
	struct json *json = parser->json;

	if (!json_enter_array(json))
		return;
	for (size_t number = 1; json_next_item(json); number++) {
		struct firefox_tables thread = {.number = number};

		read_tables(parser, &thread);
		if (thread.columns[FIREFOX_SAMPLE_STACK].count)
			vec_push(&parser->file->threads, thread);
		else
			tables_deinit(&thread);
		if (parser->file->threads.count > MAX_THREADS)
			json_fail(json, "more sampled threads than the limit of %s",
				  format_count(MAX_THREADS).text);
	}
}

/* Takes an object, and gives the texts of its members `keys`, which end with NULL. */
static void read_texts(struct parser *parser, const char *const *keys, string_id *ret)
{
	struct json *json = parser->json;
	struct span key;

	for (bool is_object = json_enter_object(json); is_object && json_next_key(json, &key);) {
		size_t i = 0;

		while (keys[i] && !span_equal(key, span_of(keys[i])))
			i++;
		if (keys[i])
			ret[i] = profile_intern(parser->profile, json_text(json));
		else
			json_skip(json);
	}
}

static void read_libraries(struct parser *parser)
{
	static const char *const keys[] = {"path", "name", "codeId", NULL};
	struct json *json = parser->json;

	for (bool is_array = json_enter_array(json); is_array && json_next_item(json);) {
		string_id texts[ARRAY_SIZE(keys)] = {0};

		read_texts(parser, keys, texts);
		vec_push(&parser->file->libraries,
			 (struct firefox_library){texts[0] ?: texts[1], texts[2]});
		json_limit_rows(json, parser->file->libraries.count, "libraries");
	}
}

static void read_categories(struct parser *parser)
{
	static const char *const keys[] = {"name", NULL};
	struct json *json = parser->json;

	for (bool is_array = json_enter_array(json); is_array && json_next_item(json);) {
		string_id name = 0;

		read_texts(parser, keys, &name);
		vec_push(&parser->file->categories, name);
		json_limit_rows(json, parser->file->categories.count, "categories");
	}
}

static void read_meta(struct parser *parser)
{
	struct json *json = parser->json;
	struct span key;

	for (bool is_object = json_enter_object(json); is_object && json_next_key(json, &key);) {
		if (span_equal(key, SPAN("preprocessedProfileVersion")))
			json_integer(json, &parser->file->version);
		else if (span_equal(key, SPAN("startTime")))
			json_number(json, &parser->file->start_ms);
		else if (span_equal(key, SPAN("categories")))
			read_categories(parser);
		else
			json_skip(json);
	}
}

void firefox_file_read(struct firefox_file *file, struct json *json, struct profile *profile)
{
	struct parser parser = {file, json, profile};
	struct span key;

	for (bool is_object = json_enter_object(json); is_object && json_next_key(json, &key);) {
		if (span_equal(key, SPAN("meta")))
			read_meta(&parser);
		else if (span_equal(key, SPAN("libs")))
			read_libraries(&parser);
		else if (span_equal(key, SPAN("shared")))
			read_tables(&parser, &file->shared);
		else if (span_equal(key, SPAN("threads")))
			read_threads(&parser);
		else
			json_skip(json);
	}
}
