/*
 * Backtraces of gdb, and of pstack and gstack, which are scripts around it:
 *
 *     Thread 2 (Thread 0x7f00 (LWP 102) "app"):
 *     #0  0x00007f0000001000 in read () from /lib64/libc.so.6
 *     #1  0x0000000000401100 in reader (arg=0x0) at app.c:12
 *
 * On a terminal gdb wraps a frame over several lines. All else that it prints is passed over.
 */
#include <ctype.h>

#include "base/log.h"
#include "base/quantity.h"
#include "import/text/thread_dump.h"

#define SIGNAL_FRAME SPAN("<signal handler called>")
#define NO_BREAK_SPACE SPAN("\xc2\xa0")

struct gdb_reader {
	struct thread_dump dump;
	struct buffer frame; /* its lines so far, joined */
	uint64_t frame_line; /* where it starts; 0 if no frame is being read */

	bool has_heading;     /* the stack being read */
	bool has_addresses;   /* which `set print address off` hides */
	bool follows_signal;  /* the next frame is one that a signal interrupted */
	bool announces_frame; /* the next #0 only says where a thread stands */
	u32_vec inlined;      /* indexes of frames */

	struct idmap bare_counts; /* by stack: how often it came with no heading */
};

static void gdb_reader_deinit(struct gdb_reader *reader)
{
	text_reader_deinit(&reader->dump.text);
	buffer_deinit(&reader->frame);
	vec_deinit(&reader->inlined);
	idmap_deinit(&reader->bare_counts);
}

static bool starts_with_place(struct span text)
{
	return span_starts_with(text, SPAN("at ")) || span_starts_with(text, SPAN("from "));
}

/* `text` follows a " (". Names have those too, as in `std::function<void ()>::operator()`. */
static bool opens_arguments(struct span text)
{
	if (span_drop_prefix(&text, SPAN(")")) || span_drop_prefix(&text, SPAN("...)")))
		return !text.size ||
		       (span_drop_prefix(&text, SPAN(" ")) && starts_with_place(text));
	span_drop_prefix(&text, SPAN(" ")); /* where two lines were joined */
	while (text.size && (isalnum((unsigned char)text.data[0]) || (text.data[0] & 0x80) ||
			     consists_of(span_slice(text, 0, 1), "_@~$.#&")))
		text = span_skip(text, 1);
	return span_starts_with(text, SPAN("="));
}

/* Takes the function off `text`, and leaves the arguments and the place. */
static bool take_function(struct span *text, struct span *ret)
{
	for (size_t i = 1; i + 1 < text->size; i++) {
		if (text->data[i] == ' ' && text->data[i + 1] == '(' &&
		    opens_arguments(span_skip(*text, i + 2))) {
			*ret = span_slice(*text, 0, i);
			*text = span_skip(*text, i);
			return true;
		}
	}
	return false;
}

/* From the right, since arguments may hold any text. */
static void read_place(struct span text, struct named_frame *frame)
{
	for (size_t i = text.size; i-- && !span_ends_with(text, SPAN(")"));) {
		struct span place = span_skip(text, i);

		if (span_drop_prefix(&place, SPAN(") at "))) {
			if (take_line_number(&place, &frame->line))
				frame->file = place;
			return;
		}
		if (span_drop_prefix(&place, SPAN(") from "))) {
			frame->module = place;
			return;
		}
	}
}

/* `text` follows the frame's number. */
static bool parse_frame(struct span text, bool *ret_has_address, struct named_frame *ret)
{
	uint64_t address = 0;

	*ret = (struct named_frame){text};
	*ret_has_address = take_address(&text, &address);
	if (span_equal(text, SIGNAL_FRAME) || span_equal(text, SPAN("<function called from gdb>")))
		return true;
	if ((*ret_has_address && !span_drop_prefix(&text, SPAN("in "))) ||
	    !take_function(&text, &ret->name))
		return false;
	read_place(text, ret);
	return true;
}

