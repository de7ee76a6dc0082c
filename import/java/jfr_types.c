/*
 * The metadata event is a table of strings and then a tree of elements, as in XML:
 * root > metadata > class(id, name) > field(name, class, constantPool, dimension).
 */
#include "import/java/jfr_types.h"

#include <inttypes.h>

#include "base/quantity.h"
#include "base/utf16.h"
#include "base/utf8.h"
#include "import/java/names.h"

enum { MAX_ELEMENT_DEPTH = 16, CLASS_DEPTH = 2 };

enum encoding { NULL_STRING, EMPTY_STRING, POOLED_STRING, UTF8_BYTES, UTF16_UNITS, LATIN1_BYTES };

static void take_utf16(struct cursor *in, struct buffer *out)
{
	int32_t high = 0;

	for (uint64_t left = jfr_integer(in); left && !in->failed; left--) {
		int32_t unit = (uint16_t)jfr_integer(in);

		if (!out)
			continue;
		if (utf16_join(&high, unit))
			unit = high;
		else if (high)
			utf8_add_char(out, high);
		high = utf16_is_high_surrogate(unit) && left > 1 ? unit : 0;
		if (!high)
			utf8_add_char(out, unit);
	}
}

bool jfr_string(struct cursor *in, struct buffer *out, uint64_t *ret_key)
{
	uint8_t encoding = cursor_u8(in);

	if (encoding == POOLED_STRING) {
		*ret_key = jfr_integer(in);
	} else if (encoding == UTF16_UNITS) {
		take_utf16(in, out);
	} else if (encoding == UTF8_BYTES || encoding == LATIN1_BYTES) {
		struct span bytes = cursor_bytes(in, jfr_integer(in));

		if (out && encoding == UTF8_BYTES)
			java_add_text(out, bytes);
		for (size_t i = 0; out && encoding == LATIN1_BYTES && i < bytes.size; i++)
			utf8_add_char(out, (uint8_t)bytes.data[i]);
	} else if (encoding > LATIN1_BYTES) {
		cursor_fail(in);
	}
	return encoding == POOLED_STRING;
}

static enum jfr_name field_name(struct span text)
{
	static const struct {
		const char *text;
		enum jfr_name name;
	} names[] = {
		{"startTime", JFR_START_TIME},
		{"duration", JFR_DURATION},
		{"eventThread", JFR_THREAD},
		{"sampledThread", JFR_THREAD},
		{"stackTrace", JFR_STACK_TRACE},
		{"objectClass", JFR_CLASS},
		{"monitorClass", JFR_CLASS},
		{"parkedClass", JFR_CLASS},
		{"weight", JFR_WEIGHT},
		{"tlabSize", JFR_TLAB_SIZE},
		{"allocationSize", JFR_ALLOCATION_SIZE},
		{"samplingPeriod", JFR_SAMPLING_PERIOD},
		{"lostSamples", JFR_LOST_SAMPLES},
		{"amount", JFR_AMOUNT},
		{"truncated", JFR_TRUNCATED},
		{"frames", JFR_FRAMES},
		{"method", JFR_METHOD},
		{"lineNumber", JFR_LINE_NUMBER},
		{"type", JFR_TYPE},
		{"name", JFR_NAME},
		{"descriptor", JFR_DESCRIPTOR},
		{"javaName", JFR_JAVA_NAME},
		{"osName", JFR_OS_NAME},
		{"osThreadId", JFR_OS_THREAD_ID},
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (span_equal(text, span_of(names[i].text)))
			return names[i].name;
	return JFR_UNUSED;
}

static enum jfr_layout layout_of(struct span type)
{
	static const struct {
		const char *type;
		enum jfr_layout layout;
	} layouts[] = {
		{"boolean", JFR_BYTE},	{"byte", JFR_BYTE},	{"char", JFR_INTEGER},
		{"short", JFR_INTEGER}, {"int", JFR_INTEGER},	{"long", JFR_INTEGER},
		{"float", JFR_FLOAT},	{"double", JFR_DOUBLE}, {"java.lang.String", JFR_STRING},
	};

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (span_equal(type, span_of(layouts[i].type)))
			return layouts[i].layout;
	return JFR_STRUCT;
}

static void read_strings(struct jfr_types *types, struct cursor *in)
{
	SCOPED(buffer_deinit) struct buffer text = {0};
	uint64_t key = 0;

	for (uint64_t left = jfr_integer(in); left && !in->failed; left--) {
		text.size = 0;
		if (jfr_string(in, &text, &key))
			cursor_fail(in);
		interner_add_unindexed(&types->strings, buffer_span(&text));
	}
}

static struct span take_string(const struct jfr_types *types, struct cursor *in)
{
	uint64_t number = jfr_integer(in);

