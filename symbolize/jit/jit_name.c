#include "symbolize/jit/jit_name.h"

#include <ctype.h>

#include "base/quantity.h"
#include "symbolize/demangle.h"

static const char *const v8_function_tags[] = {
	"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:",
};

static struct named_frame jit_frame(struct span name)
{
	return (struct named_frame){.name = name, .kind = FRAME_JIT};
}

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

/* Takes `separator` and a number off the end. */
static bool drop_number(struct span *text, char separator, uint32_t *ret)
{
	size_t start = text->size;
	uint64_t value;

	while (start && isdigit((unsigned char)text->data[start - 1]))
		start--;
	if (!start || text->data[start - 1] != separator ||
	    !parse_decimal(span_skip(*text, start), &value) || value > UINT32_MAX)
		return false;
	text->size = start - 1;
	*ret = (uint32_t)value;
	return true;
}

/* A module has the same path whether it was loaded by name or by URL. */
static void add_script_path(struct buffer *out, struct span url)
{
	bool escaped = span_drop_prefix(&url, SPAN("file://"));

	for (size_t i = 0; i < url.size; i++) {
		uint64_t byte = (unsigned char)url.data[i];

		if (escaped && byte == '%' && i + 2 < url.size &&
		    parse_hex(span_slice(url, i + 1, i + 3), &byte))
			i += 2;
		buffer_add_char(out, (char)byte);
	}
}

struct named_frame jit_name_javascript(struct span function, struct span url, uint32_t line,
				       uint32_t column, struct buffer *scratch)
{
	scratch->size = 0;
	buffer_add(scratch, function.size ? function : SPAN("(anonymous)"));
	if (!url.size)
		return jit_frame(buffer_span(scratch));
	buffer_add_char(scratch, ' ');

	size_t path_start = scratch->size;

	add_script_path(scratch, url);

	size_t path_end = scratch->size;

	if (line)
		buffer_printf(scratch, ":%u", line);
	if (line && column)
		buffer_printf(scratch, ":%u", column);

	struct named_frame frame = jit_frame(buffer_span(scratch));

	frame.file = span_slice(frame.name, path_start, path_end);
	return frame;
}

/* The space between function and script. Both may hold spaces: "get size /my app/a.js". */
static const char *find_script(struct span text)
{
	static const char *const starts[] = {" file://", " /"};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		const char *space = memmem(text.data, text.size, starts[i], strlen(starts[i]));

		if (space)
			return space;
	}
	return memrchr(text.data, ' ', text.size);
}

/* What follows the tag: a mark for the tier, then "function script:line:column". */
static struct named_frame tidy_v8(struct span text, struct buffer *scratch)
{
	uint32_t line = 0;
	uint32_t column = 0;

	/* "o" is for code that replaced a running loop, and "'" for code made for one closure. */
	if (text.size > 1 && text.data[0] == 'o' && is_one_of(text.data[1], "+*"))
		text = span_skip(text, 1);
	if (text.size && is_one_of(text.data[0], "~^+*")) {
		text = span_skip(text, 1);
		span_drop_prefix(&text, SPAN("'"));
	}

	struct span located = text;

	if (drop_number(&located, ':', &column) && !drop_number(&located, ':', &line)) {
		line = column;
		column = 0;
	}

	const char *space = located.size < text.size ? find_script(located) : NULL;

	if (!space) {
		if (!span_drop_suffix(&text, SPAN("-liftoff"))) /* WebAssembly's tiers */
			span_drop_suffix(&text, SPAN("-turbofan"));
		return jit_name_javascript(span_trim(text), SPAN(""), 0, 0, scratch);
	}

	size_t split = (size_t)(space - located.data);

	return jit_name_javascript(span_slice(located, 0, split), span_skip(located, split + 1),
				   line, column, scratch);
}

static struct span skip_while(struct span text, const char *set)
{
	while (text.size && is_one_of(text.data[0], set))
		text = span_skip(text, 1);
	return text;
}

/* Takes the spelling of one of Scala's operator characters off `name`. Gives it, or 0. */
static char drop_scala_operator(struct span *name)
{
	static const char *const spellings[] = {
		"~$tilde",   "=$eq",	"<$less",  ">$greater", "!$bang",  "#$hash",
		"%$percent", "^$up",	"&$amp",   "|$bar",	"*$times", "/$div",
		"+$plus",    "-$minus", ":$colon", "\\$bslash", "?$qmark", "@$at",
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		struct span rest = *name;

		if (span_drop_prefix(&rest, span_of(spellings[i] + 1)) &&
		    (!rest.size || is_one_of(rest.data[0], "$./"))) {
			*name = rest;
			return spellings[i][0];
		}
	}
	return 0;
}

