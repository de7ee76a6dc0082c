/*
 * HotSpot's thread dumps, from jstack, `jcmd Thread.print` or SIGQUIT:
 *
 *     "main" #1 prio=5 os_prio=0 tid=0x00007f00 nid=0x29 waiting on condition
 *        java.lang.Thread.State: TIMED_WAITING (sleeping)
 *             at java.lang.Thread.sleep(java.base@17.0.2/Native Method)
 *             - locked <0x00000007> (a java.lang.Object)
 *             at App.main(App.java:3)
 *
 * Frames count only below such a heading. That leaves out the exceptions of a log around the dump,
 * and the report of deadlocks, which repeats threads.
 */
#include "base/log.h"
#include "base/quantity.h"
#include "import/java/names.h"
#include "import/text/thread_dump.h"

#define TITLE SPAN("Full thread dump ")

/* The default of -XX:MaxJavaStackTraceDepth, at which the JVM stops without a word. */
enum { USUAL_MAX_DEPTH = 1024 };

struct jstack_reader {
	struct thread_dump dump;
	struct buffer text, name;
	size_t prefix_words; /* that a logger put before each line of this dump */

	bool is_in_thread;
	bool may_have_ended; /* a blank line came, which could also be the log's */
	u32_vec carrier; /* the frames below a mounted virtual thread's, which are printed first */
	uint64_t frameless_count;
};

static void jstack_reader_deinit(struct jstack_reader *reader)
{
	text_reader_deinit(&reader->dump.text);
	buffer_deinit(&reader->text);
	buffer_deinit(&reader->name);
	vec_deinit(&reader->carrier);
}

static const char *find(struct span text, struct span part)
{
	return text.size ? memmem(text.data, text.size, part.data, part.size) : NULL;
}

/* Splits `text` at its last `separator`. False if it has none. */
static bool split_at_last(struct span text, char separator, struct span *ret_before,
			  struct span *ret_after)
{
	const char *at = text.size ? memrchr(text.data, separator, text.size) : NULL;

	if (!at)
		return false;
	*ret_before = span_slice(text, 0, (size_t)(at - text.data));
	*ret_after = span_skip(text, (size_t)(at + 1 - text.data));
	return true;
}

/* A name that has a line break in it loses what comes before that. */
static bool parse_heading(struct span line, struct span *ret_name, struct span *ret_fields)
{
	if (!split_at_last(line, '"', ret_name, ret_fields) ||
	    !span_contains(*ret_fields, SPAN(" tid=0x")) ||
	    !span_contains(*ret_fields, SPAN("prio=")))
		return false;
	span_cut(ret_name, '"');
	return true;
}

static bool detect(struct span head)
{
	while (head.size) {
		struct span line = span_trim(span_cut(&head, '\n')), name, fields;

		if (parse_heading(line, &name, &fields) ||
		    (span_contains(line, TITLE) && span_ends_with(line, SPAN("):"))))
			return true;
	}
	return false;
}

static void end_thread(struct jstack_reader *reader)
{
	struct thread_dump *dump = &reader->dump;

	if (dump->text.leaf_first.count == USUAL_MAX_DEPTH && !thread_dump_reaches_start(dump))
		dump->is_truncated = true;
	if (!dump->is_truncated || !dump->text.leaf_first.count)
		vec_foreach (frame, &reader->carrier)
			text_reader_add_caller(&dump->text, *frame);
	reader->frameless_count += reader->is_in_thread && !dump->text.leaf_first.count;
	thread_dump_add(dump);
	reader->carrier.count = 0;
	reader->is_in_thread = reader->may_have_ended = false;
}

/* The kernel's id: "nid=0x29" up to JDK 18, then "nid=41". A carrier of a virtual thread has only
 * "[41]". */
static bool parse_tid(struct span word, uint64_t *ret)
{
	if (span_drop_prefix(&word, SPAN("nid=")))
		return span_starts_with(word, SPAN("0x")) ? parse_hex(word, ret)
							  : parse_decimal(word, ret);
	return span_drop_prefix(&word, SPAN("[")) && span_drop_suffix(&word, SPAN("]")) &&
	       parse_decimal(word, ret);
}

static void start_thread(struct jstack_reader *reader, struct span name, struct span fields)
{
	struct buffer *text = &reader->text;
	uint64_t tid = 0;

	end_thread(reader);
	reader->is_in_thread = true;
	text->size = 0;
	java_add_text(text, name);
	thread_dump_label(&reader->dump, LABEL_THREAD, buffer_span(text));
	while (fields.size && !parse_tid(take_first_word(&fields), &tid))
		continue;
	text->size = 0;
	if (tid)
		buffer_add_u64(text, tid);
	thread_dump_label(&reader->dump, LABEL_TID, buffer_span(text));
}

