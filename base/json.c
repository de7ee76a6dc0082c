#include "base/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/quantity.h"
#include "base/utf16.h"
#include "base/utf8.h"

enum { END = -1, MAX_WORD_SIZE = 400 };

/* Up to here a double holds every whole number. */
#define MAX_EXACT_DOUBLE 0x1p53

void json_init(struct json *json, struct stream *in)
{
	*json = (struct json){.in = in, .rest = SPAN("")};
}

void json_deinit(struct json *json)
{
	vec_deinit(&json->closers);
	buffer_deinit(&json->text);
	error_free(json->failure);
}

static bool has_stopped(const struct json *json)
{
	return json->failure || json->is_cut_short;
}

uint64_t json_offset(const struct json *json)
{
	return stream_offset(json->in) + json->peeked_size - json->rest.size;
}

void json_fail(struct json *json, const char *format, ...)
{
	if (json->failure)
		return;

	AUTO(free) char *text = FORMATTED(format);
	json->failure = error_new("line %" PRIu64 ", offset %" PRIu64 ": %s", json->line_breaks + 1,
				  json_offset(json), text);
}

void json_fail_unless_cut(struct json *json, const char *text)
{
	if (!json->is_cut_short)
		json_fail(json, "%s", text);
}

struct error *json_check(struct json *json)
{
	return TAKE(json->failure);
}

static void take(struct json *json, size_t size)
{
	json->rest = span_skip(json->rest, size);
}

/* Whether `size` more bytes are there to look at. */
static inline bool has(struct json *json, size_t size)
{
	if (json->rest.size >= size)
		return true;
	stream_skip(json->in, json->peeked_size - json->rest.size);
	json->rest = stream_peek(json->in, size);
	json->peeked_size = json->rest.size;
	return json->rest.size >= size;
}

/* The same where the document cannot end. */
static bool needs(struct json *json, size_t size)
{
	if (!has(json, size))
		json->is_cut_short = true;
	return !has_stopped(json);
}

bool json_is_at_end(struct json *json)
{
	for (; has(json, 1); take(json, 1)) {
		if (!is_blank(json->rest.data[0]))
			return false;
		json->line_breaks += json->rest.data[0] == '\n';
	}
	return true;
}

/* The next byte that is no blank, or END. */
static int next_sign(struct json *json)
{
	if (!has_stopped(json) && json_is_at_end(json))
		json->is_cut_short = true;
	return has_stopped(json) ? END : (uint8_t)json->rest.data[0];
}

static bool expect(struct json *json, char sign, const char *description)
{
	int found = next_sign(json);

	if (found == sign)
		take(json, 1);
	else if (found != END)
		json_fail(json, "damaged JSON: expected %s", description);
	return found == sign;
}

enum json_type json_peek(struct json *json)
{
	switch (next_sign(json)) {
	case END:
		return JSON_NOTHING;
	case '{':
		return JSON_OBJECT;
	case '[':
		return JSON_ARRAY;
	case '"':
		return JSON_STRING;
	case '-':
	case '0' ... '9':
		return JSON_NUMBER;
	case 't':
	case 'f':
	case 'n':
		return JSON_LITERAL;
	default:
		json_fail(json, "damaged JSON: expected a value");
		return JSON_NOTHING;
	}
}

/* The "\uXXXX" that `text` starts with. */
static bool parse_unit(struct span text, int32_t *ret)
{
	uint64_t unit = 0;

	if (!span_drop_prefix(&text, SPAN("\\u")) || text.size < 4 || text.data[1] == 'x' ||
	    !parse_hex(span_slice(text, 0, 4), &unit))
		return false;
	*ret = (int32_t)unit;
	return true;
}

static void read_escape(struct json *json)
{
	static const char written[] = "\"\\/bfnrt";
	static const char meant[] = "\"\\/\b\f\n\r\t";
	const size_t unit_size = sizeof("\\uXXXX") - 1;

	if (!needs(json, 2))
		return;

	const char *known = memchr(written, json->rest.data[1], sizeof(written) - 1);
	if (known) {
		buffer_add_char(&json->text, meant[known - written]);
		take(json, 2);
		return;
	}
	if (json->rest.data[1] == 'u' && !needs(json, unit_size))
		return;

	int32_t unit = 0;
	int32_t next = 0;
	if (!parse_unit(json->rest, &unit)) {
		json_fail(json, "damaged JSON: unknown escape");
		return;
	}
	take(json, unit_size);
	if (has(json, unit_size) && parse_unit(json->rest, &next) && utf16_join(&unit, next))
		take(json, unit_size);
	utf8_add_char(&json->text, unit);
}

/* A string that is skipped may have any length: traces hold screenshots and source code. */
static void read_string(struct json *json, bool is_kept)
{
	json->text.size = 0;
	if (!expect(json, '"', "a string"))
		return;
	while (needs(json, 1)) {
		struct span rest = json->rest;
		size_t size = 0;

		while (size < rest.size && rest.data[size] != '"' && rest.data[size] != '\\')
			size++;
		if (!is_kept) {
			json->text.size = 0;
		} else if (json->text.size + size <= JSON_MAX_STRING) {
			buffer_add(&json->text, span_slice(rest, 0, size));
		} else {
			json_fail(json, "a string is longer than the limit of %s",
				  format_size(JSON_MAX_STRING).text);
			return;
		}
		take(json, size);
		if (size == rest.size)
			continue;
		if (rest.data[size] == '"') {
			take(json, 1);
			return;
		}
		read_escape(json);
	}
}

