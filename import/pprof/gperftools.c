/*
 * The header is 0, 3, 0, the period in microseconds, 0. A record is a count, a depth, and that many
 * addresses, leaf first. The record 0, 1, 0 ends them.
 */
#include "import/pprof/gperftools.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/log.h"
#include "base/quantity.h"

enum { HEADER_WORDS = 5, PERIOD_WORD = 3, RECORD_WORDS = 2 };

static uint64_t word_at(struct span bytes, size_t word_size, size_t index)
{
	struct cursor in = cursor_over(span_skip(bytes, index * word_size));

	return word_size == sizeof(uint64_t) ? cursor_u64(&in) : cursor_u32(&in);
}

/* 0 if this is no header. */
static size_t word_size_of(struct span head)
{
	for (size_t size = sizeof(uint32_t); size <= sizeof(uint64_t); size *= 2)
		if (head.size >= HEADER_WORDS * size && !word_at(head, size, 0) &&
		    word_at(head, size, 1) == 3 && !word_at(head, size, 2) &&
		    !word_at(head, size, 4))
			return size;
	return 0;
}

static bool detect(struct span head)
{
	return word_size_of(head);
}

static void add_record(struct text_reader *reader, struct addresses *addresses, struct span record,
		       size_t word_size)
{
	uint64_t leaf = word_at(record, word_size, RECORD_WORDS);

	for (size_t i = 0; RECORD_WORDS + i < record.size / word_size; i++) {
		uint64_t address = word_at(record, word_size, RECORD_WORDS + i);

		/* The leaf comes from the signal's context, and some unwinders give it again. */
		if (i != 1 || address != leaf)
			addresses_add_caller(addresses, reader, address, i > 0);
	}
	profile_add(reader->profile, text_reader_take_stack(reader), NO_LABELS,
		    word_at(record, word_size, 0));
}

/* False if the input ends first. */
static bool read_records(struct text_reader *reader, struct addresses *addresses, size_t word_size)
{
	struct stream *in = reader->job->in;

	while (!reader->failure) {
		struct span record = stream_peek(in, RECORD_WORDS * word_size);
		if (record.size < RECORD_WORDS * word_size)
			return false;

		uint64_t depth = word_at(record, word_size, 1);
		if (depth > IMPORT_MAX_DEPTH) {
			reader->failure = error_new(
				"offset %" PRIu64
				": a stack is damaged, or deeper than the limit of %s frames",
				stream_offset(in), format_count(IMPORT_MAX_DEPTH).text);
			break;
		}

		size_t size = (RECORD_WORDS + depth) * word_size;
		record = stream_peek(in, size);
		if (record.size < size)
			return false;
		record.size = size;

		bool is_end = depth == 1 && !word_at(record, word_size, 0) &&
			      !word_at(record, word_size, RECORD_WORDS);
		if (!is_end)
			add_record(reader, addresses, record, word_size);
		stream_skip(in, size);
		if (is_end)
			break;
	}
	return true;
}

void gperftools_read_cpu(struct text_reader *reader, struct addresses *addresses)
{
	struct stream *in = reader->job->in;
	struct span head = stream_peek(in, HEADER_WORDS * sizeof(uint64_t));
	size_t word_size = word_size_of(head);

	if (!word_size) {
		reader->failure = error_new("offset %" PRIu64
					    ": expected the header of a gperftools CPU profile",
					    stream_offset(in));
		return;
	}

	/* `pprof --raw` writes 1, whatever the period was. */
	uint64_t period_us = word_at(head, word_size, PERIOD_WORD);
	if (period_us > 1 && period_us <= UINT32_MAX)
		profile_set_period(reader->profile, METRIC_CPU, period_us * NS_PER_US);
	stream_skip(in, HEADER_WORDS * word_size);
	if (read_records(reader, addresses, word_size))
		addresses_read_maps(addresses, reader);
	else if (addresses->symbols.count && stream_peek(in, 1).size)
		log_warning("%s: cut short at offset %" PRIu64 "; using what comes before",
			    reader->job->name, stream_offset(in));
}

static struct error *read_gperftools(const struct import_job *job, struct profile **ret)
{
	SCOPED(text_reader_deinit) struct text_reader reader;
	SCOPED(addresses_deinit) struct addresses addresses = {0};

	text_reader_init(&reader, job);
	gperftools_read_cpu(&reader, &addresses);
	return addresses_finish(&addresses, &reader, 1, ret);
}

const struct import_format import_format_gperftools = {
	.name = "gperftools",
	.has_one_event = true,
	.detect = detect,
	.read = read_gperftools,
};
