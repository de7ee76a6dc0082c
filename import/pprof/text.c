/*
 * pprof's text forms: Go's debug=1, and the heap profiles of gperftools and jemalloc. A header says
 * what the numbers are. A record is "NUMBERS @ ADDRESSES", leaf first; jemalloc puts the numbers on
 * the next line. Go follows each record with its frames, as comments.
 */
#include <math.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/quantity.h"
#include "import/pprof/gperftools.h"

enum layout { LAYOUT_NONE, LAYOUT_COUNTS, LAYOUT_HEAP, LAYOUT_JEMALLOC, LAYOUT_CONTENTION };

enum { MOST_NUMBERS = 4, ALLOCATIONS = 2, MOST_LABELS = 256 };

struct header {
	enum layout layout;
	struct span name; /* of what is counted */
	uint64_t total;	  /* of the records; in a heap profile, of their allocations */
	uint64_t rate;	  /* one allocation is sampled in so many bytes; 0 for all */
};

/* A record's numbers, by pprof's names for them. The first is the default. */
struct column {
	const char *type, *unit;
	size_t place;
};

static const struct column heap_columns[] = {
	{"inuse_space", "bytes", 1},
	{"inuse_objects", UNIT_COUNT, 0},
	{"alloc_space", "bytes", 3},
	{"alloc_objects", UNIT_COUNT, ALLOCATIONS},
	{0},
};

static const struct column contention_columns[] = {
	{"delay", UNIT_NANOSECONDS, 0},
	{"contentions", UNIT_COUNT, 1},
	{0},
};

struct pprof_text_reader {
	struct text_reader text;
	struct addresses addresses;
	struct header header; /* its total is that of all headers */
	size_t place;	      /* of the chosen number */

	uint64_t cycles_per_second, period;
	uint64_t counted;  /* towards the header's total */
	bool lacks_period; /* some record's numbers are no multiples of it */

	/* The record being read. */
	bool is_in_record, has_comments;
	uint64_t value;
	labels_id labels;
	u64_vec stack;
	uint64_t last_named_address;
};

static void pprof_text_reader_deinit(struct pprof_text_reader *reader)
{
	text_reader_deinit(&reader->text);
	addresses_deinit(&reader->addresses);
	vec_deinit(&reader->stack);
}

/* Gives how many there are, or 0 if `text` has more than numbers and "1: 2 [3: 4]"'s signs. */
static size_t parse_numbers(struct span text, uint64_t ret[MOST_NUMBERS])
{
	size_t count = 0;

	while (text.size) {
		size_t size = 0;

		while (size < text.size && is_digit(text.data[size]))
			size++;
		if (size ? count == MOST_NUMBERS ||
				    !parse_decimal(span_slice(text, 0, size), &ret[count++])
			 : !consists_of(span_slice(text, 0, 1), " \t:[]"))
			return 0;
		text = span_skip(text, size ?: 1);
	}
	return count;
}

/* What follows "@": "heapprofile", "growth", "heap_v2/RATE", or Go's "heap/TWICE_THE_RATE". */
static uint64_t heap_rate(struct span sampling)
{
	struct span kind = span_cut(&sampling, '/');
	uint64_t rate = 0;

	parse_decimal(sampling, &rate);
	if (span_equal(kind, SPAN("heap")))
		return rate / 2;
	return span_ends_with(kind, SPAN("_v2")) ? rate : 0;
}

static struct header parse_header(struct span line)
{
	struct header header = {0};
	uint64_t numbers[MOST_NUMBERS];
	struct span rest = line;

	if (span_drop_prefix(&rest, SPAN("heap_v2/")) && parse_decimal(rest, &header.rate))
		return (struct header){LAYOUT_JEMALLOC, .rate = header.rate};
	if (span_equal(line, SPAN("--- mutex:")) || span_starts_with(line, SPAN("--- contention")))
		return (struct header){LAYOUT_CONTENTION};

	rest = line;
	header.name = take_first_word(&rest);
	if (!span_drop_prefix(&rest, SPAN("profile: ")))
		return header;
	if (span_drop_prefix(&rest, SPAN("total ")) && parse_decimal(rest, &header.total))
		header.layout = LAYOUT_COUNTS;
	else if (span_equal(header.name, SPAN("heap")) &&
		 parse_numbers(span_cut(&rest, '@'), numbers) == MOST_NUMBERS)
		header = (struct header){LAYOUT_HEAP, .total = numbers[ALLOCATIONS],
					 .rate = heap_rate(span_trim(rest))};
	return header;
}