static bool is_word_char(char c)
{
	return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '.' ||
	       c == '-' || c == '+';
}

static bool parse_double(struct buffer *text, double *ret)
{
	const char *start = buffer_text(text);
	char *end = NULL;

	*ret = strtod(start, &end);
	return text->size && end == start + text->size && isfinite(*ret);
}

static bool is_valid_word(struct buffer *text, enum json_type type)
{
	struct span word = buffer_span(text);
	uint64_t whole = 0;
	double number = 0;

	if (type == JSON_LITERAL)
		return span_equal(word, SPAN("true")) || span_equal(word, SPAN("false")) ||
		       span_equal(word, SPAN("null"));
	return parse_decimal(word, &whole) || parse_double(text, &number);
}

/* A number or a literal. Inside a container, one that the input ends in may have lost digits. */
static void read_word(struct json *json, enum json_type type)
{
	size_t size = 0;

	while (size <= MAX_WORD_SIZE && has(json, size + 1) && is_word_char(json->rest.data[size]))
		size++;
	json->text.size = 0;
	buffer_add(&json->text, span_slice(json->rest, 0, size));
	if (json->closers.count && !needs(json, size + 1))
		return;
	if (size > MAX_WORD_SIZE || !is_valid_word(&json->text, type))
		json_fail(json, "damaged JSON: expected a value");
	take(json, size);
}

static void open_container(struct json *json, enum json_type type)
{
	if (json->closers.count >= JSON_MAX_NESTING) {
		json_fail(json, "JSON nested deeper than the limit of %s levels",
			  format_count(JSON_MAX_NESTING).text);
		return;
	}
	vec_push(&json->closers, type == JSON_OBJECT ? '}' : ']');
	json->wants_comma = false;
	take(json, 1);
}

static bool enter(struct json *json, enum json_type type)
{
	if (json_peek(json) != type) {
		json_skip(json);
		return false;
	}
	open_container(json, type);
	return !has_stopped(json);
}

bool json_enter_object(struct json *json)
{
	return enter(json, JSON_OBJECT);
}

bool json_enter_array(struct json *json)
{
	return enter(json, JSON_ARRAY);
}

/* A comma may come before the closer: programs that append to a trace leave one. */
bool json_next_item(struct json *json)
{
	if (has_stopped(json))
		return false;

	char closer = vec_last(&json->closers);
	if (json->wants_comma && next_sign(json) != closer)
		expect(json, ',', closer == '}' ? "',' or '}'" : "',' or ']'");
	json->wants_comma = true;
	if (next_sign(json) != closer)
		return !has_stopped(json);
	take(json, 1);
	json->closers.count--;
	return false;
}

bool json_next_key(struct json *json, struct span *ret)
{
	if (!json_next_item(json))
		return false;
	read_string(json, true);
	*ret = buffer_span(&json->text);
	return expect(json, ':', "':'");
}

static bool next_in_container(struct json *json)
{
	struct span key;

	return vec_last(&json->closers) == '}' ? json_next_key(json, &key) : json_next_item(json);
}

void json_skip(struct json *json)
{
	size_t depth = json->closers.count;

	do {
		if (json->closers.count > depth && !next_in_container(json))
			continue;

		enum json_type type = json_peek(json);
		if (type == JSON_OBJECT || type == JSON_ARRAY)
			open_container(json, type);
		else if (type == JSON_STRING)
			read_string(json, false);
		else if (type != JSON_NOTHING)
			read_word(json, type);
	} while (json->closers.count > depth && !has_stopped(json));
}

struct span json_text(struct json *json)
{
	enum json_type type = json_peek(json);

	if (type == JSON_STRING)
		read_string(json, true);
	else if (type == JSON_NUMBER)
		read_word(json, type);
	else
		json_skip(json);
	if (has_stopped(json) || (type != JSON_STRING && type != JSON_NUMBER))
		json->text.size = 0;
	return buffer_span(&json->text);
}

bool json_is_true(struct json *json)
{
	bool is_true = next_sign(json) == 't';

	json_skip(json);
	return is_true && !has_stopped(json);
}

bool json_number(struct json *json, double *ret)
{
	json_text(json);
	return parse_double(&json->text, ret);
}

bool json_integer(struct json *json, int64_t *ret)
{
	struct span text = json_text(json);
	bool is_negative = span_drop_prefix(&text, SPAN("-"));
	uint64_t magnitude = 0;
	double number = 0;

	if (parse_decimal(text, &magnitude) && magnitude <= INT64_MAX) {
		*ret = is_negative ? -(int64_t)magnitude : (int64_t)magnitude;
		return true;
	}
	if (!parse_double(&json->text, &number) || fabs(number) > MAX_EXACT_DOUBLE ||
	    number != trunc(number))
		return false;
	*ret = (int64_t)number;
	return true;
}
