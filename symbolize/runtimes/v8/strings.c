#include "symbolize/runtimes/v8/strings.h"

#include <sys/param.h>

#include "base/utf16.h"
#include "base/utf8.h"

/* The bits of a string's instance type. */
enum {
	SHAPE_MASK = 7,
	SHAPE_FLAT = 0,
	SHAPE_CONCATENATED = 1,
	SHAPE_EXTERNAL = 2,
	SHAPE_SLICED = 3,
	SHAPE_THIN = 5,
	IS_ONE_BYTE = 8,
	IS_UNCACHED = 16, /* external, and only a virtual call tells where its characters are */
	FIRST_OTHER_TYPE = 128,
};

enum { FIRST_FIELD = 16, SECOND_FIELD = 24 };

enum {
	UNITS_PER_READ = 64 * 1024,
	MOST_PIECES = 256 * 1024,
	LONGEST_SOURCE = 256 * 1024 * 1024,
	MOST_LINES = 4 * 1024 * 1024,
};

/* The units of `string` from `start` on, `count` of them. */
struct piece {
	uint64_t string;
	uint32_t start, count;
};

/* Gives a string's characters, in order and a bounded run at a time. */
struct string_reader {
	const struct v8_heap *heap;
	VEC(struct piece) pending; /* the next is last */
	size_t piece_count;
	bool failed;

	/* What is left of a flat string. A large one has no type while the collector promotes it.
	 */
	uint64_t characters;
	size_t unit_size, units_left;
	struct buffer run;
};

static void string_reader_deinit(struct string_reader *reader)
{
	vec_deinit(&reader->pending);
	buffer_deinit(&reader->run);
}

bool v8_is_string(const struct v8_heap *heap, uint64_t object)
{
	return v8_type(heap, object) < FIRST_OTHER_TYPE;
}

uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string)
{
	return (uint32_t)v8_field(heap, string, V8_STRING_LENGTH);
}

static void push_piece(struct string_reader *reader, uint64_t string, uint32_t start,
		       uint32_t count)
{
	if (count)
		vec_push(&reader->pending, (struct piece){string, start, count});
}

static bool open_flat(struct string_reader *reader, struct piece piece, uint32_t type,
		      uint64_t characters)
{
	reader->unit_size = type & IS_ONE_BYTE ? 1 : 2;
	reader->characters = characters + piece.start * reader->unit_size;
	reader->units_left = piece.count;
	return true;
}

/* Finds its characters, or puts what it is made of in its place. */
static bool open_piece(struct string_reader *reader, struct piece piece)
{
	const struct v8_heap *heap = reader->heap;
	uint32_t type = v8_type(heap, piece.string);
	uint64_t first = v8_field(heap, piece.string, FIRST_FIELD);
	uint64_t second = v8_field(heap, piece.string, SECOND_FIELD);

	if (type >= FIRST_OTHER_TYPE || ++reader->piece_count > MOST_PIECES ||
	    (uint64_t)piece.start + piece.count > v8_string_length(heap, piece.string))
		return false;
	switch (type & SHAPE_MASK) {
	case SHAPE_FLAT:
		return open_flat(reader, piece, type, piece.string - 1 + FIRST_FIELD);
	case SHAPE_EXTERNAL:
		return !(type & IS_UNCACHED) && open_flat(reader, piece, type, second);
	case SHAPE_THIN:
		push_piece(reader, first, piece.start, piece.count);
		return true;
	case SHAPE_SLICED:
		push_piece(reader, first, piece.start + (uint32_t)(second >> 32), piece.count);
		return true;
	case SHAPE_CONCATENATED: {
		uint32_t split = v8_string_length(heap, first);
		uint32_t in_first = piece.start < split ? MIN(piece.count, split - piece.start) : 0;

		push_piece(reader, second, piece.start + in_first - split, piece.count - in_first);
		push_piece(reader, first, piece.start, in_first);
		return true;
	}
	default:
		return false;
	}
}

/* The number of units in the next run; 0 at the end, or after a failure. */
static size_t next_run(struct string_reader *reader)
{
	while (!reader->units_left && reader->pending.count && !reader->failed)
		reader->failed =
			!open_piece(reader, reader->pending.items[--reader->pending.count]);

	size_t count = MIN(reader->units_left, UNITS_PER_READ);
	reader->run.size = 0;
	if (count && !target_memory_append(reader->heap->memory, reader->characters,
					   count * reader->unit_size, &reader->run))
		reader->failed = true;
	reader->characters += count * reader->unit_size;
	reader->units_left -= count;
	return reader->failed ? 0 : count;
}

static int32_t unit_at(const struct string_reader *reader, size_t index)
{
	const uint8_t *bytes = (const uint8_t *)reader->run.data;

	return reader->unit_size == 1 ? bytes[index] : bytes[2 * index] | bytes[2 * index + 1] << 8;
}

bool v8_string_append(const struct v8_heap *heap, uint64_t string, struct buffer *out)
{
	SCOPED(string_reader_deinit) struct string_reader reader = {heap};
	uint32_t length = v8_string_length(heap, string);
	int32_t units[V8_LONGEST_NAME];
	size_t count = 0;

	push_piece(&reader, string, 0, MIN(length, V8_LONGEST_NAME));
	for (size_t run; (run = next_run(&reader));)
		for (size_t i = 0; i < run; i++)
			units[count++] = unit_at(&reader, i);
	for (size_t i = 0; i < count; i++) {
		int32_t character = units[i];

		i += i + 1 < count && utf16_join(&character, units[i + 1]);
		utf8_add_char(out, character);
	}
	if (length > V8_LONGEST_NAME)
		buffer_add(out, SPAN("..."));
	return !reader.failed && v8_is_string(heap, string);
}

/* ECMAScript's line terminators. */
static bool ends_line(int32_t unit)
{
	return unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029;
}

bool v8_string_find_lines(const struct v8_heap *heap, uint64_t string, u32_vec *ret)
{
	SCOPED(string_reader_deinit) struct string_reader reader = {heap};
	uint32_t length = v8_string_length(heap, string);
	uint32_t position = 0;
	uint32_t after_return = 0;

	if (length > LONGEST_SOURCE || !v8_is_string(heap, string))
		return false;
	push_piece(&reader, string, 0, length);
	for (size_t run; ret->count <= MOST_LINES && (run = next_run(&reader));) {
		for (size_t i = 0; i < run; i++) {
			int32_t unit = unit_at(&reader, i);

			position++;
			if (!ends_line(unit))
				continue;
			if (unit == '\n' && position == after_return)
				ret->count--;
			after_return = unit == '\r' ? position + 1 : 0;
			vec_push(ret, position);
		}
	}
	return position == length;
}
