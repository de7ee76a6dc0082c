/*
 * V8 places a function at the "(" of its parameters, an arrow function at its first token, and an
 * implicit constructor at `class`. A map knows only tokens, and the name that it has at that place
 * is mostly a parameter's. So we read the script around it for the token that gave the function
 * its name, check that against V8's name, and ask the map about exactly that token.
 */
#include "symbolize/source_maps/original.h"

#include <ctype.h>

/* How far we read from a function's place, and back from a constructor to its class. */
enum { HEADER_REACH = 1024, CLASS_REACH = 64 * 1024 };

/* The spans are of the script. */
struct header {
	const char *start;   /* of the first token that belongs to the function or names it */
	struct span name;    /* the token that names it; or empty */
	struct span object;  /* in `a.b.name = function`, the `a` */
	struct span keyword; /* `function`, where no name follows it */
};

static bool is_word_byte(char c)
{
	return isalnum((unsigned char)c) || (unsigned char)c >= 0x80 || (c && strchr("_$#\\", c));
}

static struct span text_before(const struct source_text *text, const char *at, size_t reach)
{
	size_t offset = (size_t)(at - text->bytes.data);

	return span_slice(text->bytes, offset > reach ? offset - reach : 0, offset);
}

static struct span text_from(const struct source_text *text, size_t offset)
{
	struct span rest = span_skip(text->bytes, offset);

	return rest.size > HEADER_REACH ? span_slice(rest, 0, HEADER_REACH) : rest;
}

/* A token is a word, or else one byte. */
static struct span take_first(struct span *text)
{
	size_t size = 0;

	*text = span_trim(*text);
	while (size < text->size && is_word_byte(text->data[size]))
		size++;

	struct span token = span_slice(*text, 0, size ?: text->size > 0);
	*text = span_skip(*text, token.size);
	return token;
}

static struct span take_last(struct span *text)
{
	size_t size = 0;

	*text = span_trim(*text);
	while (size < text->size && is_word_byte(text->data[text->size - 1 - size]))
		size++;

	struct span token = span_skip(*text, text->size - (size ?: text->size > 0));
	text->size -= token.size;
	return token;
}

/* `words` has a space between each two. */
static bool is_among(struct span token, const char *words)
{
	for (struct span rest = span_of(words); rest.size;)
		if (span_equal(token, span_cut(&rest, ' ')))
			return true;
	return false;
}

static bool is_word(struct span token)
{
	return token.size && is_word_byte(token.data[0]) && !isdigit((unsigned char)token.data[0]);
}

static bool drop_first(struct span *text, const char *words)
{
	struct span rest = *text;

	if (!is_among(take_first(&rest), words))
		return false;
	*text = rest;
	return true;
}

static bool drop_last(struct span *text, const char *words)
{
	struct span rest = *text;

	if (!is_among(take_last(&rest), words))
		return false;
	*text = rest;
	return true;
}

/* V8 puts "get " or the object in front of some names. */
static struct span last_word(struct span name)
{
	return take_last(&name);
}

/* `name = `, `a.b.name = ` or `name: ` at the end of `before`. */
static void read_binding(struct span before, struct span v8_name, struct header *header)
{
	if (!drop_last(&before, "= :"))
		return;

	struct span name = take_last(&before);
	if (!is_word(name) || !span_equal(name, last_word(v8_name)))
		return;
	header->name = name;
	header->start = name.data;
	while (drop_last(&before, "."))
		header->object = take_last(&before);
}

static void read_class(const struct source_text *text, const char *keyword, struct span v8_name,
		       struct header *header)
{
	struct span after = text_from(text, (size_t)(keyword - text->bytes.data));

	take_first(&after);

	struct span name = take_first(&after);
	if (span_equal(name, v8_name))
		header->name = name;
	else
		read_binding(text_before(text, keyword, HEADER_REACH), v8_name, header);
}

