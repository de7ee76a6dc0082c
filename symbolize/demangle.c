#include "symbolize/demangle.h"

#include <ctype.h>
#include <setjmp.h>

#include "base/vec.h"

/* libiberty declares helpers that we don't use, under names that base/ has too. */
#define xmemdup libiberty_xmemdup
#undef ARRAY_SIZE
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Fedora's place for it */
#endif
#undef xmemdup

enum {
	MAX_MANGLED_SIZE = 4096, /* libiberty takes stack in proportion */
	MAX_DEMANGLED_SIZE = 32 * 1024,
	RUST_HASH_DIGITS = 16,
	MAX_BINDER_DIGITS = 3,
	MAX_AMBIGUITIES = 10,
	MAX_TREE_SIZE = MAX_DEMANGLED_SIZE,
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

/*
 * The three checks below refuse the names on which libiberty would work for ages and print nothing.
 * Here, it counts through the lifetimes of a Rust function or dyn type, however many are claimed.
 */
static bool has_endless_binder(const char *symbol)
{
	for (const char *at = symbol; (at = strchr(at + 1, 'G'));) {
		size_t digits = 0;

		while (isalnum((unsigned char)at[1 + digits]))
			digits++;
		if ((at[-1] == 'F' || at[-1] == 'D') && digits > MAX_BINDER_DIGITS &&
		    at[1 + digits] == '_')
			return true;
	}
	return false;
}

/* In a conversion operator, each template parameter with arguments doubles the parsing. */
static bool has_endless_ambiguity(const char *symbol)
{
	size_t count = 0;

	for (const char *at = strstr(symbol, "cv"); at && (at = strchr(at + 1, 'T'));)
		count += !strncmp(at + 1 + strspn(at + 1, "0123456789"), "_I", 2);
	return count > MAX_AMBIGUITIES;
}

static bool is_leaf(const struct demangle_component *node)
{
	switch (node->type) {
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
		return true;
	default:
		return false;
	}
}

/* Before it prints a pack expansion, it searches the whole tree below, with every repetition. */
static bool has_endless_pack(const char *symbol)
{
	if (!strstr(symbol, "Dp") && !strstr(symbol, "sp") && !strstr(symbol, "sZ") &&
	    !strstr(symbol, "sP"))
		return false;

	AUTO(free) void *nodes = NULL;
	SCOPED(vec_deinit) VEC(const struct demangle_component *) pending = {0};
	size_t nodes_size = 2 * strlen(symbol) * sizeof(struct demangle_component);
	size_t size = 0;

	vec_push(&pending, cplus_demangle_v3_components(symbol, DMGL_NO_RECURSE_LIMIT, &nodes));
	while (nodes && pending.count && size <= MAX_TREE_SIZE) {
		const struct demangle_component *node = pending.items[--pending.count];

		/* Some kinds of node keep a number in the place of a child. */
		if ((uintptr_t)node - (uintptr_t)nodes >= nodes_size || is_leaf(node))
			continue;
		vec_push(&pending, node->u.s_binary.left);
		vec_push(&pending, node->u.s_binary.right);
		size++;
	}
	return size > MAX_TREE_SIZE;
}

static bool run_demangler(const char *symbol, struct buffer *text)
{
	struct output out = {.text = text};

	text->size = 0;
	if (setjmp(out.too_long))
		return false;
	if (is_rust(symbol))
		return !(symbol[1] == 'R' && has_endless_binder(symbol)) &&
		       rust_demangle_callback(symbol, DMGL_NO_OPTS, add_piece, &out);
	return !has_endless_ambiguity(symbol) && !has_endless_pack(symbol) &&
	       cplus_demangle_v3_callback(symbol, DMGL_NO_RECURSE_LIMIT, add_piece, &out);
}

static bool is_symbol_char(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '.' || c == '$';
}

struct span demangle(struct span name, struct buffer *scratch)
{
	if (!may_be_mangled(name))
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
