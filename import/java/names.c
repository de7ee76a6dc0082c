#include "import/java/names.h"

#include <ctype.h>

#include "base/utf16.h"
#include "base/utf8.h"
#include "symbolize/jit/jit_name.h"

enum { SURROGATE_SIZE = 3, PAIR_SIZE = 2 * SURROGATE_SIZE };

/* 0 if these three bytes are none. */
static int32_t surrogate_at(const char *text)
{
	const uint8_t *bytes = (const uint8_t *)text;

	return bytes[0] == 0xed ? 0xd000 | (bytes[1] & 0x3f) << 6 | (bytes[2] & 0x3f) : 0;
}

void java_add_text(struct buffer *out, struct span text)
{
	while (text.size) {
		int32_t unit = text.size >= PAIR_SIZE ? surrogate_at(text.data) : 0;

		if (unit && utf16_join(&unit, surrogate_at(text.data + SURROGATE_SIZE))) {
			utf8_add_char(out, unit);
			text = span_skip(text, PAIR_SIZE);
		} else {
			buffer_add_char(out, text.data[0]);
			text = span_skip(text, 1);
		}
	}
}

/* A hidden class may be followed by its identity hash, as in `App$$Lambda$1/1418481495`. */
static struct span without_hash(struct span class)
{
	struct span stem = class;

	while (stem.size && isdigit((unsigned char)stem.data[stem.size - 1]))
		stem.size--;
	if (stem.size < class.size &&
	    (span_drop_suffix(&stem, SPAN("/")) || span_drop_suffix(&stem, SPAN("."))))
		return stem;
	return class;
}

void java_add_method(struct buffer *out, struct span class, struct span method)
{
	jit_name_java(without_hash(class), method, out);
}

static const char *primitive_name(struct span code)
{
	static const char *const names[] = {"Zboolean", "Bbyte", "Cchar",  "Sshort",
					    "Iint",	"Jlong", "Ffloat", "Ddouble"};

	for (size_t i = 0; i < ARRAY_SIZE(names) && code.size == 1; i++)
		if (names[i][0] == code.data[0])
			return names[i] + 1;
	return NULL;
}

void java_add_class(struct buffer *out, struct span class)
{
	size_t dimensions = 0;

	while (span_drop_prefix(&class, SPAN("[")))
		dimensions++;
	if (dimensions && primitive_name(class))
		class = span_of(primitive_name(class));
	else if (dimensions && span_drop_suffix(&class, SPAN(";")))
		span_drop_prefix(&class, SPAN("L"));
	java_add_method(out, class, SPAN(""));
	out->size--; /* the dot before the method */
	while (dimensions--)
		buffer_add(out, SPAN("[]"));
}
