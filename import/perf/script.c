/*
 * The text that `perf script` prints. A sample is a header line and then its frames, leaf first;
 * or, without call chains, one line that holds both.
 *
 * Nearly every line is a frame that was seen before, address and all, so whole lines are looked
 * up before any is parsed.
 */
#include "base/quantity.h"
#include "import/perf/events.h"
#include "import/perf/script_detect.h"
#include "import/perf/script_frame.h"
#include "import/perf/script_header.h"
#include "profile/group.h"

enum { MAX_EVENTS = 1 << 16 };

struct perf_script_reader {
	struct text_reader text;
	struct perf_events *events;
	string_id thread_key, pid_key, tid_key;

	bool is_in_sample;
	bool needs_frames; /* its header could be any stray line */
	struct perf_event_sample sample;
	frame_id leaf; /* from the header */
	bool has_leaf;
	uint64_t header_line;

	/* What the file has shown of itself. */
	bool has_headers, has_times, has_modules;
	uint64_t first_time_ns, last_time_ns;
};

static void perf_script_reader_deinit(struct perf_script_reader *reader)
{
	text_reader_deinit(&reader->text);
	perf_events_free(reader->events);
}

static void end_sample(struct perf_script_reader *reader)
{
	struct text_reader *text = &reader->text;

	if (!reader->is_in_sample)
		return;
	reader->is_in_sample = false;
	reader->sample.has_callchain = text->leaf_first.count;
	if (!text->leaf_first.count && reader->has_leaf)
		text_reader_add_caller(text, reader->leaf);
	if (!text->leaf_first.count && reader->needs_frames) {
		text_reader_skip_line_at(text, reader->header_line);
		return;
	}
	reader->sample.stack = text_reader_take_stack(text);
	perf_events_count(reader->events, &reader->sample);
}

static labels_id labels_of(struct perf_script_reader *reader, const struct perf_header *header)
{
	struct profile *profile = reader->text.profile;
	struct label labels[] = {
		{reader->thread_key, profile_intern(profile, header->thread)},
		{reader->pid_key, profile_intern(profile, header->pid)},
		{reader->tid_key, profile_intern(profile, header->tid)},
	};

	return profile_intern_labels(profile, labels, ARRAY_SIZE(labels));
}

static bool parse_frame(struct perf_script_reader *reader, struct span written, frame_id *ret)
{
	struct perf_frame frame;

	if (text_reader_recall(&reader->text, written, ret))
		return true;
	if (!perf_frame_parse(written, &frame))
		return false;

	/* Where the file stops in the middle of a name. */
	if (reader->has_modules && !frame.module.size &&
	    stream_line_is_unfinished(reader->text.job->in))
		return false;
	reader->has_modules |= frame.module.size > 0;
	*ret = text_reader_remember(&reader->text, written,
				    perf_frame_intern(&reader->text, frame));
	return true;
}

static void note_time(struct perf_script_reader *reader, uint64_t time_ns)
{
	if (!reader->has_times || time_ns < reader->first_time_ns)
		reader->first_time_ns = time_ns;
	if (time_ns > reader->last_time_ns)
		reader->last_time_ns = time_ns;
	reader->has_times = true;
}

static void begin_sample(struct perf_script_reader *reader, const struct perf_header *header)
{
	end_sample(reader);
	reader->is_in_sample = true;
	reader->header_line = stream_line_number(reader->text.job->in);
	reader->needs_frames =
		!perf_header_is_certain(header) || stream_line_is_unfinished(reader->text.job->in);
	reader->sample = (struct perf_event_sample){
		.event = perf_events_by_name(reader->events, header->event),
		.labels = labels_of(reader, header),
		.period = header->period,
		.time_ns = header->time_ns,
		.has_time = header->has_time,
	};
	reader->has_leaf = header->leaf.size && parse_frame(reader, header->leaf, &reader->leaf);
	reader->has_headers |= perf_header_is_certain(header);
	if (header->has_time)
		note_time(reader, header->time_ns);
	if (reader->sample.event >= MAX_EVENTS)
		text_reader_fail(&reader->text, "more events than the limit of %s",
				 format_count(MAX_EVENTS).text);
}

static void add_frame(struct perf_script_reader *reader, frame_id frame)
{
	/* Frames with no header before them, as `-F ip,sym` prints. */
	if (!reader->is_in_sample) {
		struct perf_header none = perf_header_parse(SPAN(""));

		begin_sample(reader, &none);
	}
	text_reader_add_caller(&reader->text, frame);
}

/* "  glaze.c:71 (discriminator 2)", "  twist.h:6 (inlined)" or "  libc.so.6[27249]". */
static void read_source_line(struct perf_script_reader *reader, struct span line)
{
	struct text_reader *text = &reader->text;
	frame_id *above = text->leaf_first.count ? &vec_last(&text->leaf_first) : &reader->leaf;
	struct frame frame = *profile_frame(text->profile, *above);
	uint64_t number = 0;

	if (span_drop_suffix(&line, SPAN(" (inlined)")))
		frame.kind = FRAME_INLINED;

	const char *colon = memrchr(line.data, ':', line.size);
	struct span file = span_slice(line, 0, colon ? (size_t)(colon - line.data) : 0);
	struct span rest = span_skip(line, file.size + (colon != NULL));
	if (colon && parse_decimal(take_first_word(&rest), &number) && number &&
	    number <= UINT32_MAX) {
		frame.file = profile_intern(text->profile, file);
		frame.line = (uint32_t)number;
	}
	*above = profile_intern_frame(text->profile, frame);
}

