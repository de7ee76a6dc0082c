#include "symbolize/source_maps/source_map.h"

#include <errno.h>
#include <limits.h>

#include "base/bisect.h"
#include "base/json.h"
#include "symbolize/source_maps/url.h"

enum { MAX_SECTION_DEPTH = 8, BYTES_PER_STRING = 48 };
enum { FIELD_GENERATED, FIELD_SOURCE, FIELD_LINE, FIELD_COLUMN, FIELD_NAME, FIELD_COUNT };
enum { VLQ_BITS = 5, VLQ_CONTINUES = 1 << VLQ_BITS };

struct parser {
	struct json json;
	struct source_map *map;
	size_t room;
	bool is_too_large;
};

/* The members of one map. They come in any order, so `mappings` is decoded last. */
struct members {
	u32_vec urls, names;
	VEC(struct source_text) contents;
	uint32_t root;
	struct buffer mappings;
	bool has_mappings, has_sections;
};

static void members_deinit(struct members *members)
{
	vec_deinit(&members->urls);
	vec_deinit(&members->names);
	vec_foreach (content, &members->contents)
		source_text_deinit(content);
	vec_deinit(&members->contents);
	buffer_deinit(&members->mappings);
}

size_t source_map_cost(const struct source_map *map)
{
	return map->segments.count * sizeof(struct map_segment) +
	       map->sources.count * sizeof(struct map_source) + map->strings.byte_count +
	       map->strings.entries.count * BYTES_PER_STRING + map->content_cost;
}

/* `pending` bytes are not in the map yet. Content does not count, since it can be left out. */
static bool has_room(struct parser *parser, size_t pending)
{
	if (source_map_cost(parser->map) - parser->map->content_cost + pending > parser->room) {
		parser->is_too_large = true;
		json_fail(&parser->json, "too large");
	}
	return !parser->json.failure;
}

/* What is no string, or too long to be a name or a path, reads as empty. */
static uint32_t read_string(struct parser *parser)
{
	bool is_string = json_peek(&parser->json) == JSON_STRING;
	struct span text = json_text(&parser->json);

	return is_string && text.size <= PATH_MAX ? interner_add(&parser->map->strings, text) : 0;
}

static void read_strings(struct parser *parser, u32_vec *ids)
{
	if (json_enter_array(&parser->json))
		while (json_next_item(&parser->json) &&
		       has_room(parser, ids->count * sizeof(uint32_t)))
			vec_push(ids, read_string(parser));
}

static void read_contents(struct parser *parser, struct members *members)
{
	struct json *json = &parser->json;

	if (!json_enter_array(json))
		return;
	while (json_next_item(json) &&
	       has_room(parser, members->contents.count * sizeof(struct source_text))) {
		struct span text = json_text(json);
		size_t cost = source_text_cost(text.size);
		struct source_text content = {0};

		if (parser->map->content_cost + cost <= parser->room) {
			source_text_init(&content, text);
			parser->map->content_cost += cost;
		}
		vec_push(&members->contents, content);
	}
}

/* Adds a base64 VLQ to `*field`, which has to stay within 31 bits. */
static bool add_vlq(struct span *text, int64_t *field)
{
	uint64_t value = 0;
	int digit = VLQ_CONTINUES;

	for (unsigned shift = 0; digit & VLQ_CONTINUES; shift += VLQ_BITS) {
		digit = text->size ? base64_digit(text->data[0]) : -1;
		if (digit < 0 || (shift > 32 && digit % VLQ_CONTINUES))
			return false;
		if (shift <= 32)
			value |= (uint64_t)(digit % VLQ_CONTINUES) << shift;
		*text = span_skip(*text, 1);
	}
	*field += value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
	return *field >= 0 && *field <= INT32_MAX;
}

/* `fields` has the previous segment's values. Gives what is wrong, or NULL. */
static const char *add_segment(struct source_map *map, const struct members *members,
			       struct span text, uint32_t line, int64_t fields[FIELD_COUNT])
{
	size_t count = 0;

	for (; text.size && count < FIELD_COUNT; count++)
		if (!add_vlq(&text, &fields[count]))
			return "a number that is damaged or out of range";
	if (text.size || (count != 1 && count < FIELD_NAME))
		return "a segment that has not 1, 4 or 5 fields";
	if (count > FIELD_SOURCE && (size_t)fields[FIELD_SOURCE] >= members->urls.count)
		return "a source that is not listed";
	if (count > FIELD_NAME && (size_t)fields[FIELD_NAME] >= members->names.count)
		return "a name that is not listed";

