/*
 * A name is read as a row of parts: a pair of brackets with all that is in it, an operator, or
 * one byte. So "::" and " as " are never found within brackets, and the "<" of "operator<" and the
 * ">" of "->" are no brackets.
 */
#include "render/short_name.h"

#include <ctype.h>

#define OPERATOR SPAN("operator")
#define SCOPE SPAN("::")

/* As in "<<A as B>::C as D>::f". A bound keeps the work linear in the name's size. */
enum { MOST_NESTED_TRAITS = 4 };

static bool is_at(struct span name, size_t at, struct span text)
{
	return span_starts_with(span_skip(name, at), text);
}

static bool is_one_of(struct span name, size_t at, const char *set)
{
	return at < name.size && name.data[at] && strchr(set, name.data[at]);
}

static bool is_in_word(struct span name, size_t at)
{
	return at < name.size && (isalnum((uint8_t)name.data[at]) || name.data[at] == '_');
}

/* The end of the operator at `at`, if it is written with brackets; else of the one byte. */
static size_t token_end(struct span name, size_t at)
{
	static const char *const symbols[] = {
		"<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">",
	};

	if (is_at(name, at, SPAN("->")) || is_at(name, at, SPAN("<=")) ||
	    is_at(name, at, SPAN(">=")))
		return at + 2;
	if (!is_at(name, at, OPERATOR) || (at && is_in_word(name, at - 1)))
		return at + 1;

	at += OPERATOR.size;
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		if (!is_at(name, at, span_of(symbols[i])))
			continue;

		/* LLVM writes "operator< <char>" with no blank. */
		size_t end = at + strlen(symbols[i]);
		return end - (name.data[end - 1] == '<' && is_in_word(name, end));
	}
	return at;
}

/* Angle brackets are not counted within others, or after ")", where they may be comparisons. */
static size_t part_end(struct span name, size_t at)
{
	size_t angles = 0;
	size_t others = 0;

	do {
		size_t end = token_end(name, at);

		if (end == at + 1 && is_one_of(name, at, "([{")) {
			others++;
		} else if (end == at + 1 && others) {
			others -= is_one_of(name, at, ")]}");
			while (!others && angles && name.data[at] == ')' &&
			       is_one_of(name, end, "<"))
				end++;
		} else if (end == at + 1 && name.data[at] == '<') {
			angles++;
		} else if (end == at + 1 && name.data[at] == '>' && angles) {
			angles--;
		}
		at = end;
	} while (at < name.size && (angles || others));
	return at;
}

/* Where `text` first stands outside brackets, or the name's size. */
static size_t find(struct span name, struct span text)
{
	size_t at = 0;

	while (at < name.size && !is_at(name, at, text))
		at = part_end(name, at);
	return at;
}

void short_name_without_folders(struct buffer *out, struct span name)
{
	buffer_add(out, span_cut(&name, ' ')); /* the function's own word */
	while (name.size) {
		struct span word = span_cut(&name, ' ');

		buffer_add(out, span_drop_prefix(&word, SPAN("(")) ? SPAN(" (") : SPAN(" "));
		buffer_add(out,
			   span_contains(word, SPAN("::operator/")) ? word : span_basename(word));
	}
}

/* Takes the type in angle brackets, and what precedes it, off the front of a Rust path. */
static bool take_self_type(struct span *path, struct span *ret)
{
	size_t start = is_one_of(*path, 0, "<") ? 0 : find(*path, SPAN("::<impl ")) + SCOPE.size;
	if (start >= path->size)
		return false;

	size_t end = part_end(*path, start);
	if (!is_at(*path, end, SCOPE))
		return false;

	struct span type = span_slice(*path, start + 1, end - 1);
	if (span_drop_prefix(&type, SPAN("impl ")) && find(type, SPAN(" for ")) < type.size)
		type = span_skip(type, find(type, SPAN(" for ")) + strlen(" for "));
	*ret = span_slice(type, 0, find(type, SPAN(" as ")));
	*path = span_skip(*path, end);
	return true;
}

void short_name_without_trait(struct buffer *out, struct span name)
{
	struct span tails[MOST_NESTED_TRAITS];
	size_t count = 0;

	for (struct span type; count < ARRAY_SIZE(tails) && take_self_type(&name, &type);
	     name = type)
		tails[count++] = name;
	buffer_add(out, name);
	while (count)
		buffer_add(out, tails[--count]);
}

void short_name_without_arguments(struct buffer *out, struct span name)
{
	for (size_t at = 0, end; at < name.size; at = end) {
		/* Not "(anonymous namespace)", nor the file in "f (b.py)". */
		bool is_list = name.data[at] == '<' ||
			       (name.data[at] == '(' && at && !is_one_of(name, at - 1, " :"));

		/* A lambda's parameters are within its braces. */
		end = name.data[at] == '{' ? at + 1 : part_end(name, at);
		if (is_list && end - at > 3 && is_one_of(name, end - 1, ">)"))
			buffer_printf(out, "%c…%c", name.data[at], name.data[end - 1]);
		else
			buffer_add(out, span_slice(name, at, end));
	}
}

struct span short_name_without_outer_scope(struct span name)
{
	size_t end = find(name, SCOPE);

	return span_skip(name, end < name.size ? end + SCOPE.size : end);
}

static bool is_closure(struct span scope)
{
	static const char *const openings[] = {"{lambda",  "'lambda", "$_",
					       "{closure", "{{",      "{shim"};

	for (size_t i = 0; i < ARRAY_SIZE(openings); i++)
		if (span_starts_with(scope, span_of(openings[i])))
			return true;
	return false;
}

size_t short_name_scopes_size(struct span name)
{
	size_t size = 0;
	bool is_after_closure = false;

	for (struct span rest = name; rest.size; rest = short_name_without_outer_scope(rest)) {
		bool calls_closure = is_after_closure && span_starts_with(rest, SPAN("operator()"));

		is_after_closure = is_closure(rest);
		if (!is_after_closure && !calls_closure && rest.data[0] != '<')
			size = name.size - rest.size;

		/* The scopes in "operator std::string" are those of a type. */
		if (span_starts_with(rest, SPAN("operator ")))
			break;
	}
	return size;
}

size_t short_name_package_size(struct span name)
{
	size_t at = 0;

	if (span_contains(name, SPAN(" ")))
		return 0;
	while (at < name.size && islower((uint8_t)name.data[at])) {
		while (is_in_word(name, at))
			at++;
		if (!is_one_of(name, at++, "."))
			return 0;
	}

	struct span method = span_skip(name, at);
	struct span class = span_cut(&method, '.');
	return class.size && isupper((uint8_t) class.data[0]) && method.size ? at : 0;
}