/* Trimmed, less a terminal's colours, and with a space for a web page's no-break space. */
static struct span plain_line(struct span line, struct buffer *scratch)
{
	if (!span_contains(line, SPAN("\033[")) && !span_contains(line, NO_BREAK_SPACE))
		return span_trim(line);
	scratch->size = 0;
	while (line.size) {
		if (span_drop_prefix(&line, SPAN("\033["))) {
			for (bool is_over = false; line.size && !is_over; line = span_skip(line, 1))
				is_over = isalpha((unsigned char)line.data[0]);
		} else if (span_drop_prefix(&line, NO_BREAK_SPACE)) {
			buffer_add_char(scratch, ' ');
		} else {
			buffer_add_char(scratch, line.data[0]);
			line = span_skip(line, 1);
		}
	}
	return span_trim(buffer_span(scratch));
}

/* The sanitizers print much the same, but do not pad a frame's number. */
static bool detect(struct span head)
{
	SCOPED(buffer_deinit) struct buffer scratch = {0};

	while (head.size) {
		struct span line = plain_line(span_cut(&head, '\n'), &scratch);
		struct named_frame frame;
		bool has_address = false;

		if (line.size > 4 && line.data[0] == '#' && is_digit(line.data[1]) &&
		    span_starts_with(span_skip(line, 2), SPAN("  ")) &&
		    parse_frame(span_skip(line, 4), &has_address, &frame))
			return true;
	}
	return false;
}

static void end_frame(struct gdb_reader *reader)
{
	struct text_reader *text = &reader->dump.text;
	uint64_t line = reader->frame_line;
	struct named_frame frame;
	bool has_address = false;

	if (!line)
		return;
	reader->frame_line = 0;
	if (!parse_frame(buffer_span(&reader->frame), &has_address, &frame)) {
		thread_dump_skip_frame(&reader->dump, line);
		return;
	}

	/* A caller has no address of its own if its callee is inlined into it. */
	if (!has_address && frame.line && text->leaf_first.count && !reader->follows_signal)
		vec_push(&reader->inlined, (uint32_t)text->leaf_first.count - 1);
	reader->has_addresses |= has_address;
	reader->follows_signal =
		span_starts_with(buffer_span(&reader->frame), SPAN("<")) && !frame.line;
	text_reader_add_caller(text,
			       span_equal(frame.name, SPAN("??"))
				       ? text_reader_module_frame(text, frame.module, FRAME_NATIVE)
				       : text_reader_symbol(text, frame));
}

static void end_stack(struct gdb_reader *reader)
{
	if (reader->has_addresses)
		vec_foreach (index, &reader->inlined)
			thread_dump_mark_inlined(&reader->dump, *index);
	if (reader->has_heading)
		thread_dump_add(&reader->dump);
	else if (reader->dump.text.leaf_first.count)
		++*idmap_slot(&reader->bare_counts, thread_dump_take(&reader->dump).stack);
	reader->inlined.count = 0;
	reader->has_heading = reader->has_addresses = reader->dump.is_truncated = false;
}

/* `Thread 2 (Thread 0x7f00 (LWP 102) "app"):`, `Thread 2 (LWP 102 "app"):` or `Thread 1 (process
 * 7):` */
static bool read_heading(struct gdb_reader *reader, struct span line)
{
	if (!span_drop_prefix(&line, SPAN("Thread ")) ||
	    !consists_of(take_first_word(&line), "0123456789.") ||
	    !span_drop_prefix(&line, SPAN("(")) || !span_drop_suffix(&line, SPAN("):")))
		return false;
	end_stack(reader);
	reader->has_heading = true;
	reader->announces_frame = false;

	struct span target = span_cut(&line, '"');
	if (span_drop_suffix(&line, SPAN("\"")))
		thread_dump_label(&reader->dump, LABEL_THREAD, line);
	span_drop_suffix(&target, SPAN(" "));
	span_drop_suffix(&target, SPAN(")"));

	struct span tid = take_last_word(&target);
	if (consists_of(tid, "0123456789") &&
	    (span_ends_with(target, SPAN("LWP")) || span_equal(target, SPAN("process"))))
		thread_dump_label(&reader->dump, LABEL_TID, tid);
	return true;
}

