#include "agent/web/http/json_builder.h"

#include <math.h>

#include "base/json_writer.h"

static void start_value(struct buffer *out, const char *key)
{
	if (out->size && !strchr("{[", out->data[out->size - 1]))
		buffer_add_char(out, ',');
	if (key)
		buffer_printf(out, "\"%s\":", key);
}

void json_open(struct buffer *out, const char *key, char bracket)
{
	start_value(out, key);
	buffer_add_char(out, bracket);
}

void json_close(struct buffer *out, char bracket)
{
	buffer_add_char(out, bracket);
}

void json_put_span(struct buffer *out, const char *key, struct span value)
{
	start_value(out, key);
	json_add_string(out, value);
}

void json_put_text(struct buffer *out, const char *key, const char *value)
{
	if (value) {
		json_put_span(out, key, span_of(value));
	} else {
		start_value(out, key);
		buffer_add(out, SPAN("null"));
	}
}

void json_put_u64(struct buffer *out, const char *key, uint64_t value)
{
	start_value(out, key);
	buffer_add_u64(out, value);
}

void json_put_bool(struct buffer *out, const char *key, bool value)
{
	start_value(out, key);
	buffer_add(out, value ? SPAN("true") : SPAN("false"));
}

void json_put_real(struct buffer *out, const char *key, double value)
{
	start_value(out, key);
	buffer_printf(out, "%.15g", round(value * 1000) / 1000);
}