/* "App.main(module@1.0/App.java:3)". A dump does not say which methods are compiled. */
static bool parse_frame(struct jstack_reader *reader, struct span written, frame_id *ret)
{
	struct text_reader *text = &reader->dump.text;
	struct named_frame frame = {.kind = FRAME_INTERPRETED};
	struct span place, class, method;

	if (text_reader_recall(text, written, ret))
		return true;
	reader->text.size = reader->name.size = 0;
	java_add_text(&reader->text, written);
	if (!split_at_last(buffer_span(&reader->text), '(', &frame.name, &place) ||
	    !span_drop_suffix(&place, SPAN(")")) ||
	    !split_at_last(frame.name, '.', &class, &method) || span_contains(class, SPAN(" ")))
		return false;
	if (take_line_number(&place, &frame.line))
		frame.file = span_basename(place);
	if (!text->job->options->naming.raw_names) {
		java_add_method(&reader->name, class, method);
		frame.name = buffer_span(&reader->name);
	}
	*ret = text_reader_remember(text, written, text_reader_frame(text, frame));
	return true;
}

static void mount_virtual_thread(struct jstack_reader *reader)
{
	u32_vec *frames = &reader->dump.text.leaf_first;

	reader->carrier.count = 0;
	vec_foreach (frame, frames)
		vec_push(&reader->carrier, *frame);
	frames->count = 0;
}

/* False if it is none of a thread's lines. */
static bool read_thread_line(struct jstack_reader *reader, struct span line)
{
	struct thread_dump *dump = &reader->dump;
	frame_id frame = 0;

	if (span_drop_prefix(&line, SPAN("at "))) {
		if (parse_frame(reader, line, &frame))
			text_reader_add_caller(&dump->text, frame);
		else
			thread_dump_skip_frame(dump, stream_line_number(dump->text.job->in));
	} else if (span_drop_prefix(&line, SPAN("java.lang.Thread.State: "))) {
		thread_dump_label(dump, "state", take_first_word(&line));
	} else if (span_starts_with(line, SPAN("Mounted virtual thread "))) {
		mount_virtual_thread(reader);
	} else {
		return span_starts_with(line, SPAN("- ")) ||
		       span_starts_with(line, SPAN("Carrying virtual thread ")) ||
		       span_starts_with(line, SPAN("Compiling: ")) ||
		       span_equal(line, SPAN("No compile task"));
	}
	return true;
}

/* The program writes to the same file as the JVM, and can get between two frames. */
static void read_log_line(struct jstack_reader *reader, struct span line)
{
	if (reader->may_have_ended) {
		end_thread(reader);
		return;
	}
	text_reader_skip_line(&reader->dump.text);

	/* The frames that follow may be its own. */
	if (span_contains(line, SPAN("Exception")) || span_contains(line, SPAN("Error")) ||
	    span_contains(line, SPAN("Throwable"))) {
		reader->dump.is_truncated = true;
		end_thread(reader);
	}
}

static void read_title(struct jstack_reader *reader, struct span prefix)
{
	end_thread(reader);
	for (reader->prefix_words = 0; take_first_word(&prefix).size;)
		reader->prefix_words++;
}

static void read_line(struct jstack_reader *reader, struct span line)
{
	const char *title = find(line, TITLE);
	struct span whole = span_trim(line), name, fields;

	if (title) {
		read_title(reader, span_slice(line, 0, (size_t)(title - line.data)));
		return;
	}

	/* What stood before the title was then the start of one of the log's lines. */
	if (span_starts_with(whole, SPAN("\"")) && parse_heading(whole, &name, &fields))
		reader->prefix_words = 0;
	line = whole;
	for (size_t i = 0; i < reader->prefix_words && line.size; i++)
		take_first_word(&line);

	if (parse_heading(line, &name, &fields))
		start_thread(reader, name, fields);
	else if (!reader->is_in_thread)
		return;
	else if (!line.size)
		reader->may_have_ended = true;
	else if (read_thread_line(reader, line))
		reader->may_have_ended = false;
	else
		read_log_line(reader, line);
}

static struct error *read_jstack(const struct import_job *job, struct profile **ret)
{
	SCOPED(jstack_reader_deinit) struct jstack_reader reader = {0};
	struct text_reader *text = &reader.dump.text;
	struct span line;

	text_reader_init(text, job);
	while (text_reader_line(text, &line))
		read_line(&reader, line);
	if (!reader.may_have_ended || stream_line_is_unfinished(job->in))
		thread_dump_cut_short(&reader.dump);
	end_thread(&reader);

	if (!text->profile->total && !text->failure && !text->first_skipped_line &&
	    !job->options->allow_empty)
		return error_new("no thread of a HotSpot dump has Java frames here");
	if (reader.frameless_count)
		log_note("%s: left out %s thread%s with no Java frames", job->name,
			 format_count(reader.frameless_count).text, plural(reader.frameless_count));
	return text_reader_finish(text, ret);
}

const struct import_format import_format_jstack = {
	.name = "jstack",
	.has_one_event = true,
	.detect = detect,
	.read = read_jstack,
};