static void start_frame(struct gdb_reader *reader, uint64_t number, struct span rest)
{
	struct text_reader *text = &reader->dump.text;
	bool is_announcement = reader->announces_frame && !number;

	reader->announces_frame = false;
	if (!number && text->leaf_first.count)
		end_stack(reader);
	if (is_announcement)
		return;
	if (number != text->leaf_first.count) {
		/* Lines are missing, or else it is the answer to `frame` or `up`. */
		reader->dump.is_truncated |=
			text->leaf_first.count && number > text->leaf_first.count;
		text_reader_skip_line(text);
		return;
	}
	reader->frame_line = stream_line_number(text->job->in);
	reader->frame.size = 0;
	buffer_add(&reader->frame, rest);
}

/* `bt full` puts variables below a frame, and one may be called `at`. */
static bool continues_frame(const struct gdb_reader *reader, struct span line)
{
	struct span frame = buffer_span(&reader->frame);
	struct span rest = line;

	if (!reader->frame_line || frame.size > STREAM_MAX_LINE)
		return false;
	take_first_word(&rest);
	if (starts_with_place(line))
		return !span_starts_with(rest, SPAN("= "));
	return span_starts_with(line, SPAN("("))
		       ? opens_arguments(span_skip(line, 1)) || line.size == 1
		       : span_ends_with(frame, SPAN(",")) || span_ends_with(frame, SPAN("("));
}

static void read_line(struct gdb_reader *reader, struct span line)
{
	uint64_t number = 0;

	if (take_frame_number(&line, &number)) {
		end_frame(reader);
		start_frame(reader, number, line);
		return;
	}
	if (!span_starts_with(line, SPAN("Thread ")) && continues_frame(reader, line)) {
		buffer_add_char(&reader->frame, ' ');
		buffer_add(&reader->frame, line);
		return;
	}
	end_frame(reader);
	if (read_heading(reader, line))
		return;
	if (span_starts_with(line, SPAN("(More stack frames follow")) ||
	    span_starts_with(line, SPAN("Backtrace stopped: ")))
		reader->dump.is_truncated = !thread_dump_reaches_start(&reader->dump);
	else if (span_starts_with(line, SPAN("[Switching to thread ")) ||
		 span_starts_with(line, SPAN("Core was generated by ")) ||
		 span_starts_with(line, SPAN("Program terminated with signal ")))
		reader->announces_frame = true;
}

/* A crash report often has `bt` and then `thread apply all bt`, which repeats that thread. */
static void add_bare_stacks(struct gdb_reader *reader)
{
	struct profile *profile = reader->dump.text.profile;
	uint64_t repeats = 0;

	for (stack_id stack = 1; stack < profile->nodes.count; stack++) {
		const uint64_t *count = idmap_find(&reader->bare_counts, stack);

		if (count && profile->first_samples.items[stack])
			repeats += *count;
		else if (count)
			profile_add(profile, stack, NO_LABELS, *count);
	}
	if (repeats)
		log_note("%s: left out %s backtrace%s that a listed thread repeats",
			 reader->dump.text.job->name, format_count(repeats).text, plural(repeats));
}

static struct error *read_gdb(const struct import_job *job, struct profile **ret)
{
	SCOPED(gdb_reader_deinit) struct gdb_reader reader = {0};
	SCOPED(buffer_deinit) struct buffer scratch = {0};
	struct span line;

	text_reader_init(&reader.dump.text, job);
	while (text_reader_line(&reader.dump.text, &line)) {
		line = plain_line(line, &scratch);
		if (line.size)
			read_line(&reader, line);
	}

	bool is_cut = stream_line_is_unfinished(job->in) || stream_is_cut_short(job->in);
	end_frame(&reader);
	if (is_cut)
		thread_dump_cut_short(&reader.dump);
	end_stack(&reader);
	add_bare_stacks(&reader);
	return text_reader_finish(&reader.dump.text, ret);
}

const struct import_format import_format_gdb = {
	.name = "gdb",
	.has_one_event = true,
	.detect = detect,
	.read = read_gdb,
};