	bool has_source = count > FIELD_SOURCE && members->urls.items[fields[FIELD_SOURCE]];
	vec_push(&map->segments,
		 (struct map_segment){
			 text_position(line, (uint32_t)fields[FIELD_GENERATED]),
			 has_source ? (uint32_t)map->sources.count + (uint32_t)fields[FIELD_SOURCE]
				    : NO_SOURCE,
			 (uint32_t)fields[FIELD_LINE], (uint32_t)fields[FIELD_COLUMN],
			 count > FIELD_NAME ? members->names.items[fields[FIELD_NAME]] : 0});
	return NULL;
}

static void add_members(struct parser *parser, struct members *members)
{
	struct source_map *map = parser->map;
	struct span rest = buffer_span(&members->mappings);
	int64_t fields[FIELD_COUNT] = {0};

	for (uint32_t line = 0; rest.size && !parser->json.failure; line++) {
		fields[FIELD_GENERATED] = 0;
		for (struct span group = span_cut(&rest, ';'); group.size && has_room(parser, 0);) {
			const char *fault =
				add_segment(map, members, span_cut(&group, ','), line, fields);

			if (fault)
				json_fail(&parser->json, "the mappings of line %u have %s",
					  line + 1, fault);
		}
	}
	for (size_t i = 0; i < members->urls.count && has_room(parser, 0); i++) {
		vec_push(&map->sources, (struct map_source){members->root, members->urls.items[i]});
		if (i < members->contents.count) {
			vec_last(&map->sources).content = members->contents.items[i];
			members->contents.items[i] = (struct source_text){0};
		}
	}
}

static bool read_offset(struct json *json, uint64_t *ret)
{
	int64_t line = -1, column = -1;

	if (!json_enter_object(json))
		return false;
	for (struct span key; json_next_key(json, &key);) {
		if (span_equal(key, SPAN("line")))
			json_integer(json, &line);
		else if (span_equal(key, SPAN("column")))
			json_integer(json, &column);
		else
			json_skip(json);
	}
	*ret = text_position((uint32_t)line, (uint32_t)column);
	return line >= 0 && line <= INT32_MAX && column >= 0 && column <= INT32_MAX;
}

static void read_map(struct parser *parser, unsigned depth);