static bool starts_symbols(struct span line)
{
	return span_equal(line, SPAN("--- symbol"));
}

static bool starts_maps(struct span line)
{
	return span_equal(line, SPAN("MAPPED_LIBRARIES:")) ||
	       span_starts_with(line, SPAN("--- Memory map:"));
}

/* A header alone could be a line of anything, so the next must fit it too. */
static bool detect(struct span head)
{
	bool is_after_header = false;

	while (head.size) {
		struct span line = span_trim(span_cut(&head, '\n'));

		if (!line.size)
			continue;
		if (is_after_header &&
		    (span_contains(line, SPAN(" @")) || span_starts_with(line, SPAN("t*:")) ||
		     span_starts_with(line, SPAN("cycles/second")) || starts_maps(line) ||
		     span_starts_with(line, SPAN("binary=")) ||
		     span_starts_with(line, SPAN("0x")) ||
		     span_starts_with(line, SPAN("# runtime.MemStats"))))
			return true;
		is_after_header = parse_header(line).layout || starts_symbols(line);
	}
	return is_after_header;
}

static void choose_column(struct pprof_text_reader *reader, const struct column *columns)
{
	const char *wanted = reader->text.job->options->event;
	SCOPED(buffer_deinit) struct buffer types = {0};

	for (const struct column *column = columns; column->type; column++) {
		if (!wanted || !strcmp(wanted, column->type)) {
			profile_set_metric(reader->text.profile, column->type, column->unit);
			reader->place = column->place;
			return;
		}
		buffer_printf(&types, "%s%s", types.size ? ", " : "", column->type);
	}
	reader->text.failure =
		error_new("it has no sample type '%s', only %s", wanted, buffer_text(&types));
}

/* Counts of one thing add up, as when a loop appends them to a file. */
static void read_header(struct pprof_text_reader *reader, struct header header)
{
	struct profile *profile = reader->text.profile;
	struct header *first = &reader->header;

	header.name = profile_string(profile, profile_intern(profile, header.name));
	if (first->layout == LAYOUT_COUNTS && span_equal(header.name, first->name)) {
		first->total += header.total;
		return;
	}
	if (first->layout && (first->layout != LAYOUT_CONTENTION || reader->cycles_per_second)) {
		text_reader_fail(&reader->text,
				 "another profile starts here; give each a file of its own");
		return;
	}
	*first = header;
	if (header.layout == LAYOUT_COUNTS)
		choose_column(reader, (const struct column[]){{header.name.data, UNIT_COUNT}, {0}});
	else
		choose_column(reader, header.layout == LAYOUT_CONTENTION ? contention_columns
									 : heap_columns);
}

static uint64_t whole_value(struct pprof_text_reader *reader, double value)
{
	reader->text.profile->overflowed |= !(value < 0x1p64);
	return value < 0x1p64 ? (uint64_t)value : 0;
}

/* An allocation of S bytes is sampled with the probability 1 - exp(-S / rate). */
static uint64_t heap_value(struct pprof_text_reader *reader, const uint64_t *numbers)
{
	uint64_t count = numbers[reader->place & ~1U], bytes = numbers[reader->place | 1];
	uint64_t value = numbers[reader->place];

	if (reader->header.rate <= 1 || !count || !bytes)
		return value;

	double size = (double)bytes / (double)count;
	return whole_value(reader, (double)value / -expm1(-size / (double)reader->header.rate));
}

static uint64_t contention_value(struct pprof_text_reader *reader, const uint64_t *numbers)
{
	uint64_t period = reader->period ?: 1;

	reader->lacks_period |= numbers[0] % period || numbers[1] % period;
	if (reader->place)
		return numbers[1];
	if (!reader->cycles_per_second) {
		text_reader_fail(&reader->text,
				 "a delay in cycles, but no cycles/second before it");
		return 0;
	}
	return whole_value(reader,
			   (double)numbers[0] / (double)reader->cycles_per_second * NS_PER_SECOND);
}

