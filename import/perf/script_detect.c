/*
 * Every field of `perf script` is optional, so the reader makes something of any line, and one line
 * proves little: tables have padded numbers too, and logs have times. We count the lines that are
 * laid out exactly as perf does it, and weigh them against the rest.
 */
#include "import/perf/script_detect.h"

#include "import/perf/script_frame.h"
#include "import/perf/script_header.h"

/* How far other lines may outnumber perf's, once a whole sample with its time has been seen. */
enum { MOST_OTHERS_PER_LINE = 10 };

static bool has_module(struct span text)
{
	struct perf_frame frame;

	return perf_frame_parse(text, &frame) && frame.module.size;
}

/* perf pads an address with blanks, never with zeros, and puts one blank before the symbol. */
static bool is_padded_frame(struct span text, size_t last_column)
{
	size_t end = perf_frame_address_end(text);
	if (end < PERF_PADDED_ADDRESS_END || end > last_column)
		return false;

	struct span address = span_trim(span_slice(text, 0, end));
	struct span rest = span_skip(text, end);
	return (address.data[0] != '0' || address.size == 1) &&
	       (!span_trim(rest).size || !is_blank(rest.data[1]));
}

/* An editor may have made up to eight blanks of the tab before it. */
static bool is_frame(struct span line)
{
	return is_padded_frame(line, PERF_PADDED_ADDRESS_END + 7) || has_module(line);
}

/* The field before it may end in a blank of its own. */
static bool has_leaf(const struct perf_header *header)
{
	/* Not a count at the end of a folded line. */
	if (!perf_header_is_certain(header) && consists_of(span_trim(header->leaf), "0123456789"))
		return false;
	return is_padded_frame(header->leaf, PERF_PADDED_ADDRESS_END + 1) ||
	       has_module(header->leaf);
}

/* Free text may follow only an event, as a tracepoint's arguments do. */
static bool is_header(const struct perf_header *header, struct span line)
{
	if (header->thread.size > PERF_MAX_THREAD_NAME || !perf_header_is_certain(header))
		return false;
	if (span_starts_with(line, SPAN("00"))) /* padded with zeros, as in a disassembly */
		return false;
	if (has_leaf(header))
		return true;
	if (span_ends_with(span_trim(line), SPAN(":"))) /* but not as in "Version 1.5:" */
		return header->event.size || take_last_word(&line).size >= strlen("0.000000:");
	if (!header->has_time)
		return span_contains(header->event, SPAN(":"));
	return header->event.size
		       ? header->tid.size || span_contains(header->event, SPAN(":"))
		       : header->period && consists_of(take_last_word(&line), "0123456789");
}

bool perf_script_detect(struct span head)
{
	enum { OTHER, TIMED_HEADER, OURS } previous = OTHER;
	size_t ours = 0;
	size_t others = 0;
	bool has_whole_sample = false;

	while (head.size) {
		struct span line = span_cut(&head, '\n');
		if (!span_trim(line).size)
			continue;

		struct perf_header header = perf_header_parse(line);
		struct perf_frame frame;

		if (is_header(&header, line) || perf_header_is_side_band(&header)) {
			has_whole_sample |= header.has_time && has_leaf(&header);
			previous = header.has_time ? TIMED_HEADER : OURS;
			ours++;
		} else if (is_frame(line) ||
			   (previous == TIMED_HEADER && perf_frame_parse(line, &frame)) ||
			   (header.thread.size <= PERF_MAX_THREAD_NAME && has_leaf(&header))) {
			has_whole_sample |= previous == TIMED_HEADER;
			previous = OURS;
			ours++;
		} else if (!is_comment(line)) {
			/* `-F +srcline` puts an indented line under each frame. */
			others += previous == OTHER || !span_starts_with(line, SPAN("  "));
			previous = OTHER;
		}
	}
	return ours && ours * (has_whole_sample ? MOST_OTHERS_PER_LINE : 1) >= others;
}
