#include "base/json_writer.h"

#include <math.h>

#include "base/alloc.h"
#include "base/utf8.h"

enum { INDENT_COLUMNS = 2 };

static bool is_control(int32_t c)
{
	return (c >= 0 && c < 0x20) || (c >= 0x7f && c < 0xa0);
}

static void escape_controls(struct buffer *out, struct span text)
{
	while (text.size) {
		int32_t c = utf8_next(&text);

		if (c == '"' || c == '\\')
			buffer_add_char(out, '\\');
		if (is_control(c))
			buffer_printf(out, "\\u%04x", (unsigned)c);
		else
			utf8_add_char(out, c);
	}
}

static void start_line(struct json_writer *json)
{
	buffer_printf(json->out, "\n%*s", (int)json->depth * INDENT_COLUMNS, "");
}

static void start_value(struct json_writer *json, const char *key)
{
	const char *space = json->indented_levels ? " " : "";

	if (json->needs_comma)
		buffer_add_char(json->out, ',');
	if (!json->depth)
		json->text_node_start = json->out->size;
	else if (json->depth <= json->indented_levels)
		start_line(json);
	else if (json->needs_comma)
		buffer_add(json->out, span_of(space));
	json_limit_text_node(json);
	if (key)
		buffer_printf(json->out, "\"%s\":%s", key, space);
	json->needs_comma = true;
}

/* Returns the buffer to append the value to. */
static struct buffer *start_scalar(struct json_writer *json, const char *key)
{
	start_value(json, key);
	json_limit_text_node(json);
	return json->out;
}

void json_open(struct json_writer *json, const char *key, char bracket)
{
	start_value(json, key);
	buffer_add_char(json->out, bracket);
	json->depth++;
	json->needs_comma = false;
}

void json_close(struct json_writer *json, char bracket)
{
	json->depth--;
	if (json->needs_comma && json->depth < json->indented_levels)
		start_line(json);
	buffer_add_char(json->out, bracket);
	json->needs_comma = true;
}

void json_put_span(struct json_writer *json, const char *key, struct span value)
{
	buffer_add_char(start_scalar(json, key), '"');
	(json->escape ? json->escape : escape_controls)(json->out, value);
	buffer_add_char(json->out, '"');
}

void json_put_text(struct json_writer *json, const char *key, const char *value)
{
	if (value)
		json_put_span(json, key, span_of(value));
	else
		buffer_add(start_scalar(json, key), SPAN("null"));
}

void json_put_u64(struct json_writer *json, const char *key, uint64_t value)
{
	buffer_add_u64(start_scalar(json, key), value);
}

void json_put_bool(struct json_writer *json, const char *key, bool value)
{
	buffer_add(start_scalar(json, key), value ? SPAN("true") : SPAN("false"));
}

void json_put_real(struct json_writer *json, const char *key, double value)
{
	json_put_formatted(json, key, "%.15g", round(value * 1000) / 1000);
}

void json_put_formatted(struct json_writer *json, const char *key, const char *format, ...)
{
	AUTO(free) char *text = FORMATTED(format);

	buffer_add(start_scalar(json, key), span_of(text));
}
