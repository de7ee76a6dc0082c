#include "profile/match/path_key.h"

#include <ctype.h>

enum { SHORTEST_HEX_HASH = 6, SHORTEST_RELEASE_ID = 7, BASE64_HASH_SIZE = 8 };

static bool is_separator(char c)
{
	return c == '/' || c == '\\';
}

struct span path_take_last(struct span *folders)
{
	struct span whole = *folders;

	while (folders->size && !is_separator(folders->data[folders->size - 1]))
		folders->size--;

	struct span last = span_skip(whole, folders->size);
	folders->size -= folders->size > 0;
	return last;
}

/* Takes the letters and digits at its start off `rest`, or else one other character. */
static struct span take_word(struct span *rest)
{
	size_t size = 0;

	while (size < rest->size && isalnum((unsigned char)rest->data[size]))
		size++;

	struct span word = span_slice(*rest, 0, size ?: 1);
	*rest = span_skip(*rest, word.size);
	return word;
}

/* A time stamp is one too. */
static bool is_hex_id(struct span word, size_t shortest)
{
	bool has_digit = false;

	for (size_t i = 0; i < word.size; i++) {
		if (!isxdigit((unsigned char)word.data[i]))
			return false;
		has_digit |= isdigit((unsigned char)word.data[i]) != 0;
	}
	return word.size >= shortest && (has_digit || word.size > SHORTEST_RELEASE_ID);
}

static bool has_release_id(struct span folder)
{
	while (folder.size)
		if (is_hex_id(take_word(&folder), SHORTEST_RELEASE_ID))
			return true;
	return false;
}

void path_key_add_any_release(struct buffer *out, struct span path)
{
	struct span parent = SPAN("");

	for (struct span folder = span_cut(&path, '/');; folder = span_cut(&path, '/')) {
		if (!path.size) {
			buffer_add(out, folder);
			return;
		}

		bool is_release = has_release_id(folder) ||
				  (span_equal(parent, SPAN("releases")) && folder.size &&
				   isdigit((unsigned char)folder.data[folder.size - 1]));
		buffer_add(out, is_release ? SPAN("*") : folder);
		buffer_add_char(out, '/');
		parent = folder;
	}
}

/* Rollup, Vite and esbuild end a script's name in the like of "-BxK3p_9a". */
static void drop_base64_hash(struct span *name)
{
	bool is_word = true;

	if (name->size <= BASE64_HASH_SIZE)
		return;

	size_t start = name->size - BASE64_HASH_SIZE;
	for (size_t i = start; i < name->size; i++) {
		unsigned char c = (unsigned char)name->data[i];

		if (!isalnum(c) && c != '_' && c != '-')
			return;
		is_word &= !isdigit(c) && (i == start || !isupper(c));
	}
	if (!is_word && (name->data[start - 1] == '-' || name->data[start - 1] == '.'))
		name->size = start;
}

static void add_without_hashes(struct buffer *out, struct span name)
{
	static const char *const endings[] = {".js", ".mjs", ".cjs"};
	struct span ending = SPAN("");

	for (size_t i = 0; i < ARRAY_SIZE(endings) && !ending.size; i++) {
		if (span_drop_suffix(&name, span_of(endings[i]))) {
			ending = span_of(endings[i]);
			drop_base64_hash(&name);
		}
	}
	while (name.size) {
		struct span word = take_word(&name);

		if (!is_hex_id(word, SHORTEST_HEX_HASH))
			buffer_add(out, word);
	}
	buffer_add(out, ending);
}

static bool holds_packages(struct span folder)
{
	return span_equal(folder, SPAN("node_modules")) ||
	       span_equal(folder, SPAN("site-packages")) ||
	       span_equal(folder, SPAN("dist-packages"));
}

struct span path_key_add_name(struct buffer *out, struct span path)
{
	struct span folders = span_cut(&path, '?'); /* a URL's query is for caches */
	struct span name = path_take_last(&folders);

	for (struct span outer = folders; outer.size;) {
		size_t end = outer.size;

		if (holds_packages(path_take_last(&outer))) {
			buffer_add(out, span_skip(folders, end));
			buffer_add_char(out, '/');
			folders = outer;
			break;
		}
	}
	add_without_hashes(out, name);
	return folders;
}
