/*
 * Reads JSON from a stream, one value at a time, in memory that does not grow with the input.
 *
 * The caller mirrors the document, and must take or skip every value. Asking for the wrong type
 * skips the value. After a syntax error or at the end of the input every call gives false or
 * nothing, so loops end by themselves and one json_check() is enough.
 */
#pragma once

#include "base/buffer.h"
#include "base/stream.h"
#include "base/vec.h"

enum { JSON_MAX_NESTING = 1 << 18, JSON_MAX_STRING = STREAM_MAX_LINE };

enum json_type { JSON_NOTHING, JSON_OBJECT, JSON_ARRAY, JSON_STRING, JSON_NUMBER, JSON_LITERAL };

struct json {
	struct stream *in;
	struct span rest; /* of what was last peeked at */
	size_t peeked_size;
	uint64_t line_breaks;

	VEC(char) closers; /* '}' or ']' for each open container */
	bool wants_comma;
	struct buffer text;

	struct error *failure;
	bool is_cut_short; /* the input ended inside a value; no failure */
};

void json_init(struct json *json, struct stream *in);
void json_deinit(struct json *json);

/* The type of the next value, which stays to be taken. */
enum json_type json_peek(struct json *json);

bool json_enter_object(struct json *json);
bool json_enter_array(struct json *json);

/* Moves to the next value of the innermost container, or leaves it and gives false. */
bool json_next_key(struct json *json, struct span *ret);
bool json_next_item(struct json *json);

/* A string, unescaped, or a number as it is written. Texts and keys last until the next call. */
struct span json_text(struct json *json);

/* A number, also one in quotes. */
bool json_number(struct json *json, double *ret);

/* The same for a whole number, exactly. */
bool json_integer(struct json *json, int64_t *ret);

/* Takes any value. */
bool json_is_true(struct json *json);

void json_skip(struct json *json);

/* Whether only blanks are left. For use after the outermost value. */
bool json_is_at_end(struct json *json);

/* How many bytes have been taken. */
uint64_t json_offset(const struct json *json);

/* Ends the reading with an error at the current place. */
void json_fail(struct json *json, const char *format, ...) PRINTF_LIKE(2, 3);

/* For a value that was not as expected, which is no fault if the input ended inside it. */
void json_fail_unless_cut(struct json *json, const char *text);

/* Hands over the error, if there was one. Call it last. */
struct error *json_check(struct json *json);