static bool read_value(struct pprof_text_reader *reader, struct span text)
{
	enum layout layout = reader->header.layout;
	uint64_t numbers[MOST_NUMBERS] = {0};
	size_t count = parse_numbers(text, numbers);

	if (layout == LAYOUT_COUNTS && count == 1)
		reader->value = numbers[0];
	else if (layout == LAYOUT_CONTENTION && count == 2)
		reader->value = contention_value(reader, numbers);
	else if ((layout == LAYOUT_HEAP || layout == LAYOUT_JEMALLOC) && count == MOST_NUMBERS)
		reader->value = heap_value(reader, numbers);
	else
		return false;
	reader->counted += numbers[layout == LAYOUT_COUNTS ? 0 : ALLOCATIONS];
	return true;
}

static void end_record(struct pprof_text_reader *reader)
{
	struct text_reader *text = &reader->text;

	if (reader->is_in_record && reader->value) {
		if (!reader->has_comments)
			vec_foreach (address, &reader->stack)
				addresses_add_caller(&reader->addresses, text, *address, true);
		profile_add(text->profile, text_reader_take_stack(text), reader->labels,
			    reader->value);
	}
	text->leaf_first.count = reader->stack.count = 0;
	reader->is_in_record = reader->has_comments = false;
	reader->value = reader->last_named_address = 0;
	reader->labels = NO_LABELS;
}

static bool read_record(struct pprof_text_reader *reader, struct span line)
{
	struct span numbers = span_cut(&line, '@');

	end_record(reader);
	if (reader->header.layout == LAYOUT_JEMALLOC ? numbers.size : !read_value(reader, numbers))
		return false;
	for (line = span_trim(line); line.size && reader->stack.count <= IMPORT_MAX_DEPTH;) {
		uint64_t address = 0;

		if (!parse_hex(take_first_word(&line), &address))
			return false;
		vec_push(&reader->stack, address);
	}
	reader->is_in_record = true;
	return true;
}

/* {"key":"value", ...}, in Go's quoting, which for printable text is JSON's. */
static bool read_labels(struct pprof_text_reader *reader, struct span text)
{
	struct profile *profile = reader->text.profile;
	AUTO(stream_free) struct stream *in = stream_from_memory(text);
	SCOPED(json_deinit) struct json json;
	struct label labels[MOST_LABELS];
	size_t count = 0;
	struct span key;

	json_init(&json, in);
	if (!json_enter_object(&json))
		return false;
	while (json_next_key(&json, &key)) {
		if (count == MOST_LABELS)
			return false;
		labels[count].key = profile_intern(profile, key);
		labels[count++].value = profile_intern(profile, json_text(&json));
	}
	reader->labels = profile_intern_labels(profile, labels, count);
	return !json.failure && !json.is_cut_short;
}

/* "name+0x1f  file:line", or nothing. Both may hold blanks. */
static bool parse_frame(struct span text, struct named_frame *ret)
{
	const char *plus = text.size ? memmem(text.data, text.size, "+0x", 3) : NULL;
	uint64_t line = 0;

	if (!plus)
		return !text.size;
	ret->name = span_slice(text, 0, (size_t)(plus - text.data));
	text = span_skip(text, ret->name.size);
	take_first_word(&text);

	const char *colon = text.size ? memrchr(text.data, ':', text.size) : NULL;
	if (!colon)
		return false;
	ret->file = span_slice(text, 0, (size_t)(colon - text.data));
	if (!parse_decimal(span_skip(text, ret->file.size + 1), &line))
		return false;
	ret->line = (uint32_t)line;
	return true;
}

/* A frame that cannot be read keeps its place, as "[unknown]". */
static bool read_comment(struct pprof_text_reader *reader, struct span text)
{
	struct span word = take_first_word(&text);
	struct named_frame frame = {0};
	uint64_t address = 0;

	if (!reader->is_in_record)
		return true;
	if (span_equal(word, SPAN("labels:")))
		return read_labels(reader, text);

	bool is_sound = parse_hex(word, &address) && parse_frame(text, &frame);
	if (is_sound)
		reader->last_named_address = address;
	reader->has_comments = true;
	text_reader_add_caller(
		&reader->text,
		text_reader_symbol(&reader->text, is_sound ? frame : (struct named_frame){0}));
	return is_sound;
}

