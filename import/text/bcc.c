/*
 * The default output of bcc's profile and offcputime, and of their libbpf versions: indented
 * frames, leaf first, then "- NAME (ID)", then the count. The kernel's frames are told by -d's
 * "--", or by their addresses.
 */
#include "base/clock.h"
#include "base/quantity.h"
#include "import/text/text_reader.h"

enum { ADDRESS_DIGITS = 16 };

struct bcc_reader {
	struct text_reader text;
	bool has_header, is_off_cpu, is_all_kernel;
	uint64_t hertz; /* 0 if unknown */

	bool has_owner; /* of the stack being read, which now lacks only its count */
	labels_id labels;
	bool has_scheduler;
	uint64_t stack_count, scheduler_count;
};

static void bcc_reader_deinit(struct bcc_reader *reader)
{
	text_reader_deinit(&reader->text);
}

static bool parse_owner(struct span line, struct span *ret_name, struct span *ret_id)
{
	uint64_t id = 0;

	if (!span_equal(take_first_word(&line), SPAN("-")))
		return false;
	*ret_id = take_last_word(&line);
	*ret_name = line;
	return span_drop_prefix(ret_id, SPAN("(")) && span_drop_suffix(ret_id, SPAN(")")) &&
	       parse_decimal(*ret_id, &id);
}

/* A Markdown list has "- name (1)" too, but is not padded to a column. */
static bool detect(struct span head)
{
	bool is_after_owner = false;

	while (head.size) {
		struct span line = span_trim(span_cut(&head, '\n'));
		struct span name, id;
		uint64_t count = 0;

		if (is_after_owner && parse_decimal(line, &count))
			return true;
		if (line.size)
			is_after_owner = (span_starts_with(line, SPAN("-   ")) ||
					  span_starts_with(line, SPAN("-\t"))) &&
					 parse_owner(line, &name, &id);
	}
	return false;
}

static bool read_header(struct bcc_reader *reader, struct span line)
{
	bool is_off_cpu = span_starts_with(line, SPAN("Tracing off-CPU time (us)"));
	uint64_t hertz = 0;

	if (!is_off_cpu && !span_drop_prefix(&line, SPAN("Sampling at ")))
		return false;
	if (!parse_decimal(take_first_word(&line), &hertz) ||
	    !span_starts_with(line, SPAN("Hertz")))
		hertz = 0;
	if (reader->has_header && (is_off_cpu != reader->is_off_cpu || hertz != reader->hertz))
		text_reader_fail(&reader->text, "a run of another tool or rate starts here; give "
						"each a file of its own");
	reader->has_header = true;
	reader->is_off_cpu = is_off_cpu;
	reader->hertz = hertz;
	reader->is_all_kernel = span_contains(line, SPAN(" by kernel"));
	return true;
}

/* With -v, a frame is "#3 0xADDRESS name+0x1f (file+0x2f)". Old versions print "ADDRESS name". */
static struct span without_address(struct span line, bool *ret_is_kernel)
{
	struct span rest = line;
	struct span word = take_first_word(&rest);
	uint64_t address = 0;

	if (span_drop_prefix(&word, SPAN("#")) && parse_decimal(word, &address))
		word = take_first_word(&rest);
	if (!(span_starts_with(word, SPAN("0x")) || (word.size == ADDRESS_DIGITS && rest.size)) ||
	    !parse_hex(word, &address))
		return line;
	*ret_is_kernel |= address >> 63;

	struct span name = rest;
	struct span last = take_last_word(&name);
	return span_starts_with(last, SPAN("(")) && span_contains(last, SPAN("+0x")) ? name : rest;
}

static void read_frame(struct bcc_reader *reader, struct span line)
{
	bool is_kernel = reader->is_all_kernel | span_drop_suffix(&line, SPAN("_[k]"));
	struct named_frame frame = {.name = without_hex_offset(without_address(line, &is_kernel))};

	frame.kind = is_kernel ? FRAME_KERNEL : FRAME_NATIVE;
	reader->has_scheduler |= span_equal(frame.name, SPAN("schedule")) ||
				 span_equal(frame.name, SPAN("__schedule"));
	text_reader_add_caller(&reader->text, text_reader_symbol(&reader->text, frame));
}