/* A brace in a string misleads this, but hardly to a class of the very name that V8 gave. */
static const char *find_enclosing_class(const struct source_text *text, const char *member)
{
	struct span before = text_before(text, member, CLASS_REACH);

	for (size_t depth = 1; depth && before.size;) {
		char c = before.data[--before.size];

		depth = depth + (c == '}') - (c == '{');
	}
	before = text_before(text, before.data + before.size, HEADER_REACH);
	for (struct span token; (token = take_last(&before)).size && !is_among(token, "{ } ;");)
		if (span_equal(token, SPAN("class")))
			return token.data;
	return NULL;
}

/* False if no function of that name can start there. */
static bool read_header(const struct source_text *text, size_t offset, struct span v8_name,
			struct header *header)
{
	const char *place = text->bytes.data + offset;
	struct span before = text_before(text, place, HEADER_REACH);
	struct span after = text_from(text, offset);
	struct span first = take_first(&after);

	*header = (struct header){.start = place};
	if (span_starts_with(v8_name, SPAN("<")))
		return true; /* such as <instance_members_initializer> */
	if (first.data != place || (before.size && is_word(first) && is_word_byte(place[-1])))
		return false;
	if (span_equal(first, SPAN("class"))) {
		read_class(text, place, v8_name, header);
		return true;
	}
	if (!span_equal(first, SPAN("("))) {
		read_binding(before, v8_name, header);
		return span_equal(first, SPAN("async")) ||
		       (is_word(first) && span_starts_with(span_trim(after), SPAN("=>")));
	}

	struct span rest = before;
	drop_last(&rest, "*");

	struct span word = take_last(&rest);
	if (span_equal(word, SPAN("function"))) {
		header->keyword = word;
		header->start = word.data;
		drop_last(&rest, "async");
		read_binding(rest, v8_name, header);
	} else if (span_equal(word, SPAN("constructor"))) {
		const char *class = find_enclosing_class(text, word.data);

		if (class)
			read_class(text, class, v8_name, header);
		header->start = word.data;
	} else if (!is_word(word)) {
		read_binding(before, v8_name, header);
	} else if (span_equal(word, last_word(v8_name))) {
		header->name = word;
		header->start = word.data;
	} else {
		/* An arrow function follows a keyword, or the name is spelled with escapes. */
		return is_among(word, "return yield await default else do case in of throw") ||
		       span_contains(word, SPAN("\\"));
	}
	return true;
}

static uint64_t position_of(const struct mapped_script *script, const char *at)
{
	return source_text_position(&script->text, (size_t)(at - script->text.bytes.data));
}

static const struct map_segment *segment_at(const struct mapped_script *script, const char *at)
{
	uint64_t position = position_of(script, at);
	const struct map_segment *segment = source_map_find(&script->map, position);

	return segment && segment->generated == position ? segment : NULL;
}

/* Empty if the map lacks the source's content. */
static struct span source_from(const struct source_map *map, const struct map_segment *segment)
{
	const struct source_text *content = &map->sources.items[segment->source].content;
	size_t offset;

	if (!source_text_offset(content, text_position(segment->line, segment->column), &offset))
		return SPAN("");
	return text_from(content, offset);
}

/* Tools give a node's first token as its name, and map code of their own to any statement. */
static bool is_name(struct span name)
{
	return name.size &&
	       !is_among(name,
			 "abstract async await case catch class const constructor default do "
			 "else export for function if import let new private protected public "
			 "return static super switch this throw typeof var void while yield");
}

/* What the source calls the identifier at `at`; or empty. */
static struct span name_at(const struct mapped_script *script, const char *at)
{
	const struct map_segment *segment = segment_at(script, at);

	if (!segment)
		return SPAN("");

	struct span listed = interner_get(&script->map.strings, segment->name);
	struct span source = source_from(&script->map, segment);
	struct span word = take_first(&source);