	if (number < interner_count(&types->strings))
		return interner_get(&types->strings, (uint32_t)number);
	cursor_fail(in);
	return SPAN("");
}

struct element {
	struct span tag, name, id, class;
	bool is_array, is_constant;
};

static struct element take_element(const struct jfr_types *types, struct cursor *in)
{
	struct element element = {.tag = take_string(types, in)};

	for (uint64_t left = jfr_integer(in); left && !in->failed; left--) {
		struct span key = take_string(types, in);
		struct span value = take_string(types, in);

		if (span_equal(key, SPAN("name")))
			element.name = value;
		else if (span_equal(key, SPAN("id")))
			element.id = value;
		else if (span_equal(key, SPAN("class")))
			element.class = value;
		else if (span_equal(key, SPAN("dimension")))
			element.is_array = !span_equal(value, SPAN("0"));
		else if (span_equal(key, SPAN("constantPool")))
			element.is_constant = true;
	}
	return element;
}

static uint64_t parse_id(struct cursor *in, struct span text)
{
	enum { MOST_DIGITS = 20 };
	uint64_t id = 0;

	if (text.size > MOST_DIGITS || !parse_decimal(text, &id))
		cursor_fail(in);
	return id;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_ELEMENT_DEPTH */
static void read_element(struct jfr_types *types, struct cursor *in, unsigned depth,
			 bool is_in_class)
{
	struct element element = take_element(types, in);
	bool is_class = depth == CLASS_DEPTH && span_equal(element.tag, SPAN("class"));

	if (is_class) {
		uint32_t number = (uint32_t)types->all.count;

		*idmap_slot(&types->numbers, parse_id(in, element.id)) = number;
		vec_push(&types->all, (struct jfr_type){element.name, layout_of(element.name),
							number, (uint32_t)types->fields.count});
	} else if (is_in_class && span_equal(element.tag, SPAN("field"))) {
		vec_push(&types->fields, (struct jfr_field){.name = field_name(element.name),
							    .type_id = parse_id(in, element.class),
							    .is_array = element.is_array,
							    .is_constant = element.is_constant});
		vec_last(&types->all).field_count++;
		vec_last(&types->all).layout = JFR_STRUCT;
	}
	if (depth == MAX_ELEMENT_DEPTH)
		cursor_fail(in);
	for (uint64_t left = jfr_integer(in); left && !in->failed; left--)
		read_element(types, in, depth + 1, is_class);
}

struct error *jfr_types_read(struct jfr_types *types, struct cursor in)
{
	for (int i = 0; i < 3; i++)
		jfr_integer(&in); /* its time, duration and version */
	read_strings(types, &in);
	read_element(types, &in, 0, false);
	if (in.failed)
		return error_new("offset %" PRIu64 ": the metadata is damaged",
				 in.origin + in.failed_at);

	vec_foreach (field, &types->fields) {
		field->type = jfr_type_by_id(types, field->type_id);
		if (!field->type)
			return error_new("offset %" PRIu64 ": the metadata uses type %" PRIu64
					 ", and does not define it",
					 in.origin, field->type_id);
	}
	return NULL;
}

const struct jfr_type *jfr_type_by_id(const struct jfr_types *types, uint64_t id)
{
	const uint64_t *number = idmap_find(&types->numbers, id);

	return number ? &types->all.items[*number] : NULL;
}

void jfr_types_deinit(struct jfr_types *types)
{
	vec_deinit(&types->all);
	vec_deinit(&types->fields);
	idmap_deinit(&types->numbers);
	interner_deinit(&types->strings);
	*types = (struct jfr_types){0};
}
