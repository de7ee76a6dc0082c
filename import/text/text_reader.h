/*
 * What the readers of text formats share: the profile being built, the limits on it, the rules by
 * which text becomes a frame, and the count of lines that could not be read.
 */
#pragma once

#include "base/buffer.h"
#include "base/words.h"
#include "import/format.h"

struct text_reader {
	const struct import_job *job;
	struct profile *profile;
	struct error *failure; /* once set, no more lines come */

	struct interner texts; /* each is made into a frame only once */
	u32_vec frame_of_text;
	struct buffer scratch;

	u32_vec leaf_first; /* the stack being read, for formats that start at the leaf */
	uint64_t first_skipped_line;
};

void text_reader_init(struct text_reader *reader, const struct import_job *job);
void text_reader_deinit(struct text_reader *reader);

static inline bool text_reader_line(struct text_reader *reader, struct span *ret)
{
	return !reader->failure && stream_line(reader->job->in, ret);
}

/* Ends the reading with an error at the current line. */
void text_reader_fail(struct text_reader *reader, const char *format, ...) PRINTF_LIKE(2, 3);

/* Counts the current line as unreadable. */
void text_reader_skip_line(struct text_reader *reader);

/* The same for an earlier line. */
void text_reader_skip_line_at(struct text_reader *reader, uint64_t line_number);

/* Whether `text` was given a frame before, by text_reader_remember(). */
bool text_reader_recall(const struct text_reader *reader, struct span text, frame_id *ret);
frame_id text_reader_remember(struct text_reader *reader, struct span text, frame_id frame);

/* The frame as it is, but that no name becomes "[unknown]" and special names get their kinds. */
frame_id text_reader_frame(struct text_reader *reader, struct named_frame frame);

/* The frame for a linker's symbol: demangled, unless raw names are asked for. */
frame_id text_reader_symbol(struct text_reader *reader, struct named_frame frame);

/* The frame for code that has no symbol: its module's base name, in one pair of brackets. */
frame_id text_reader_module_frame(struct text_reader *reader, struct span module,
				  enum frame_kind kind);

/* profile_push(), within the limits on depth and size. */
stack_id text_reader_push(struct text_reader *reader, stack_id caller, frame_id frame);

/* Adds the next frame outwards to the stack being read. */
void text_reader_add_caller(struct text_reader *reader, frame_id frame);

/* Puts "[truncated]" at the root of the stack being read. */
void text_reader_add_truncation(struct text_reader *reader);

/* The stack being read, which starts afresh. */
stack_id text_reader_take_stack(struct text_reader *reader);

/* Hands over the profile or the failure, and warns of skipped lines. */
struct error *text_reader_finish(struct text_reader *reader, struct profile **ret);

/* `name` less a trailing "+0x1f". */
struct span without_hex_offset(struct span name);

/* A thread's name may start with '#', so a comment has a blank after it. */
static inline bool is_comment(struct span line)
{
	return span_drop_prefix(&line, SPAN("#")) && (!line.size || is_blank(line.data[0]));
}

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}