	/* A parameter, which is where an arrow function starts. */
	if (span_starts_with(span_trim(source), SPAN("=>")))
		return SPAN("");
	if (listed.size) {
		bool lacks_hash =
			span_starts_with(word, SPAN("#")) && span_equal(span_skip(word, 1), listed);

		return lacks_hash ? word : is_name(listed) ? listed : SPAN("");
	}
	return is_word(word) && is_name(word) && drop_first(&source, "( < = : { extends implements")
		       ? word
		       : SPAN("");
}

/* A minifier drops the name of a function that it moves to its only use. */
static struct span dropped_name(const struct mapped_script *script, struct span keyword,
				const char *parameters)
{
	const struct map_segment *segment = segment_at(script, keyword.data);
	struct span source = segment ? source_from(&script->map, segment) : SPAN("");

	while (drop_first(&source, "export default async"))
		;
	if (drop_first(&source, "function")) {
		drop_first(&source, "*");

		struct span name = take_first(&source);
		if (is_word(name))
			return name;
	}

	/* ECMA-426 has such a function's name on its parenthesis. */
	segment = segment_at(script, parameters);
	return segment && segment->name ? name_at(script, parameters) : SPAN("");
}

static void add_name(const struct mapped_script *script, const struct header *header,
		     const char *place, struct span v8_name, struct buffer *out)
{
	struct span name =
		header->keyword.size ? dropped_name(script, header->keyword, place) : SPAN("");

	if (name.size) {
		buffer_add(out, name);
		return;
	}
	if (header->name.size)
		name = name_at(script, header->name.data);
	if (!name.size) {
		buffer_add(out, v8_name);
		return;
	}

	struct span prefix = span_slice(v8_name, 0, v8_name.size - header->name.size);
	struct span rest = prefix;
	if (header->object.size && span_equal(take_first(&rest), header->object)) {
		struct span object = name_at(script, header->object.data);

		buffer_add(out, object);
		if (object.size)
			prefix = rest;
	}
	buffer_add(out, prefix);
	buffer_add(out, name);
}

enum original_result original_function_find(const struct mapped_script *script,
					    struct script_function function,
					    struct original_function *ret, struct buffer *ret_name)
{
	const struct source_map *map = &script->map;
	uint64_t position = text_position(function.line - 1, function.column - 1);
	const struct map_segment *segment = NULL;
	struct header header;
	size_t offset;

	/* The script's own code, which in a bundle is that of many sources. */
	if (function.line == 1 && function.column <= 1 &&
	    span_equal(function.name, SPAN("(anonymous)"))) {
		if (map->sources.count != 1 || !map->sources.items[0].url)
			return ORIGINAL_NONE;
		*ret = (struct original_function){0, 1, function.column};
		buffer_add(ret_name, function.name);
		return ORIGINAL_FOUND;
	}
	if (function.column) {
		if (!source_text_offset(&script->text, position, &offset) ||
		    !read_header(&script->text, offset, function.name, &header))
			return ORIGINAL_MISMATCH;

		/* A segment that starts before the header may be of the file before. */
		segment = source_map_find(map, position);
		if (segment && segment->generated >= position_of(script, header.start)) {
			*ret = (struct original_function){segment->source, segment->line + 1,
							  segment->column + 1};
			add_name(script, &header, script->text.bytes.data + offset, function.name,
				 ret_name);
			return ORIGINAL_FOUND;
		}
	}

	/* Some maps know only lines. */
	segment = source_map_find_line(map, function.line - 1);
	if (!segment || segment->generated > position)
		return ORIGINAL_NONE;
	*ret = (struct original_function){segment->source, segment->line + 1};
	buffer_add(ret_name, function.name);
	return ORIGINAL_FOUND;
}

uint32_t original_line_find(const struct mapped_script *script, uint32_t source, uint32_t line,
			    uint32_t column)
{
	const struct map_segment *segment =
		column ? source_map_find(&script->map, text_position(line - 1, column - 1))
		       : source_map_find_line(&script->map, line - 1);

	return segment && segment->source == source ? segment->line + 1 : 0;
}
