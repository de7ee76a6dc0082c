/* Picks words and values out of lines of text. */
#pragma once

#include "base/span.h"

/* Takes the first word off `text`, and trims what is left. */
static inline struct span take_first_word(struct span *text)
{
	struct span all = span_trim(*text);
	size_t end = 0;

	while (end < all.size && !is_blank(all.data[end]))
		end++;
	*text = span_trim(span_skip(all, end));
	return span_slice(all, 0, end);
}

/* The same from the other end. */
static inline struct span take_last_word(struct span *text)
{
	struct span all = span_trim(*text);
	size_t start = all.size;

	while (start && !is_blank(all.data[start - 1]))
		start--;
	*text = span_trim(span_slice(all, 0, start));
	return span_skip(all, start);
}

/* False for an empty word. */
static inline bool consists_of(struct span word, const char *set)
{
	for (size_t i = 0; i < word.size; i++)
		if (!word.data[i] || !strchr(set, word.data[i]))
			return false;
	return word.size;
}

/* What follows `key` in the first record that starts with it. */
static inline struct span value_after_key(struct span records, char separator, const char *key)
{
	while (records.size) {
		struct span record = span_cut(&records, separator);

		if (span_drop_prefix(&record, span_of(key)))
			return record;
	}
	return SPAN("");
}
