/* Writes JSON into a buffer. Commas come by themselves; a NULL key means an item of an array. */
#pragma once

#include "base/buffer.h"

/* Appends `text` as it must stand between a string's quotes. */
typedef void json_escaper(struct buffer *out, struct span text);

/* Set `out`. With the rest zeros, the text has no white space. */
struct json_writer {
	struct buffer *out;
	json_escaper *escape;	  /* NULL: controls are escaped, and invalid UTF-8 becomes U+FFFD */
	unsigned indented_levels; /* for people: this many levels have a line for each value */
	bool is_in_xml;		  /* empty XML comments cut a long text into several text nodes */

	unsigned depth;
	bool needs_comma;
	size_t text_node_start;
};

/* `bracket` is {, [, or the quote of a string whose content the caller appends to `out`. */
void json_open(struct json_writer *json, const char *key, char bracket);
void json_close(struct json_writer *json, char bracket);

/* Any bytes will do. */
void json_put_span(struct json_writer *json, const char *key, struct span value);

/* NULL is written as null. */
void json_put_text(struct json_writer *json, const char *key, const char *value);

void json_put_u64(struct json_writer *json, const char *key, uint64_t value);
void json_put_bool(struct json_writer *json, const char *key, bool value);

/* Rounded to three decimals, less trailing zeros. */
void json_put_real(struct json_writer *json, const char *key, double value);

/* A value that `format` spells as JSON. */
void json_put_formatted(struct json_writer *json, const char *key, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* XML parsers limit the size of a text node (libxml2 to 10 MB), and a comment ends one. */
enum { JSON_TEXT_NODE_SIZE = 1 << 20 };

/* Marks a place in an open string where a text node may end. Between values, one always may. */
static inline void json_limit_text_node(struct json_writer *json)
{
	if (json->out->size - json->text_node_start > JSON_TEXT_NODE_SIZE && json->is_in_xml) {
		buffer_add(json->out, SPAN("<!---->"));
		json->text_node_start = json->out->size;
	}
}
