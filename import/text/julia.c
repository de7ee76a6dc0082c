/*
 * The tree that Julia's Profile.print() draws. A row is
 *
 *     SELF╎INDENT[+N ]COUNT FILE:LINE  FUNCTION
 *
 * COUNT includes the callees. SELF is blank for frames whose time went to hidden C frames, so it
 * is derived from the counts instead.
 */
#include "base/log.h"
#include "base/quantity.h"
#include "import/text/text_reader.h"

#define BAR SPAN("╎")
#define ELLIPSIS SPAN("…")

struct row {
	uint64_t depth, count;
	struct span text;
};

struct open_row {
	stack_id stack;
	uint64_t unclaimed; /* its count, less those of its callees so far */
};

struct julia_reader {
	struct text_reader text;
	VEC(struct open_row) path;
	labels_id labels;
	uint64_t shortened_names;
};

static void julia_reader_deinit(struct julia_reader *reader)
{
	text_reader_deinit(&reader->text);
	vec_deinit(&reader->path);
}

static bool parse_row(struct span line, struct row *ret)
{
	uint64_t depth = 0;

	while (line.size && (is_blank(line.data[0]) || is_digit(line.data[0])))
		line = span_skip(line, 1);
	if (!span_drop_prefix(&line, BAR))
		return false;
	while (span_drop_prefix(&line, SPAN(" ")) || span_drop_prefix(&line, BAR))
		depth++;

	/* Past half the width, "+N " stands for N more levels and for the room that it takes. */
	struct span word = take_first_word(&line);
	if (span_drop_prefix(&word, SPAN("+"))) {
		uint64_t more = 0;

		if (!parse_decimal(word, &more) || more > UINT32_MAX)
			return false;
		depth += more + word.size + 2;
		word = take_first_word(&line);
	}
	ret->depth = depth;
	ret->text = line;
	return parse_decimal(word, &ret->count) && line.size;
}

static bool is_flat_header(struct span line)
{
	return span_equal(take_first_word(&line), SPAN("Count")) &&
	       span_contains(line, SPAN("File")) && span_ends_with(line, SPAN("Line Function"));
}

static bool is_tree_header(struct span line)
{
	return span_starts_with(line, SPAN("Overhead ╎"));
}

static bool detect(struct span head)
{
	while (head.size) {
		struct span line = span_trim(span_cut(&head, '\n'));
		struct row row;

		if (is_tree_header(line) || is_flat_header(line) || parse_row(line, &row))
			return true;
	}
	return false;
}

/* The size of the "FILE:LINE" that `text` starts with, or 0. Two blanks or "; " follow it. */
static size_t location_size(struct span text)
{
	for (size_t colon = 0; colon < text.size; colon++) {
		if (text.data[colon] != ':')
			continue;

		size_t end = colon + 1;
		while (end < text.size && (is_digit(text.data[end]) || text.data[end] == '?'))
			end++;
		if (end > colon + 1 &&
		    (end == text.size || is_blank(text.data[end]) || text.data[end] == ';'))
			return end;
	}
	return 0;
}

static frame_id frame_of(struct text_reader *text, struct span row)
{
	struct span location = span_slice(row, 0, location_size(row));
	struct span function = span_skip(row, location.size);
	struct buffer *name = &text->scratch;

	span_drop_prefix(&function, SPAN(";"));
	name->size = 0;
	buffer_add(name, span_trim(function));
	buffer_add_char(name, ' ');
	buffer_add(name, location);
	return text_reader_frame(text, (struct named_frame){.name = span_trim(buffer_span(name))});
}

static void close_rows(struct julia_reader *reader, uint64_t depth)
{
	while (reader->path.count > depth) {
		struct open_row row = reader->path.items[--reader->path.count];

		profile_add(reader->text.profile, row.stack, reader->labels, row.unclaimed);
	}
}

static void add_row(struct julia_reader *reader, struct row row)
{
	stack_id caller = EMPTY_STACK;

	close_rows(reader, row.depth);
	if (row.depth) {
		struct open_row *above = &vec_last(&reader->path);

		above->unclaimed -= row.count < above->unclaimed ? row.count : above->unclaimed;
		caller = above->stack;
	}

	stack_id stack = text_reader_push(&reader->text, caller, frame_of(&reader->text, row.text));
	vec_push(&reader->path, (struct open_row){stack, row.count});
	reader->shortened_names += span_contains(row.text, ELLIPSIS);
}

/* With `groupby`: "Thread 1 (default) Task 0x7f88 Total snapshots: 269. Utilization: 100%". */
static void read_section_title(struct julia_reader *reader, struct span line)
{
	close_rows(reader, 0);
	while (line.size) {
		struct span word = take_first_word(&line);
		struct span key = SPAN(LABEL_THREAD);

		if (span_equal(word, SPAN("Task")))
			key = SPAN("task");
		else if (!span_equal(word, SPAN("Thread")))
			continue;
		reader->labels = profile_with_label(reader->text.profile, reader->labels, key,
						    take_first_word(&line));
	}
}

static void read_line(struct julia_reader *reader, struct span line)
{
	struct row row;

	if (parse_row(line, &row) && row.depth <= reader->path.count)
		add_row(reader, row);
	else if (span_starts_with(line, SPAN("Thread ")) || span_starts_with(line, SPAN("Task ")))
		read_section_title(reader, line);
	else if (is_flat_header(line))
		text_reader_fail(&reader->text,
				 "Julia's flat format has no stacks; print with format=:tree");
	else if (line.size && line.data[0] != '=' && !is_tree_header(line) &&
		 !span_starts_with(line, SPAN("Total snapshots")))
		text_reader_skip_line(&reader->text);
}

static struct error *read_julia(const struct import_job *job, struct profile **ret)
{
	SCOPED(julia_reader_deinit) struct julia_reader reader = {0};
	struct span line;

	text_reader_init(&reader.text, job);
	while (text_reader_line(&reader.text, &line))
		read_line(&reader, span_trim(line));
	close_rows(&reader, 0);

	struct error *err = text_reader_finish(&reader.text, ret);
	if (!err && reader.shortened_names)
		log_warning("%s: Julia shortened %s name%s to fit its width; print to "
			    "IOContext(io, :displaysize => (100000, 100000)) to keep them whole",
			    job->name, format_count(reader.shortened_names).text,
			    plural(reader.shortened_names));
	return err;
}

const struct import_format import_format_julia = {
	.name = "julia",
	.has_one_event = true,
	.detect = detect,
	.read = read_julia,
};