/*
 * With dots, and without the counters and addresses that make a lambda differ in every run. Scala
 * has operators only at the start of a name or after `_`, so Java's lambda$hash$0 is left alone.
 */
static void add_java_name(struct buffer *out, struct span name)
{
	bool may_be_operator = true;

	while (name.size) {
		char character = (char)(may_be_operator ? drop_scala_operator(&name) : 0);

		if (character) {
			buffer_add_char(out, character);
		} else if (span_drop_prefix(&name, SPAN("$$Lambda$"))) {
			buffer_add(out, SPAN("$$Lambda"));
			name = skip_while(name, "0123456789");
		} else if (span_drop_prefix(&name, SPAN("/0x")) ||
			   span_drop_prefix(&name, SPAN(".0x")) ||
			   span_drop_prefix(&name, SPAN("+0x"))) {
			name = skip_while(name, "0123456789abcdef");
		} else {
			may_be_operator = is_one_of(name.data[0], "./_");
			buffer_add_char(out, (char)(name.data[0] == '/' ? '.' : name.data[0]));
			name = span_skip(name, 1);
		}
	}
}

/* Kotlin adds a hash to a function that takes a value class, as in `delay-VtjQ1oo`. */
static void add_java_method(struct buffer *out, struct span name)
{
	enum { HASH_SIZE = 7 };
	struct span rest = name;
	struct span stem = span_cut(&rest, '-');
	struct span after = rest;
	struct span hash = span_cut(&after, '$');

	if (stem.size && hash.size == HASH_SIZE && !span_contains(hash, SPAN(" ")) &&
	    skip_while(hash, "abcdefghijklmnopqrstuvwxyz-").size) {
		add_java_name(out, stem);
		buffer_add(out, span_skip(rest, HASH_SIZE));
	} else {
		add_java_name(out, name);
	}
}

void jit_name_java(struct span class, struct span method, struct buffer *out)
{
	add_java_name(out, class);
	buffer_add_char(out, '.');
	add_java_method(out, method);
}

/* HotSpot's own map: "int java.lang.String.indexOf(int, int)". */
static bool tidy_hotspot(struct span name, struct buffer *out)
{
	if (!span_ends_with(name, SPAN(")")))
		return false;

	struct span method = span_cut(&name, '(');
	struct span result = span_cut(&method, ' ');

	if (!result.size || !span_contains(method, SPAN(".")) || span_contains(method, SPAN(":")) ||
	    span_contains(method, SPAN(" ")))
		return false;

	size_t dot = (size_t)((const char *)memrchr(method.data, '.', method.size) - method.data);

	jit_name_java(span_slice(method, 0, dot), span_skip(method, dot + 1), out);
	return true;
}

/* From JVMTI agents: "Ljava/lang/String;indexOf(II)I" or "Ljava/lang/String;::indexOf". */
static bool tidy_jvmti(struct span name, struct buffer *out)
{
	if (!span_drop_prefix(&name, SPAN("L")))
		return false;

	struct span class = span_cut(&name, ';');

	span_drop_prefix(&name, SPAN("::"));

	struct span method = span_cut(&name, '(');

	if (!class.size || !method.size || span_contains(class, SPAN(" ")))
		return false;
	jit_name_java(class, method, out);
	return true;
}

bool jit_name_tidy_julia(struct span *name)
{
	struct span rest = *name;
	uint32_t counter;

	if (!span_drop_prefix(&rest, SPAN("julia_")) && !span_drop_prefix(&rest, SPAN("japi1_")) &&
	    !span_drop_prefix(&rest, SPAN("japi3_")) && !span_starts_with(rest, SPAN("jfptr_")))
		return false;
	drop_number(&rest, '.', &counter); /* a copy for one kind of CPU */
	if (!drop_number(&rest, '_', &counter) || !rest.size)
		return false;
	*name = rest;
	return true;
}

struct named_frame jit_name_tidy(struct span name, struct buffer *scratch)
{
	for (size_t i = 0; i < ARRAY_SIZE(v8_function_tags); i++) {
		if (span_drop_prefix(&name, span_of(v8_function_tags[i])))
			return tidy_v8(name, scratch);
	}
	if (jit_name_tidy_julia(&name))
		return jit_frame(name);
	scratch->size = 0;
	if (tidy_hotspot(name, scratch) || tidy_jvmti(name, scratch))
		return jit_frame(buffer_span(scratch));
	return jit_frame(demangle(name, scratch));
}
