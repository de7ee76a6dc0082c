#include "import/java/jfr_chunk.h"

#include <endian.h>
#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/quantity.h"

enum { HEADER_SIZE = 68, HAS_COMPRESSED_INTEGERS = 1, METADATA_EVENT = 0, CHECKPOINT_EVENT = 1 };

enum {
	MAX_CHUNK_SIZE = 1 << 30,
	MAX_NESTING = 16,

	/* Many methods may share one long name. Real chunks stay below a tenth of this. */
	MAX_EXPANSION = 64,
};

_Static_assert(JFR_NAME_COUNT <= 32, "a record has a bit for each name");

static void fail(struct jfr_chunk *chunk, uint64_t offset, const char *format, ...)
	PRINTF_LIKE(3, 4);

static void fail(struct jfr_chunk *chunk, uint64_t offset, const char *format, ...)
{
	AUTO(free) char *cause = chunk->failure ? NULL : FORMATTED(format);

	if (cause)
		chunk->failure = error_new("offset %" PRIu64 ": %s", offset, cause);
}

static struct cursor cursor_from(const struct jfr_chunk *chunk, size_t at)
{
	struct cursor in = cursor_over(span_skip(chunk->bytes, at));

	in.origin = chunk->origin + at;
	return in;
}

static size_t place_in_chunk(const struct jfr_chunk *chunk, const struct cursor *in)
{
	return in->origin + in->at - chunk->origin;
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than MAX_NESTING */
static void take_fields(struct jfr_chunk *chunk, const struct jfr_type *type, struct cursor *in,
			unsigned depth, struct jfr_record *ret);

/* Gives it if it is a number. Every value takes a byte at least, which bounds all loops. */
static uint64_t take_value(struct jfr_chunk *chunk, const struct jfr_type *type, struct cursor *in,
			   unsigned depth)
{
	uint64_t key = 0;

	switch (type->layout) {
	case JFR_BYTE:
		return cursor_u8(in);
	case JFR_INTEGER:
		return jfr_integer(in);
	case JFR_FLOAT:
		cursor_skip(in, sizeof(float));
		break;
	case JFR_DOUBLE:
		cursor_skip(in, sizeof(double));
		break;
	case JFR_STRING:
		jfr_string(in, NULL, &key);
		break;
	case JFR_STRUCT:
		take_fields(chunk, type, in, depth + 1, NULL);
	}
	return 0;
}

static uint64_t take_item(struct jfr_chunk *chunk, const struct jfr_field *field, struct cursor *in,
			  unsigned depth)
{
	return field->is_constant ? jfr_integer(in) : take_value(chunk, field->type, in, depth);
}

static void take_fields(struct jfr_chunk *chunk, const struct jfr_type *type, struct cursor *in,
			unsigned depth, struct jfr_record *ret)
{
	if (!type->field_count || depth > MAX_NESTING) {
		fail(chunk, in->origin + in->at, "the type %.*s %s", SPAN_ARG(type->name),
		     type->field_count ? "is nested deeper than the limit of 16" : "has no fields");
		cursor_fail(in);
	}
	for (uint32_t i = 0; i < type->field_count && !in->failed; i++) {
		const struct jfr_field *field = &chunk->types.fields.items[type->first_field + i];
		struct jfr_value value = {field, field->is_array ? jfr_integer(in) : 0};

		value.at = place_in_chunk(chunk, in);
		if (!field->is_array)
			value.number = take_item(chunk, field, in, depth);
		else
			for (uint64_t left = value.number; left && !in->failed; left--)
				take_item(chunk, field, in, depth);
		if (ret && !in->failed) {
			ret->names |= 1U << field->name;
			ret->values[field->name] = value;
		}
	}
}
/* NOLINTEND(misc-no-recursion) */

static void check_value(struct jfr_chunk *chunk, const struct jfr_type *type,
			const struct cursor *in)
{
	if (in->failed)
		fail(chunk, in->origin + in->failed_at,
		     "a %.*s is damaged: it does not fit its type", SPAN_ARG(type->name));
}

void jfr_read(struct jfr_chunk *chunk, const struct jfr_type *type, struct cursor *in,
	      struct jfr_record *ret)
{
	ret->names = 0;
	take_fields(chunk, type, in, 0, ret);
	check_value(chunk, type, in);
}

struct cursor jfr_content(const struct jfr_chunk *chunk, struct jfr_value value)
{
	return cursor_from(chunk, value.at);
}

static struct jfr_constant *find_constant(const struct jfr_chunk *chunk,
					  const struct jfr_type *type, uint64_t key)
{
	const uint64_t *number = idmap_find(&chunk->pools.items[type->number].numbers, key);

	return number ? &chunk->constants.items[*number - 1] : NULL;
}

struct jfr_constant *jfr_find(const struct jfr_chunk *chunk, struct jfr_value value)
{
	if (!value.field || !value.field->is_constant || value.field->is_array)
		return NULL;
	return find_constant(chunk, value.field->type, value.number);
}

static bool spend(struct jfr_chunk *chunk, const struct jfr_constant *constant)
{
	if (!constant || chunk->failure)
		return false;
	if (constant->size > chunk->budget) {
		fail(chunk, chunk->origin,
		     "the chunk's names expand past the limit of %d times its size", MAX_EXPANSION);
		return false;
	}
	chunk->budget -= constant->size;
	return true;
}

bool jfr_open(struct jfr_chunk *chunk, struct jfr_value value, struct jfr_record *ret)
{
	const struct jfr_constant *constant = jfr_find(chunk, value);

	ret->names = 0;
	if (!spend(chunk, constant))
		return false;

	struct cursor in = cursor_from(chunk, constant->at);
	jfr_read(chunk, value.field->type, &in, ret);
	return true;
}

bool jfr_add_text(struct jfr_chunk *chunk, struct jfr_value value, struct buffer *out)
{
	const struct jfr_field *field = value.field;
	struct cursor in = jfr_content(chunk, value);

	for (unsigned depth = 0; field && !field->is_array && depth < MAX_NESTING; depth++) {
		const struct jfr_type *type = field->type;
		uint64_t key = field->is_constant ? jfr_integer(&in) : 0;

		if (!field->is_constant && type->layout == JFR_STRING &&
		    !jfr_string(&in, out, &key))
			return true;
		if (field->is_constant || type->layout == JFR_STRING) {
			const struct jfr_constant *constant = find_constant(chunk, type, key);

			if (!spend(chunk, constant))
				return false;
			in = cursor_from(chunk, constant->at);
		}
		if (type->layout == JFR_STRING)
			return !jfr_string(&in, out, &key);
		field = type->layout == JFR_STRUCT && type->field_count
				? &chunk->types.fields.items[type->first_field]
				: NULL;
	}
	return false;
}

uint64_t jfr_ticks_to_ns(const struct jfr_chunk *chunk, uint64_t ticks)
{
	unsigned __int128 ns = (unsigned __int128)ticks * NS_PER_SECOND / chunk->ticks_per_second;

	return (uint64_t)MIN(ns, INT64_MAX);
}

uint64_t jfr_time_ns(const struct jfr_chunk *chunk, uint64_t ticks)
{
	if ((int64_t)(ticks - chunk->start_ticks) >= 0)
		return chunk->start_ns + jfr_ticks_to_ns(chunk, ticks - chunk->start_ticks);

	uint64_t before_ns = jfr_ticks_to_ns(chunk, chunk->start_ticks - ticks);
	return chunk->start_ns - MIN(before_ns, chunk->start_ns);
}

/* An event's size includes the bytes that give it. On failure, nothing is taken. */
static bool take_event(struct cursor *events, uint64_t *ret_type_id, struct cursor *ret)
{
	struct cursor ahead = *events, rest = *events;

	*ret = cursor_part(&rest, jfr_integer(&ahead));
	jfr_integer(ret);
	*ret_type_id = jfr_integer(ret);
	if (!ret->failed)
		*events = rest;
	return !ret->failed;
}

struct cursor jfr_events(const struct jfr_chunk *chunk)
{
	return cursor_from(chunk, MIN(HEADER_SIZE, chunk->bytes.size));
}

bool jfr_next_event(const struct jfr_chunk *chunk, struct cursor *events,
		    const struct jfr_type **ret_type, struct cursor *ret)
{
	for (uint64_t id = 0; !chunk->failure && take_event(events, &id, ret);) {
		*ret_type = id > CHECKPOINT_EVENT ? jfr_type_by_id(&chunk->types, id) : NULL;
		if (*ret_type)
			return true;
	}
	return false;
}

static void read_pool(struct jfr_chunk *chunk, struct cursor *in)
{
	uint64_t offset = in->origin + in->at;
	uint64_t id = jfr_integer(in);
	const struct jfr_type *type = jfr_type_by_id(&chunk->types, id);

	if (!type) {
		fail(chunk, offset, "constants of type %" PRIu64 ", which the metadata lacks", id);
		return;
	}
	for (uint64_t left = jfr_integer(in); left && !in->failed; left--) {
		uint64_t *number =
			idmap_slot(&chunk->pools.items[type->number].numbers, jfr_integer(in));
		size_t at = place_in_chunk(chunk, in);

		take_value(chunk, type, in, 0);
		if (*number)
			continue; /* the JDK's reader also takes the first */
		vec_push(&chunk->constants,
			 (struct jfr_constant){(uint32_t)at,
					       (uint32_t)(place_in_chunk(chunk, in) - at)});
		*number = chunk->constants.count;
	}
	check_value(chunk, type, in);
}

static void read_checkpoint(struct jfr_chunk *chunk, struct cursor in)
{
	for (int i = 0; i < 3; i++)
		jfr_integer(&in); /* its time, its duration, and the way to the one before */
	cursor_u8(&in);
	for (uint64_t left = jfr_integer(&in); left && !in.failed && !chunk->failure; left--)
		read_pool(chunk, &in);
	if (in.failed || cursor_left(&in))
		fail(chunk, in.origin, "a checkpoint's constants do not add up to its size");
}

static void index_events(struct jfr_chunk *chunk)
{
	struct cursor events = jfr_events(chunk), event;

	for (size_t i = 0; i < chunk->types.all.count; i++)
		vec_push(&chunk->pools, (struct jfr_pool){0});
	for (uint64_t id = 0; !chunk->failure && take_event(&events, &id, &event);) {
		const struct jfr_type *type = jfr_type_by_id(&chunk->types, id);

		if (id == CHECKPOINT_EVENT)
			read_checkpoint(chunk, event);
		else if (id != METADATA_EVENT && type)
			chunk->pools.items[type->number].event_count++;
		else if (id != METADATA_EVENT && !chunk->is_cut_short)
			fail(chunk, event.origin,
			     "an event of type %" PRIu64 ", which the metadata lacks", id);
	}
}

static bool starts_chunk(struct span bytes)
{
	return span_starts_with(bytes, SPAN("FLR\0\0\2\0"));
}

/* Finds where the events end, and the last metadata among them, which has all that earlier ones
 * have. */
static struct error *find_metadata(struct jfr_chunk *chunk, struct cursor *ret)
{
	struct cursor events = jfr_events(chunk), event;
	bool meets_chunk = false;

	for (uint64_t id = 0; !meets_chunk && take_event(&events, &id, &event);) {
		if (id == METADATA_EVENT)
			*ret = event;
		meets_chunk = chunk->is_cut_short &&
			      starts_chunk(span_skip(chunk->bytes, place_in_chunk(chunk, &events)));
	}
	if (!chunk->is_cut_short && cursor_left(&events))
		return error_new("offset %" PRIu64 ": an event's size does not fit its chunk",
				 events.origin + events.at);
	if (!chunk->is_cut_short && !ret->size)
		return error_new("offset %" PRIu64 ": the chunk has no metadata", chunk->origin);
	chunk->bytes.size = place_in_chunk(chunk, &events);
	if (meets_chunk)
		chunk->taken_size = chunk->bytes.size;
	return NULL;
}

/* Gives the chunk's size, or 0 if the JVM did not get to finish it. */
static struct error *read_header(struct jfr_chunk *chunk, struct cursor in, uint64_t *ret_size)
{
	cursor_skip(&in, JFR_MAGIC.size);

	unsigned major = be16toh(cursor_u16(&in));
	unsigned minor = be16toh(cursor_u16(&in));
	uint64_t size = be64toh(cursor_u64(&in));

	cursor_skip(&in, 2 * sizeof(uint64_t)); /* where the last checkpoint and metadata are */
	chunk->start_ns = be64toh(cursor_u64(&in));
	chunk->duration_ns = be64toh(cursor_u64(&in));
	chunk->start_ticks = be64toh(cursor_u64(&in));
	chunk->ticks_per_second = be64toh(cursor_u64(&in));

	bool is_finished = !cursor_u8(&in) && size;
	cursor_skip(&in, 2);
	uint8_t flags = cursor_u8(&in);

	if (major != 2)
		return error_new(
			"JFR version %u.%u; we read version 2, which JDK 11 and later write", major,
			minor);
	if (size > MAX_CHUNK_SIZE)
		return error_new("a chunk is larger than the limit of %s",
				 format_size(MAX_CHUNK_SIZE).text);
	*ret_size = is_finished ? size : 0;
	if ((is_finished && size < HEADER_SIZE) || !chunk->ticks_per_second ||
	    chunk->start_ns > INT64_MAX || chunk->duration_ns > INT64_MAX)
		return error_new("the chunk's header is damaged");
	if (!(flags & HAS_COMPRESSED_INTEGERS))
		return error_new("the chunk's integers are not compressed, as every JDK's are");
	return NULL;
}

static struct error *peek_chunk(struct jfr_chunk *chunk, struct stream *in)
{
	struct span bytes = stream_peek(in, HEADER_SIZE);
	uint64_t size = 0;

	if (span_common_prefix_size(bytes, JFR_MAGIC) < MIN(bytes.size, JFR_MAGIC.size))
		return error_new("no JFR chunk starts here");
	if (bytes.size >= HEADER_SIZE) {
		struct error *err = read_header(chunk, cursor_over(bytes), &size);
		if (err)
			return err;
		bytes = stream_peek(in, size ?: MAX_CHUNK_SIZE);
	}
	chunk->is_cut_short = bytes.size && (!size || bytes.size < size);
	chunk->taken_size = MIN(bytes.size, size ?: MAX_CHUNK_SIZE);
	chunk->bytes = span_slice(bytes, 0, chunk->taken_size);
	chunk->budget = MAX_EXPANSION * (uint64_t)chunk->taken_size;
	return NULL;
}

static void forget_constants(struct jfr_chunk *chunk)
{
	vec_foreach (pool, &chunk->pools)
		idmap_deinit(&pool->numbers);
	chunk->pools.count = chunk->constants.count = 0;
}

struct error *jfr_chunk_next(struct jfr_chunk *chunk, struct stream *in)
{
	struct cursor metadata = {0};

	forget_constants(chunk);
	jfr_types_deinit(&chunk->types);
	stream_skip(in, chunk->taken_size);
	chunk->origin = stream_offset(in);

	struct error *err = peek_chunk(chunk, in);
	if (err || !chunk->bytes.size)
		return error_wrap(err, "offset %" PRIu64, chunk->origin);
	err = find_metadata(chunk, &metadata);
	if (err || !metadata.size)
		return err;
	err = jfr_types_read(&chunk->types, metadata);
	if (err)
		return err;
	index_events(chunk);
	return TAKE(chunk->failure);
}

void jfr_chunk_deinit(struct jfr_chunk *chunk)
{
	forget_constants(chunk);
	vec_deinit(&chunk->pools);
	vec_deinit(&chunk->constants);
	jfr_types_deinit(&chunk->types);
	error_free(chunk->failure);
}