static void mark_as_kernel(struct text_reader *text)
{
	for (size_t i = text->leaf_first.count; i--;) {
		struct frame frame = *profile_frame(text->profile, text->leaf_first.items[i]);

		if (frame.kind == FRAME_KERNEL)
			return;
		frame.kind = FRAME_KERNEL;
		text->leaf_first.items[i] = profile_intern_frame(text->profile, frame);
	}
}

static void start_stack(struct bcc_reader *reader)
{
	reader->text.leaf_first.count = 0;
	reader->has_owner = reader->has_scheduler = false;
}

static void end_stack(struct bcc_reader *reader, uint64_t count)
{
	profile_add(reader->text.profile, text_reader_take_stack(&reader->text), reader->labels,
		    count);
	reader->stack_count++;
	reader->scheduler_count += reader->has_scheduler;
	start_stack(reader);
}

/* Gives up on the stack being read, which lacks its end. */
static void drop_stack(struct bcc_reader *reader)
{
	if (reader->text.leaf_first.count || reader->has_owner)
		text_reader_skip_line(&reader->text);
	start_stack(reader);
}

/* profile prints the process's id, and offcputime the thread's. */
static void read_owner(struct bcc_reader *reader, struct span name, struct span id)
{
	struct profile *profile = reader->text.profile;
	bool is_pid = reader->has_header && !reader->is_off_cpu;

	reader->labels = profile_with_label(profile, NO_LABELS, SPAN(LABEL_THREAD), name);
	reader->labels = profile_with_label(profile, reader->labels,
					    is_pid ? SPAN(LABEL_PID) : SPAN(LABEL_TID), id);
	reader->has_owner = true;
}

static void read_line(struct bcc_reader *reader, struct span line)
{
	span_drop_prefix(&line, SPAN("^C"));

	struct span content = span_trim(line), name, id;
	bool is_indented = content.data > line.data;
	uint64_t count = 0;

	if (reader->has_owner && parse_decimal(content, &count)) {
		end_stack(reader, count);
		return;
	}
	if (!content.size || reader->has_owner)
		drop_stack(reader);
	if (!content.size || read_header(reader, content))
		return;

	bool is_owner = parse_owner(content, &name, &id);
	if (is_owner && !is_indented)
		text_reader_fail(&reader->text,
				 "the indentation is lost, which tells frames from other text");
	else if (!is_indented)
		text_reader_skip_line(&reader->text);
	else if (is_owner)
		read_owner(reader, name, id);
	else if (span_equal(content, SPAN("--")))
		mark_as_kernel(&reader->text);
	else
		read_frame(reader, content);
}

static struct error *read_bcc(const struct import_job *job, struct profile **ret)
{
	SCOPED(bcc_reader_deinit) struct bcc_reader reader = {0};
	struct span line;

	text_reader_init(&reader.text, job);
	while (text_reader_line(&reader.text, &line))
		read_line(&reader, line);
	drop_stack(&reader);

	/* libbpf's offcputime has no header, but all of its stacks are in the scheduler. */
	struct profile *profile = reader.text.profile;
	if (reader.has_header ? reader.is_off_cpu : reader.scheduler_count == reader.stack_count)
		profile_set_metric(profile, METRIC_OFF_CPU, UNIT_MICROSECONDS);
	else if (reader.hertz)
		profile_set_period(profile, METRIC_CPU, NS_PER_SECOND / reader.hertz);
	profile->group_by = profile_intern(profile, SPAN(LABEL_THREAD));
	return text_reader_finish(&reader.text, ret);
}

const struct import_format import_format_bcc = {
	.name = "bcc",
	.has_one_event = true,
	.detect = detect,
	.read = read_bcc,
};