static bool is_source_line(const struct perf_script_reader *reader, struct span line)
{
	struct span word = span_trim(line);
	uint64_t address = 0;

	return reader->is_in_sample && (reader->text.leaf_first.count || reader->has_leaf) &&
	       line.size > 2 && span_starts_with(line, SPAN("  ")) && !is_blank(line.data[2]) &&
	       !parse_hex(take_first_word(&word), &address) &&
	       (span_contains(line, SPAN(":")) || span_contains(line, SPAN("[")));
}

/* Registers or instruction bytes, which stand where the blank line would. */
static bool is_sample_trailer(const struct perf_script_reader *reader, struct span line)
{
	return reader->text.leaf_first.count && line.data[0] == ' ' &&
	       span_contains(line, SPAN(":"));
}

/* With no time and no event, a header differs from an unindented frame only by its place. */
static bool could_be_frame(const struct perf_script_reader *reader,
			   const struct perf_header *header, struct span line)
{
	if (reader->has_headers || (reader->is_in_sample && !reader->has_leaf))
		return true;
	if (header->leaf.size) /* a tab that became blanks pushes the address further right */
		return perf_frame_address_end(line) > PERF_PADDED_ADDRESS_END;

	struct perf_frame frame;
	return perf_frame_parse(line, &frame) && frame.module.size;
}

static void skip_unreadable(struct perf_script_reader *reader)
{
	struct text_reader *text = &reader->text;

	text_reader_skip_line(text);
	if (stream_line_is_unfinished(text->job->in) && text->leaf_first.count)
		text_reader_add_caller(
			text, text_reader_frame(text, (struct named_frame){SPAN("[truncated]")}));
}

static bool opens_sample(const struct perf_script_reader *reader, const struct perf_header *header,
			 struct span line)
{
	if (header->has_time || reader->has_times)
		return header->has_time;

	/* A thread may be called "# 1". */
	return perf_header_is_certain(header) &&
	       (!is_comment(line) || (header->thread.size <= PERF_MAX_THREAD_NAME &&
				      span_ends_with(span_trim(line), SPAN(":"))));
}

/* A line with no sure sign of what it is. `header` is what it would mean as one. */
static void read_doubtful_line(struct perf_script_reader *reader, const struct perf_header *header,
			       struct span line)
{
	frame_id frame = 0;

	if (is_source_line(reader, line))
		read_source_line(reader, span_trim(line));
	else if (could_be_frame(reader, header, line) && parse_frame(reader, line, &frame))
		add_frame(reader, frame);
	else if (is_sample_trailer(reader, line))
		end_sample(reader);
	else if (reader->has_headers)
		skip_unreadable(reader);
	else
		begin_sample(reader, header);
}

/* `--show-lost-events` prints "PERF_RECORD_LOST lost 55". */
static void read_side_band(struct perf_script_reader *reader, const struct perf_header *header,
			   struct span line)
{
	uint64_t lost = 0;

	end_sample(reader);
	if (span_equal(header->event, SPAN("PERF_RECORD_LOST")) &&
	    parse_decimal(take_last_word(&line), &lost))
		reader->text.profile->losses[LOSS_RECORDER] += lost;
}

static void read_line(struct perf_script_reader *reader, struct span line)
{
	frame_id frame = 0;

	if (line.size && line.data[0] == '\t' && parse_frame(reader, line, &frame)) {
		add_frame(reader, frame);
		return;
	}
	if (!span_trim(line).size) {
		if (!reader->has_headers || reader->text.leaf_first.count)
			end_sample(reader);
		return;
	}

	struct perf_header header = perf_header_parse(line);
	if (perf_header_is_side_band(&header))
		read_side_band(reader, &header, line);
	else if (opens_sample(reader, &header, line))
		begin_sample(reader, &header);
	else if (!is_comment(line))
		read_doubtful_line(reader, &header, line);
}

static struct error *read_perf_script(const struct import_job *job, struct profile **ret)
{
	SCOPED(perf_script_reader_deinit) struct perf_script_reader reader = {0};
	struct span line;

	text_reader_init(&reader.text, job);
	struct profile *profile = reader.text.profile;
	reader.events = perf_events_new(job->options->keeps_times);
	reader.thread_key = profile_intern(profile, SPAN(LABEL_THREAD));
	reader.pid_key = profile_intern(profile, SPAN(LABEL_PID));
	reader.tid_key = profile_intern(profile, SPAN(LABEL_TID));

	while (text_reader_line(&reader.text, &line))
		read_line(&reader, line);
	end_sample(&reader);

	if (!reader.text.failure)
		reader.text.failure =
			stream_check(job->in) ?: perf_events_finish(reader.events, job, profile);
	if (profile_has_label(profile, SPAN(LABEL_THREAD)))
		profile->group_by = reader.thread_key;
	profile->duration_ns = reader.last_time_ns - reader.first_time_ns;
	return text_reader_finish(&reader.text, ret);
}

const struct import_format import_format_perf_script = {
	.name = "perf-script",
	.detect = perf_script_detect,
	.read = read_perf_script,
};
