#include "symbolize/demangle.h"

#include <ctype.h>
#include <setjmp.h>

/* libiberty declares helpers that we don't use, under names that base/ has too. */
#define xmemdup libiberty_xmemdup
#undef ARRAY_SIZE
#include <libiberty/demangle.h>
#undef xmemdup

enum {
	MAX_MANGLED_SIZE = 4096, /* libiberty takes stack in proportion */
	MAX_DEMANGLED_SIZE = 32 * 1024,
	RUST_HASH_DIGITS = 16,
};

struct output {
	struct buffer *text;
	jmp_buf too_long;
};

/* Back references can double the output every few bytes, and libiberty has no way to be stopped. */
static void add_piece(const char *piece, size_t size, void *context)
{
	struct output *out = context;

	if (out->text->size + size > MAX_DEMANGLED_SIZE)
		longjmp(out->too_long, 1);
	buffer_add(out->text, (struct span){piece, size});
}

/* An old-style Rust name is valid C++ too. Only its ending, 17h<hash>E, tells it apart. */
static bool is_rust(const char *symbol)
{
	if (symbol[1] == 'R')
		return true;
	for (const char *at = symbol; (at = strstr(at, "17h")); at++) {
		const char *hash = at + strlen("17h");

		if (strspn(hash, "0123456789abcdef") != RUST_HASH_DIGITS)
			continue;

		const char *end = hash + RUST_HASH_DIGITS;

		if (end[0] == 'E' && (!end[1] || end[1] == '.'))
			return true;
	}
	return false;
}

static bool run_demangler(const char *symbol, struct buffer *text)
{
	struct output out = {.text = text};

	text->size = 0;
	if (setjmp(out.too_long))
		return false;
	if (is_rust(symbol))
		return rust_demangle_callback(symbol, DMGL_NO_OPTS, add_piece, &out);
	return cplus_demangle_v3_callback(symbol, DMGL_NO_RECURSE_LIMIT, add_piece, &out);
}

static bool is_symbol_char(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '.' || c == '$';
}

struct span demangle(struct span name, struct buffer *scratch)
{
	if (!span_starts_with(name, SPAN("_Z")) && !span_starts_with(name, SPAN("_R")))
		return name;

	char symbol[MAX_MANGLED_SIZE + 1];
	size_t size = 0;

	for (; size < name.size && name.data[size] != '@'; size++) {
		if (size == MAX_MANGLED_SIZE || !is_symbol_char(name.data[size]))
			return name;
		symbol[size] = name.data[size];
	}
	symbol[size] = '\0';
	if (!run_demangler(symbol, scratch) || !scratch->size)
		return name;
	buffer_add(scratch, span_skip(name, size)); /* @plt, or a version */
	return buffer_span(scratch);
}
