/*
 * DTrace's printout of an aggregation keyed by stacks: indented frames, leaf first, then an
 * indented count. A blank line parts a kernel stack from its user stack, and ends nothing.
 */
#include "base/quantity.h"
#include "import/text_reader.h"
#include "symbolize/demangle.h"

/* DTrace indents frames by 14 and other keys by 2. */
enum { LEAST_FRAME_INDENT = 4 };

struct dtrace_reader {
	struct text_reader text;
	labels_id labels;
	struct buffer name;
	bool is_past_header;
};

static void dtrace_reader_deinit(struct dtrace_reader *reader)
{
	text_reader_deinit(&reader->text);
	buffer_deinit(&reader->name);
}

static bool has_module(struct span line)
{
	return span_contains(line, SPAN("`"));
}

static bool is_address(struct span text)
{
	uint64_t address = 0;

	return span_starts_with(text, SPAN("0x")) && parse_hex(text, &address);
}

static bool detect(struct span head)
{
	bool is_after_frame = false;

	while (head.size) {
		struct span line = span_trim(span_cut(&head, '\n'));
		uint64_t count = 0;

		if (is_after_frame && parse_decimal(line, &count))
			return true;
		if (line.size)
			is_after_frame = has_module(line) || is_address(line);
	}
	return false;
}

static frame_id frame_of(struct dtrace_reader *reader, struct span written)
{
	struct text_reader *text = &reader->text;
	struct span function = without_hex_offset(written);
	struct named_frame frame = {.name = function};
	frame_id known = 0;

	if (text_reader_recall(text, written, &known))
		return known;
	if (has_module(function) && !text->job->options->naming.raw_names) {
		frame.module = span_cut(&function, '`');
		reader->name.size = 0;
		buffer_add(&reader->name, frame.module);
		buffer_add_char(&reader->name, '`');
		buffer_add(&reader->name, demangle(function, &text->scratch));
		frame.name = buffer_span(&reader->name);
	}
	return text_reader_remember(text, written, text_reader_frame(text, frame));
}

/* "  1  70012    :tick-10s", under "CPU     ID    FUNCTION:NAME". */
static bool is_probe_line(struct span text)
{
	uint64_t number = 0;
	struct span cpu = take_first_word(&text);
	struct span id = take_first_word(&text);

	return (parse_decimal(cpu, &number) && parse_decimal(id, &number) &&
		span_contains(text, SPAN(":"))) ||
	       (span_equal(cpu, SPAN("CPU")) && span_equal(id, SPAN("ID")));
}

static void read_line(struct dtrace_reader *reader, struct span line)
{
	struct text_reader *text = &reader->text;
	struct span content = span_trim(line);
	size_t indent = (size_t)(content.data - line.data);
	uint64_t count = 0;

	if (!content.size || is_probe_line(content) || span_starts_with(line, SPAN("dtrace: ")))
		return;
	if (indent && indent < LEAST_FRAME_INDENT && line.data[0] == ' ' && !has_module(content) &&
	    !is_address(content) && !parse_decimal(content, &count)) {
		reader->labels =
			profile_with_label(text->profile, NO_LABELS, SPAN(LABEL_PROCESS), content);
	} else if (parse_decimal(content, &count)) {
		profile_add(text->profile, text_reader_take_stack(text), reader->labels, count);
		reader->labels = NO_LABELS;
		reader->is_past_header = true;
	} else if (indent || has_module(content) || is_address(content)) {
		text_reader_add_caller(text, frame_of(reader, content));
	} else if (reader->is_past_header) {
		text_reader_skip_line(text);
	} else {
		text->leaf_first.count = 0;
		reader->labels = NO_LABELS;
	}
}

static struct error *read_dtrace(const struct import_job *job, struct profile **ret)
{
	SCOPED(dtrace_reader_deinit) struct dtrace_reader reader = {0};
	struct span line;

	text_reader_init(&reader.text, job);
	while (text_reader_line(&reader.text, &line))
		read_line(&reader, line);
	if (reader.text.leaf_first.count)
		text_reader_skip_line(&reader.text);
	return text_reader_finish(&reader.text, ret);
}

const struct import_format import_format_dtrace = {
	.name = "dtrace",
	.detect = detect,
	.read = read_dtrace,
};
