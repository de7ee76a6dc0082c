/*
 * The output of elfutils' eu-stack. Its options add what is in brackets:
 *
 *     PID 101 - process
 *     TID 102:
 *     #1  0x0000000000401100[ - 1] reader[ - /bin/app]
 *         [[build id]@0x400000+0x10ff]
 *         [app.c:12:3]
 */
#include "base/quantity.h"
#include "import/text/thread_dump.h"

struct eu_stack_reader {
	struct thread_dump dump;
	struct buffer pid;
	bool is_in_thread, follows_frame;

	/* Of the latest frames that have one address. */
	uint64_t address;
	string_id innermost_name;
};

static void eu_stack_reader_deinit(struct eu_stack_reader *reader)
{
	text_reader_deinit(&reader->dump.text);
	buffer_deinit(&reader->pid);
}

static bool parse_heading(struct span line, struct span *ret_tid)
{
	*ret_tid = line;
	return span_drop_prefix(ret_tid, SPAN("TID ")) && span_drop_suffix(ret_tid, SPAN(":")) &&
	       consists_of(*ret_tid, "0123456789");
}

static bool detect(struct span head)
{
	bool follows_heading = false;

	while (head.size) {
		struct span line = span_trim(span_cut(&head, '\n')), tid;
		uint64_t number = 0;

		if (follows_heading && take_frame_number(&line, &number) &&
		    take_address(&line, &number))
			return true;
		if (line.size)
			follows_heading = parse_heading(line, &tid);
	}
	return false;
}

/* `text` follows the address. Both the name and the module may be missing. */
static frame_id frame_of(struct text_reader *reader, struct span text)
{
	struct named_frame frame = {0};

	if (span_equal(text, SPAN("- 1")) || span_starts_with(text, SPAN("- 1 ")))
		text = span_trim(span_skip(text, strlen("- 1")));
	if (span_drop_prefix(&text, SPAN("- ")) || !text.size)
		return text_reader_module_frame(reader, text, FRAME_NATIVE);

	const char *dash = memmem(text.data, text.size, " - ", strlen(" - "));

	frame.name = span_slice(text, 0, dash ? (size_t)(dash - text.data) : text.size);
	if (dash)
		frame.module = span_skip(text, frame.name.size + strlen(" - "));
	return text_reader_symbol(reader, frame);
}

/* With -i, a function shares its address with those inlined into it. So do the rounds of a
 * recursion. */
static void note_inlining(struct eu_stack_reader *reader, uint64_t address, frame_id frame)
{
	size_t count = reader->dump.text.leaf_first.count;
	string_id name = profile_frame(reader->dump.text.profile, frame)->name;

	if (count && address == reader->address && name != reader->innermost_name)
		thread_dump_mark_inlined(&reader->dump, count - 1);
	else
		reader->innermost_name = name;
	reader->address = address;
}

static void read_frame(struct eu_stack_reader *reader, uint64_t number, struct span rest)
{
	struct thread_dump *dump = &reader->dump;
	struct text_reader *text = &dump->text;
	uint64_t address = 0;

	if (!reader->is_in_thread || number != text->leaf_first.count) {
		dump->is_truncated |= number > text->leaf_first.count;
		text_reader_skip_line(text);
		return;
	}
	if (!take_address(&rest, &address)) {
		thread_dump_skip_frame(dump, stream_line_number(text->job->in));
		return;
	}

	frame_id frame = frame_of(text, rest);
	note_inlining(reader, address, frame);
	text_reader_add_caller(text, frame);
	reader->follows_frame = true;

	/* The file's end may have taken part of the name. */
	if (stream_line_is_unfinished(text->job->in) && !thread_dump_reaches_start(dump)) {
		text->leaf_first.count--;
		text_reader_skip_line(text);
	}
}

/* "app.c:12:3", or with no column. */
static void read_place(struct eu_stack_reader *reader, struct span place)
{
	struct profile *profile = reader->dump.text.profile;
	frame_id *id = &vec_last(&reader->dump.text.leaf_first);
	struct frame frame = *profile_frame(profile, *id);

	if (!take_line_number(&place, &frame.line))
		return;
	take_line_number(&place, &frame.line);
	frame.file = profile_intern(profile, place);
	*id = profile_intern_frame(profile, frame);
}

static void read_line(struct eu_stack_reader *reader, struct span whole)
{
	struct thread_dump *dump = &reader->dump;
	struct span line = span_trim(whole), tid;
	uint64_t number = 0;

	if (reader->follows_frame && is_blank(whole.data[0]) && line.data[0] != '#' &&
	    !parse_heading(line, &tid)) {
		read_place(reader, line);
		return;
	}
	reader->follows_frame = false;
	if (take_frame_number(&line, &number)) {
		read_frame(reader, number, line);
	} else if (parse_heading(line, &tid)) {
		thread_dump_add(dump);
		thread_dump_label(dump, LABEL_TID, tid);
		thread_dump_label(dump, LABEL_PID, buffer_span(&reader->pid));
		reader->is_in_thread = true;
	} else if (span_drop_prefix(&line, SPAN("PID "))) {
		struct span pid = take_first_word(&line);

		reader->pid.size = 0;
		if (parse_decimal(pid, &number))
			buffer_add_u64(&reader->pid, number);
	} else if (span_contains(line, SPAN(": shown max number of frames")) ||
		   span_contains(line, SPAN(": dwfl_thread_getframes tid "))) {
		dump->is_truncated = !thread_dump_reaches_start(dump);
	}
}

static struct error *read_eu_stack(const struct import_job *job, struct profile **ret)
{
	SCOPED(eu_stack_reader_deinit) struct eu_stack_reader reader = {0};
	struct span line;

	text_reader_init(&reader.dump.text, job);
	while (text_reader_line(&reader.dump.text, &line))
		if (span_trim(line).size)
			read_line(&reader, line);
	if (stream_line_is_unfinished(job->in) || stream_is_cut_short(job->in))
		thread_dump_cut_short(&reader.dump);
	thread_dump_add(&reader.dump);
	return text_reader_finish(&reader.dump.text, ret);
}

const struct import_format import_format_eu_stack = {
	.name = "eu-stack",
	.has_one_event = true,
	.detect = detect,
	.read = read_eu_stack,
};
