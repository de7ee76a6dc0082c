#include "profile/match/place.h"

#include <ctype.h>

#include "base/quantity.h"

enum { RUST_HASH_DIGITS = 16 };

/* Takes `lead` and the digits behind it off the end. */
static bool drop_number(struct span *text, struct span lead, uint32_t *ret)
{
	struct span rest = *text;
	uint64_t number = 0;

	while (rest.size && isdigit((unsigned char)rest.data[rest.size - 1]))
		rest.size--;

	struct span digits = span_skip(*text, rest.size);
	if (!digits.size || !span_drop_suffix(&rest, lead))
		return false;
	*ret = parse_decimal(digits, &number) && number <= UINT32_MAX ? (uint32_t)number : 0;
	*text = rest;
	return true;
}

static void drop_position(struct span *text, struct place *place)
{
	uint32_t line;

	if (drop_number(text, SPAN(":"), &place->line) && drop_number(text, SPAN(":"), &line)) {
		place->column = place->line;
		place->line = line;
	}
}

static bool has_any_of(struct span text, const char *characters)
{
	for (; *characters; characters++)
		if (text.size && memchr(text.data, *characters, text.size))
			return true;
	return false;
}

/* "name (path)" or "name (path:line)". A path may have parentheses of its own, in pairs. */
static bool parse_parenthesized(struct span label, struct place *ret)
{
	struct place place = {0};
	size_t start = label.size;
	size_t depth = 0;

	if (!span_ends_with(label, SPAN(")")))
		return false;
	do {
		start--;
		depth += label.data[start] == ')';
		depth -= label.data[start] == '(';
	} while (depth && start);
	if (depth || !start || label.data[start - 1] != ' ')
		return false;
	place.stem = span_slice(label, 0, start - 1);
	place.path = span_slice(label, start + 1, label.size - 1);
	drop_position(&place.path, &place);
	if (!place.path.size || (!place.line && !has_any_of(place.path, "/\\.")))
		return false;
	*ret = place;
	return true;
}

/*
 * "name path:line" or "name path:line:column". Both may have spaces, so the path starts at the
 * first word after the name's first that has a folder, or else is the last word.
 */
static bool parse_spaced(struct span label, struct place *ret)
{
	struct place place = {0};

	drop_position(&label, &place);

	struct span rest = label;
	span_cut(&rest, ' ');
	if (!place.line || !rest.size)
		return false;
	do
		place.path = rest;
	while (!has_any_of(span_cut(&rest, ' '), "/\\") && rest.size);
	place.stem = span_slice(label, 0, label.size - place.path.size - 1);
	*ret = place;
	return true;
}

/* "py::name:path", which CPython's -X perf writes into a perf map. */
static bool parse_trampoline(struct span label, struct place *ret)
{
	struct span path = label;

	if (!span_drop_prefix(&path, SPAN("py::")))
		return false;
	span_cut(&path, ':');
	if (!has_any_of(path, "/."))
		return false;
	*ret = (struct place){.stem = span_slice(label, 0, label.size - path.size - 1),
			      .path = path};
	return true;
}

/* PHP 8.4's "{closure:where:line}" and Perl's "__ANON__[path:line]" say where they start. */
static void drop_closure_start(struct place *place)
{
	static const char *const forms[][2] = {{"{closure:", "}"}, {"__ANON__[", "]"}};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		struct span rest = place->stem;
		size_t lead_size = strlen(forms[i][0]);
		uint32_t line;

		if (!span_drop_suffix(&rest, span_of(forms[i][1])) ||
		    !drop_number(&rest, SPAN(":"), &line))
			continue;

		const char *lead = memmem(rest.data, rest.size, forms[i][0], lead_size);
		if (!lead)
			continue;
		place->stem.size = (size_t)(lead - rest.data) + lead_size - 1;
		place->line = place->line ?: line;
		place->is_anonymous = true;
	}
}

static bool is_hex(struct span text)
{
	for (size_t i = 0; i < text.size; i++)
		if (!isxdigit((unsigned char)text.data[i]))
			return false;
	return true;
}

/* The suffixes of gcc's and LLVM's clones, and rustc's hash. */
static struct span without_build_suffixes(struct span name)
{
	static const char *const leads[] = {".constprop.", ".isra.", ".part.",
					    ".lto_priv.",  ".llvm.", ".__uniq."};
	uint32_t number;

	for (size_t i = 0; i < ARRAY_SIZE(leads);)
		i = drop_number(&name, span_of(leads[i]), &number) ? 0 : i + 1;
	if (name.size < RUST_HASH_DIGITS)
		return name;

	struct span rest = span_slice(name, 0, name.size - RUST_HASH_DIGITS);
	return is_hex(span_skip(name, rest.size)) && span_drop_suffix(&rest, SPAN("::h")) ? rest
											  : name;
}

/* "$14/0x7f3c", "12" or "3f9a1c2e". */
static bool is_class_number(struct span text)
{
	bool has_digit = false;

	for (size_t i = 0; i < text.size; i++) {
		if (!isxdigit((unsigned char)text.data[i]) && !strchr("$/+.x", text.data[i]))
			return false;
		has_digit |= isdigit((unsigned char)text.data[i]) != 0;
	}
	return has_digit;
}

/* The JVM and its libraries number the classes that they generate: "A$$Lambda$14/0x7f3c.run". */
static struct span without_class_number(struct span name, struct buffer *scratch)
{
	static const char *const leads[] = {"$$Lambda",	      "CGLIB$$",
					    "$Proxy",	      "LambdaForm$MH",
					    "LambdaForm$DMH", "GeneratedMethodAccessor"};
	const char *dot = name.size ? memrchr(name.data, '.', name.size) : NULL;
	size_t method = dot ? (size_t)(dot - name.data) : 0;

	for (size_t i = 0; method && i < ARRAY_SIZE(leads); i++) {
		const char *lead = memmem(name.data, method, leads[i], strlen(leads[i]));
		size_t number = lead ? (size_t)(lead - name.data) + strlen(leads[i]) : method;

		if (!is_class_number(span_slice(name, number, method)))
			continue;
		scratch->size = 0;
		buffer_add(scratch, span_slice(name, 0, number));
		buffer_add(scratch, span_skip(name, method));
		return buffer_span(scratch);
	}
	return name;
}

static bool is_anonymous(struct span stem)
{
	static const char *const marks[] = {"anonymous", "<lambda>", "<genexpr>", "comp>",
					    "block in ", "block (",  "{closure",  "__ANON__"};

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (span_contains(stem, span_of(marks[i])))
			return true;
	return !stem.size;
}

struct place place_of_label(struct span label, struct buffer *scratch)
{
	struct place place = {.stem = label, .path = SPAN("")};
	uint32_t number;

	if (parse_parenthesized(label, &place) || parse_spaced(label, &place) ||
	    parse_trampoline(label, &place)) {
		place.is_anonymous = is_anonymous(place.stem);
	} else if (span_contains(label, SPAN("lambda$")) &&
		   drop_number(&place.stem, SPAN("$"), &number)) {
		/* javac numbers a class's lambdas through, so a new one shifts those after it. */
		place.line = number + 1;
		place.is_anonymous = true;
	}
	drop_closure_start(&place);
	place.stem = without_class_number(without_build_suffixes(place.stem), scratch);
	return place;
}