static bool read_setting(struct pprof_text_reader *reader, struct span line)
{
	struct span key = span_trim(span_cut(&line, '='));
	uint64_t value = 0;

	if (!parse_decimal(span_trim(line), &value))
		return false;
	if (span_equal(key, SPAN("cycles/second")))
		reader->cycles_per_second = value;
	else if (span_equal(key, SPAN("sampling period")))
		reader->period = value;
	return true;
}

/* "t*:" has the sum of all threads. Before the first stack, that is of the whole heap. */
static bool read_thread_line(struct pprof_text_reader *reader, struct span line)
{
	struct span thread = span_cut(&line, ':');

	if (!span_equal(thread, SPAN("t*")))
		return span_drop_prefix(&thread, SPAN("t")) && consists_of(thread, "0123456789");
	return !reader->is_in_record ||
	       (span_ends_with(line, SPAN("]")) && read_value(reader, line));
}

static bool read_body_line(struct pprof_text_reader *reader, struct span line)
{
	enum layout layout = reader->header.layout;

	if (span_drop_prefix(&line, SPAN("#")))
		return read_comment(reader, line);
	if (layout == LAYOUT_JEMALLOC && line.data[0] == 't')
		return read_thread_line(reader, line);
	if (span_contains(line, SPAN("@")))
		return read_record(reader, line);
	return layout == LAYOUT_CONTENTION && read_setting(reader, line);
}

static void read_line(struct pprof_text_reader *reader, struct span line)
{
	struct text_reader *text = &reader->text;
	struct header header =
		line.size && line.data[0] != '#' ? parse_header(line) : (struct header){0};

	if (!line.size || header.layout || starts_maps(line))
		end_record(reader);
	if (header.layout)
		read_header(reader, header);
	else if (starts_maps(line))
		addresses_read_maps(&reader->addresses, text);
	else if (reader->header.layout && line.size && !read_body_line(reader, line))
		text_reader_skip_line(text);
	else if (!reader->header.layout && starts_symbols(line))
		addresses_read_symbols(&reader->addresses, text);
	else if (!reader->header.layout && span_equal(line, SPAN("--- profile")))
		gperftools_read_cpu(text, &reader->addresses);
}

/*
 * A blank line ends a record of Go's. Without one, it is whole if its frames reach the last address
 * but that of runtime.goexit, which has no line.
 */
static bool is_cut_in_record(const struct pprof_text_reader *reader)
{
	const u64_vec *stack = &reader->stack;

	if (!reader->is_in_record)
		return false;
	if (!reader->has_comments)
		return reader->header.layout == LAYOUT_COUNTS ||
		       stream_line_is_unfinished(reader->text.job->in);
	for (size_t i = stack->count > 2 ? stack->count - 2 : 0; i < stack->count; i++)
		if (stack->items[i] - reader->last_named_address <= 1)
			return false;
	return true;
}

static struct error *read_pprof_text(const struct import_job *job, struct profile **ret)
{
	SCOPED(pprof_text_reader_deinit) struct pprof_text_reader reader = {0};
	struct text_reader *text = &reader.text;

	text_reader_init(text, job);
	for (struct span line; text_reader_line(text, &line);)
		read_line(&reader, span_trim(line));
	if (is_cut_in_record(&reader))
		text_reader_skip_line(text);
	else
		end_record(&reader);

	/* Newer versions of Go have multiplied by the period already, and print it all the same. */
	uint64_t factor = reader.lacks_period ? reader.period : 1;
	struct error *err = addresses_finish(&reader.addresses, text, factor ?: 1, ret);
	if (!err && (*ret)->total && reader.counted < reader.header.total &&
	    !(*ret)->losses[LOSS_SKIPPED_INPUT])
		log_warning("%s: cut short; it has %s of the %s%s that its header counts",
			    job->name, format_count(reader.counted).text,
			    format_count(reader.header.total).text,
			    reader.header.layout == LAYOUT_HEAP ? " allocations" : "");
	return err;
}

const struct import_format import_format_pprof_text = {
	.name = "pprof-text",
	.detect = detect,
	.read = read_pprof_text,
};
