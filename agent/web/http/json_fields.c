#include "agent/web/http/json_fields.h"

#include "base/json.h"

static struct error *read_text(struct json *json, const struct json_fields *fields,
			       const struct option_spec *spec, void *field)
{
	enum json_type type = json_peek(json);
	if (type != JSON_STRING && type != JSON_NUMBER)
		return error_new("a string or a number is wanted");

	struct span text = json_text(json);
	if (span_contains(text, SPAN("\0")))
		return error_new("it holds a NUL");
	return spec->set(field,
			 interner_get(fields->texts, interner_add(fields->texts, text)).data);
}

static struct error *read_value(struct json *json, const struct json_fields *fields,
				const struct option_spec *spec)
{
	void *field = (char *)fields->settings + spec->offset;
	struct error *err = NULL;

	if (!spec->value) {
		if (json_peek(json) != JSON_LITERAL)
			return error_new("true or false is wanted");
		return json_is_true(json) ? spec->set(field, NULL) : NULL;
	}
	if (spec->set != option_add_text)
		return read_text(json, fields, spec, field);
	if (!json_enter_array(json))
		return error_new("an array of strings is wanted");
	while (!err && json_next_item(json))
		err = read_text(json, fields, spec, field);
	return err;
}

static struct error *read_member(struct json *json, const struct json_fields *fields,
				 struct span key)
{
	for (const struct option_spec *spec = fields->specs; spec->name; spec++)
		if (span_equal(key, span_of(spec->name)))
			return error_wrap(read_value(json, fields, spec), "%s", spec->name);
	if (!fields->skips_unknown)
		return error_new("unknown field \"%.*s\"", SPAN_ARG(key));
	json_skip(json);
	return NULL;
}

struct error *json_read_fields(struct span text, const struct json_fields *fields)
{
	/* A stream would undo compression, and so escape the limit on the size of a body. */
	struct span start = text;
	span_drop_prefix(&start, SPAN("\xef\xbb\xbf"));
	if (!span_starts_with(span_trim(start), SPAN("{")))
		return error_new("a JSON object is wanted");

	AUTO(stream_free) struct stream *in = stream_from_memory(text);
	SCOPED(json_deinit) struct json json;
	AUTO(error_free) struct error *err = NULL;
	struct span key;

	json_init(&json, in);
	json_enter_object(&json);
	while (!err && json_next_key(&json, &key))
		err = read_member(&json, fields, key);
	if (!err && !json.failure && (json.is_cut_short || !json_is_at_end(&json)))
		err = error_new("the JSON is cut short, or has text after its end");

	struct error *syntax = json_check(&json);
	return syntax ? syntax : TAKE(err);
}
