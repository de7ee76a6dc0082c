#include "symbolize/source_maps/url.h"

#include <ctype.h>

#include "base/quantity.h"

/* The comment may follow code. One with a quote in it may as well be the end of a string. */
static struct span url_in_line(struct span line)
{
	const struct span key = SPAN("sourceMappingURL=");
	const char *at;

	for (struct span rest = line; (at = memmem(rest.data, rest.size, key.data, key.size));) {
		struct span opening = span_trim(span_slice(rest, 0, (size_t)(at - rest.data)));

		rest = span_skip(rest, (size_t)(at - rest.data) + key.size);
		if (span_contains(rest, key) || (!span_drop_suffix(&opening, SPAN("#")) &&
						 !span_drop_suffix(&opening, SPAN("@"))))
			continue;
		if (!span_ends_with(opening, SPAN("//")) &&
		    !(span_ends_with(opening, SPAN("/*")) && span_drop_suffix(&rest, SPAN("*/"))))
			break;
		if (span_contains(rest, SPAN("\"")) || span_contains(rest, SPAN("'")) ||
		    span_contains(rest, SPAN("`")))
			break;
		return span_trim(rest);
	}
	return SPAN("");
}

struct span url_of_source_map(struct span script)
{
	while ((script = span_trim(script)).size) {
		const char *line_break = memrchr(script.data, '\n', script.size);
		size_t start = line_break ? (size_t)(line_break - script.data) : 0;
		struct span line = span_trim(span_skip(script, start));
		struct span url = url_in_line(line);

		if (url.size || !span_starts_with(line, SPAN("//")))
			return url;
		script.size = start;
	}
	return SPAN("");
}

int base64_digit(char c)
{
	if (c >= 'A' && c <= 'Z')
		return c - 'A';
	if (c >= 'a' && c <= 'z')
		return c - 'a' + 26;
	if (c >= '0' && c <= '9')
		return c - '0' + 52;
	return c == '+' ? 62 : c == '/' ? 63 : -1;
}

static void add_unescaped(struct buffer *out, struct span text)
{
	for (size_t i = 0; i < text.size; i++) {
		uint64_t byte = (unsigned char)text.data[i];

		if (byte == '%' && i + 2 < text.size &&
		    parse_hex(span_slice(text, i + 1, i + 3), &byte))
			i += 2;
		buffer_add_char(out, (char)byte);
	}
}

bool url_decode_data(struct span url, struct buffer *out)
{
	uint32_t bits = 0;
	unsigned bit_count = 0;

	if (!span_ends_with(span_cut(&url, ','), SPAN(";base64"))) {
		add_unescaped(out, url);
		return true;
	}
	while (span_drop_suffix(&url, SPAN("=")))
		;
	for (size_t i = 0; i < url.size; i++) {
		int digit = base64_digit(url.data[i]);

		if (digit < 0)
			return false;
		bits = bits << 6 | (uint32_t)digit;
		bit_count += 6;
		if (bit_count >= 8) {
			bit_count -= 8;
			buffer_add_char(out, (char)(bits >> bit_count));
		}
	}
	return true;
}

static bool is_scheme_byte(char c)
{
	return isalnum((unsigned char)c) || c == '+' || c == '-' || c == '.';
}

/* Takes "scheme:" and any "//host" off the front. */
static struct span take_origin(struct span *url)
{
	struct span whole = *url;
	size_t size = 0;

	while (size < whole.size && is_scheme_byte(whole.data[size]))
		size++;
	*url = span_skip(whole, size);
	if (!size || !isalpha((unsigned char)whole.data[0]) || !span_drop_prefix(url, SPAN(":")))
		*url = whole;
	if (span_drop_prefix(url, SPAN("//")))
		while (url->size && url->data[0] != '/')
			*url = span_skip(*url, 1);
	return span_slice(whole, 0, whole.size - url->size);
}

static void add_without_dots(struct buffer *out, struct span path)
{
	size_t start = out->size;

	while (path.size) {
		struct span part = span_cut(&path, '/');

		if (span_equal(part, SPAN(".."))) {
			while (out->size > start && out->data[--out->size] != '/')
				;
		} else if (part.size && !span_equal(part, SPAN("."))) {
			buffer_add_char(out, '/');
			buffer_add(out, part);
		}
	}
}

void url_resolve(struct span base, struct span reference, struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer path = {0};
	struct span origin = take_origin(&reference);
	bool is_absolute = span_starts_with(reference, SPAN("/"));

	if (origin.size && !span_equal(origin, SPAN("file://"))) {
		buffer_add(out, origin);
		(is_absolute ? add_without_dots : buffer_add)(out, reference);
		return;
	}
	if (!is_absolute)
		buffer_add(&path, span_slice(base, 0, base.size - span_basename(base).size));
	add_unescaped(&path, reference);
	add_without_dots(out, buffer_span(&path));
}
