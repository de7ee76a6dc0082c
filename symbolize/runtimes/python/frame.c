/* Names a Python frame, and finds its line in the three formats that CPython has had. */
#include "base/cursor.h"
#include "base/utf8.h"
#include "bpf/shared/runtimes/python.h"
#include "symbolize/runtimes/interpreter_walk.h"
#include "symbolize/runtimes/python/python.h"

/* Kinds of entry in a location table (Objects/locations.md in CPython's source). */
enum { ONE_LINE_FORM = 10, NO_COLUMN_FORM = 13, LONG_FORM = 14, NO_LOCATION = 15 };

enum { ENTRY_START = 0x80, NO_LINE_IN_3_10 = 0x80 };

static uint32_t moved(uint32_t line, uint8_t signed_change)
{
	return line + signed_change - (signed_change & 0x80 ? 0x100 : 0);
}

/* Pairs of bytes: how far on the next change of line is, and by how much it changes. */
static uint32_t line_in_3_9(struct cursor table, uint32_t line, uint32_t offset)
{
	for (uint32_t start = 0; cursor_left(&table) >= 2;) {
		start += cursor_u8(&table);
		if (start > offset)
			break;
		line = moved(line, cursor_u8(&table));
	}
	return line;
}

/* Pairs of bytes: the length of a run, and how its line differs from the one before. */
static uint32_t line_in_3_10(struct cursor table, uint32_t line, uint32_t offset)
{
	for (uint32_t end = 0; end <= offset && cursor_left(&table) >= 2;) {
		end += cursor_u8(&table);

		uint8_t change = cursor_u8(&table);
		if (change != NO_LINE_IN_3_10)
			line = moved(line, change);
	}
	return line;
}

/* Six bits to a byte, least first; the lowest bit of the whole is the sign. */
static uint32_t read_signed_varint(struct cursor *in)
{
	uint32_t value = 0;

	for (unsigned shift = 0; shift < 32; shift += 6) {
		uint8_t byte = cursor_u8(in);

		value |= (uint32_t)(byte & 0x3f) << shift;
		if (!(byte & 0x40))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

static uint32_t line_in_locations(struct cursor table, uint32_t line, uint32_t position)
{
	for (uint32_t end = 0; end <= position && cursor_left(&table);) {
		uint8_t byte = cursor_u8(&table);
		unsigned form = byte >> 3 & 15;

		if (!(byte & ENTRY_START))
			continue; /* columns */
		end += (byte & 7U) + 1;
		if (form == NO_COLUMN_FORM || form == LONG_FORM)
			line += read_signed_varint(&table);
		else if (form >= ONE_LINE_FORM && form != NO_LOCATION)
			line += form - ONE_LINE_FORM;
	}
	return line;
}

static uint32_t find_line(struct code_view view, uint32_t position)
{
	struct cursor table = cursor_over(view.lines);
	uint32_t first = view.code->details[PYTHON_FIRST_LINE];

	if (view.code->version == 9)
		return line_in_3_9(table, first, position * 2);
	if (view.code->version == 10)
		return line_in_3_10(table, first, position * 2);
	return line_in_locations(table, first, position);
}

/* A str holds whole code points, of one, two or four bytes each. */
static void add_characters(struct buffer *out, struct span characters, size_t width)
{
	if (width != 1 && width != 2 && width != 4)
		return;
	for (size_t at = 0; at + width <= characters.size; at += width) {
		int32_t code_point = 0;

		memcpy(&code_point, characters.data + at, width);
		utf8_add_char(out, code_point);
	}
}

struct named_frame python_name_frame(struct code_view view, uint32_t position,
				     struct buffer *scratch)
{
	/* From 3.13, a frame of the interpreter's own stands between a caller and __init__. */
	if (span_equal(view.name, SPAN("__init__")) && span_equal(view.file, view.name))
		return (struct named_frame){0};

	uint32_t widths = view.code->details[PYTHON_WIDTHS];
	SCOPED(buffer_deinit) struct buffer file = {0};

	add_characters(scratch, view.name, widths & 0xff);
	add_characters(&file, view.file, widths >> 8);
	return interpreted_frame(scratch, buffer_span(&file), find_line(view, position));
}