/* NOLINTNEXTLINE(misc-no-recursion): to MAX_SECTION_DEPTH */
static void read_section(struct parser *parser, unsigned depth)
{
	struct json *json = &parser->json;
	struct source_map *map = parser->map;
	size_t first = map->segments.count;
	bool has_offset = false, has_map = false;
	uint64_t offset = 0;

	/* This ends the last segment of the section before. */
	vec_push(&map->segments, (struct map_segment){.source = NO_SOURCE});
	if (json_enter_object(json)) {
		for (struct span key; json_next_key(json, &key);) {
			if (span_equal(key, SPAN("offset"))) {
				has_offset = read_offset(json, &offset);
			} else if (span_equal(key, SPAN("map"))) {
				has_map = true;
				read_map(parser, depth + 1);
			} else {
				json_skip(json);
			}
		}
	}
	if (!has_offset || !has_map)
		json_fail(json, "a section lacks its offset or its map");
	for (size_t i = first; i < map->segments.count; i++) {
		uint64_t *generated = &map->segments.items[i].generated;

		*generated += position_line(*generated) ? text_position(position_line(offset), 0)
							: offset;
		if (*generated & ~text_position(INT32_MAX, INT32_MAX))
			json_fail(json, "a section's offset is out of range");
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): to MAX_SECTION_DEPTH */
static void read_map(struct parser *parser, unsigned depth)
{
	SCOPED(members_deinit) struct members members = {0};
	struct json *json = &parser->json;
	int64_t version = 0;

	if (depth > MAX_SECTION_DEPTH)
		json_fail(json, "sections are nested more than %d deep", MAX_SECTION_DEPTH);

	bool is_object = json_enter_object(json);
	for (struct span key; is_object && json_next_key(json, &key);) {
		if (span_equal(key, SPAN("version"))) {
			json_integer(json, &version);
		} else if (span_equal(key, SPAN("sourceRoot"))) {
			members.root = read_string(parser);
		} else if (span_equal(key, SPAN("sources"))) {
			read_strings(parser, &members.urls);
		} else if (span_equal(key, SPAN("names"))) {
			read_strings(parser, &members.names);
		} else if (span_equal(key, SPAN("sourcesContent"))) {
			read_contents(parser, &members);
		} else if (span_equal(key, SPAN("mappings"))) {
			members.has_mappings = json_peek(json) == JSON_STRING;
			buffer_add(&members.mappings, json_text(json));
		} else if (span_equal(key, SPAN("sections"))) {
			members.has_sections = json_enter_array(json);
			while (members.has_sections && json_next_item(json) && has_room(parser, 0))
				read_section(parser, depth);
		} else {
			json_skip(json);
		}
	}
	if (json->is_cut_short)
		return;
	if (version != 3 || (!members.has_mappings && !members.has_sections))
		json_fail(json, "not a source map of version 3");
	else if (!members.has_sections)
		add_members(parser, &members);
}

/* Of two at one position, one with a source holds, and of those one with a name. */
static int compare_segments(const void *left, const void *right)
{
	const struct map_segment *a = left, *b = right;

	return COMPARE(a->generated, b->generated) ?:
	       COMPARE(b->source, a->source) ?: COMPARE(a->name, b->name);
}

static void drop_contents(struct source_map *map)
{
	vec_foreach (source, &map->sources)
		source_text_deinit(&source->content);
	map->content_cost = 0;
}

struct error *source_map_parse(struct source_map *map, struct span json, size_t room)
{
	span_drop_prefix(&json, SPAN("\xef\xbb\xbf"));

	/* Servers put this line in front, so that the map cannot be run as a script. */
	if (span_starts_with(json, SPAN(")]}'")))
		span_cut(&json, '\n');

	/* A stream would also decompress, and so get around the limit on a file's size. */
	json = span_trim(json);
	if (!span_starts_with(json, SPAN("{")))
		return error_new("not a JSON object");

	AUTO(stream_free) struct stream *in = stream_from_memory(json);
	struct parser parser = {.map = map, .room = room};

	interner_add(&map->strings, SPAN(""));
	json_init(&parser.json, in);
	read_map(&parser, 0);
	if (!parser.json.is_cut_short && !json_is_at_end(&parser.json))
		json_fail(&parser.json, "more follows the end of the JSON");
	has_room(&parser, 0);

	struct error *err = json_check(&parser.json);
	if (parser.json.is_cut_short) {
		error_free(err);
		err = error_new("the JSON is cut short");
	} else if (parser.is_too_large) {
		err->code = EFBIG;
	}
	json_deinit(&parser.json);
	if (err) {
		source_map_deinit(map);
		return err;
	}
	if (source_map_cost(map) > room)
		drop_contents(map);
	vec_sort(&map->segments, compare_segments);
	return NULL;
}

void source_map_deinit(struct source_map *map)
{
	drop_contents(map);
	vec_deinit(&map->segments);
	vec_deinit(&map->sources);
	interner_deinit(&map->strings);
	*map = (struct source_map){0};
}

const struct map_segment *source_map_find(const struct source_map *map, uint64_t generated)
{
	const struct map_segment *segment = vec_floor(&map->segments, generated, generated);

	if (!segment || position_line(segment->generated) != position_line(generated))
		return NULL;
	return segment->source == NO_SOURCE ? NULL : segment;
}

const struct map_segment *source_map_find_line(const struct source_map *map, uint32_t line)
{
	const struct map_segment *last = source_map_find(map, text_position(line, UINT32_MAX));

	if (!last)
		return NULL;

	uint64_t start = text_position(line, 0);
	const struct map_segment *first = vec_floor(&map->segments, generated, start);
	if (!first || first->generated < start)
		first = first ? first + 1 : map->segments.items;
	return first->source == last->source && first->line == last->line ? first : NULL;
}

void source_map_locate(const struct source_map *map, uint32_t source, struct span base,
		       struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer url = {0};
	struct span root = interner_get(&map->strings, map->sources.items[source].root);

	buffer_add(&url, root);
	if (root.size && !span_ends_with(root, SPAN("/")))
		buffer_add_char(&url, '/');
	buffer_add(&url, interner_get(&map->strings, map->sources.items[source].url));
	url_resolve(base, buffer_span(&url), out);
}
