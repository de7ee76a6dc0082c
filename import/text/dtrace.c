/*
 * DTrace's printout of an aggregation keyed by stacks: indented frames, leaf first, then an
 * indented count. A blank line parts a kernel stack from its user stack, and ends nothing.
 */
#include "base/quantity.h"
#include "import/text/aggregation.h"
#include "symbolize/demangle.h"

/* DTrace indents frames by 14 and text keys by 2, and pads numbers by their type. */
enum { LEAST_FRAME_INDENT = 4, ID_WIDTH = 9, COUNT_WIDTH = 17 };

struct dtrace_reader {
	struct text_reader text;
	struct aggregation entries;
	uint64_t key_hash;
	labels_id labels;
	struct buffer name;
	bool is_past_header;
};

static void dtrace_reader_deinit(struct dtrace_reader *reader)
{
	text_reader_deinit(&reader->text);
	aggregation_deinit(&reader->entries);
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

/* Keys that come after the stacks share a line with the count. */
static bool take_count_after_keys(struct span *content, uint64_t *ret)
{
	struct span keys = *content;

	if (!parse_decimal(take_last_word(&keys), ret) || !keys.size || has_module(keys) ||
	    content->size - keys.size < COUNT_WIDTH)
		return false;
	*content = keys;
	return true;
}

/* Markdown and shell scripts have backticks too, but in pairs, and not after a file's name. */
static bool is_surely_frame(struct span line)
{
	struct span module = span_cut(&line, '`');

	for (size_t i = 0; i < module.size; i++)
		if (strchr(" \t=(\"'", module.data[i]))
			return false;
	return module.size && line.size && !has_module(line);
}

static bool detect(struct span head)
{
	bool is_after_frame = false;

	while (head.size) {
		bool is_indented = head.data[0] == ' ';
		struct span line = span_trim(span_cut(&head, '\n'));
		uint64_t count = 0;

		if (is_after_frame && (parse_decimal(line, &count) ||
				       (is_indented && take_count_after_keys(&line, &count))))
			return true;
		if (line.size)
			is_after_frame = is_surely_frame(line) || (is_indented && is_address(line));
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

static bool is_line_of_keys(const struct dtrace_reader *reader, struct span line)
{
	struct span content = span_trim(line);
	size_t indent = (size_t)(content.data - line.data);
	uint64_t number = 0;

	if (line.data[0] != ' ' || has_module(content) || is_address(content))
		return false;
	if (indent < LEAST_FRAME_INDENT && !parse_decimal(content, &number))
		return true;

	/* Only its width tells a pid from the count of an empty stack. */
	struct span first = take_first_word(&content);
	return !reader->text.leaf_first.count && indent + first.size == ID_WIDTH &&
	       parse_decimal(first, &number);
}

static void read_keys(struct dtrace_reader *reader, struct span keys)
{
	struct buffer *name = &reader->name;

	reader->key_hash = aggregation_hash_key(reader->key_hash, keys);
	name->size = 0;
	while (keys.size) {
		buffer_add(name, take_first_word(&keys));
		if (keys.size)
			buffer_add_char(name, ' ');
	}
	reader->labels = profile_with_label(reader->text.profile, NO_LABELS, SPAN(LABEL_PROCESS),
					    buffer_span(name));
}

static void end_stack(struct dtrace_reader *reader, uint64_t count)
{
	struct sample sample = {text_reader_take_stack(&reader->text), reader->labels, count};

	aggregation_add(&reader->entries, &reader->text, reader->key_hash, sample);
	reader->key_hash = 0;
	reader->labels = NO_LABELS;
	reader->is_past_header = true;
}

static void read_line(struct dtrace_reader *reader, struct span line)
{
	struct text_reader *text = &reader->text;
	struct span content = span_trim(line);
	bool is_indented = content.data > line.data;
	uint64_t count = 0;

	if (!content.size || span_starts_with(line, SPAN("dtrace: ")))
		return;
	if (is_probe_line(content)) {
		aggregation_end_printout(&reader->entries);
	} else if (span_contains(content, SPAN("--- Distribution ---"))) {
		text_reader_fail(
			text,
			"a histogram gives its stack no count; aggregate with count() or sum()");
	} else if (is_indented && text->leaf_first.count &&
		   take_count_after_keys(&content, &count)) {
		read_keys(reader, content);
		end_stack(reader, count);
	} else if (is_line_of_keys(reader, line)) {
		read_keys(reader, content);
	} else if (parse_decimal(content, &count)) {
		end_stack(reader, count);
	} else if (is_indented || has_module(content) || is_address(content)) {
		reader->key_hash = aggregation_hash_key(reader->key_hash, content);
		text_reader_add_caller(text, frame_of(reader, content));
	} else if (reader->is_past_header) {
		text_reader_skip_line(text);
	} else {
		text->leaf_first.count = 0;
		reader->key_hash = 0;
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
	aggregation_finish(&reader.entries, &reader.text, "the aggregation",
			   reader.text.leaf_first.count);
	return text_reader_finish(&reader.text, ret);
}

const struct import_format import_format_dtrace = {
	.name = "dtrace",
	.has_one_event = true,
	.detect = detect,
	.read = read_dtrace,
};
