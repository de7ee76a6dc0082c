#include "import/perf/source.h"

#include <inttypes.h>

#include "import/perf/metadata.h"

enum {
	HEADER_SIZE = sizeof(struct perf_event_header),
	MAX_RECORD_TYPE = 255, /* far above any in use, and far below four characters of text */
	MAX_MESSAGE_SIZE = 4096,
};

static struct perf_event_header header_of(struct span bytes)
{
	struct perf_event_header header;

	memcpy(&header, bytes.data, sizeof(header));
	return header;
}

static bool is_sound(struct perf_event_header header)
{
	return header.size >= HEADER_SIZE && header.type <= MAX_RECORD_TYPE;
}

static struct error *damaged(const struct perf_source *source, const char *what)
{
	return error_new("offset %" PRIu64 ": %s is damaged", source->offset, what);
}

/* `perf record -o - 2>&1` mixes its messages in. The size of the one that starts `bytes`, or 0. */
static size_t message_size(struct span bytes)
{
	size_t size = 0;

	while (size < bytes.size && size < MAX_MESSAGE_SIZE) {
		unsigned char c = (unsigned char)bytes.data[size++];

		if (c == '\n')
			return size;
		if (c < ' ' && c != '\t' && c != '\r')
			return 0;
	}
	return size == bytes.size ? size : 0;
}

/* Two kinds of record are followed by data that their size leaves out. */
static uint64_t payload_size(struct span record)
{
	struct cursor in = cursor_over(record);
	uint32_t type = cursor_u32(&in);

	cursor_seek(&in, HEADER_SIZE);
	if (type == PERF_USER_RECORD_TRACING_DATA)
		return cursor_u32(&in);
	return type == PERF_USER_RECORD_AUXTRACE ? cursor_u64(&in) : 0;
}

static struct error *next_in_file(struct perf_source *source, struct span *ret)
{
	*ret = SPAN("");
	for (;;) {
		bool is_whole = stream_skip(source->in, source->to_skip);

		source->to_skip = 0;
		source->offset = stream_offset(source->in);
		if (source->end && source->offset >= source->end)
			return NULL;

		struct span bytes = stream_peek(source->in, HEADER_SIZE);
		if (bytes.size >= HEADER_SIZE && is_sound(header_of(bytes)))
			break;
		if (!source->end &&
		    (source->to_skip = message_size(stream_peek(source->in, MAX_MESSAGE_SIZE))))
			continue;

		/* After a crash, a file may end in zeros that were never written over. */
		bytes = stream_peek(source->in, HEADER_SIZE);
		if (bytes.size >= HEADER_SIZE &&
		    (source->end || header_of(bytes).size || header_of(bytes).type))
			return damaged(source, "the record");
		source->is_cut_short = !is_whole || bytes.size || source->end;
		return NULL;
	}

	size_t size = header_of(stream_peek(source->in, HEADER_SIZE)).size;
	struct span bytes = stream_peek(source->in, size);
	source->is_cut_short = bytes.size < size;
	if (source->is_cut_short)
		return NULL;
	*ret = span_slice(bytes, 0, size);
	if (__builtin_add_overflow(size, payload_size(*ret), &source->to_skip))
		return damaged(source, "the record");
	return NULL;
}

static struct error *start_unpacking(struct perf_source *source, struct span record)
{
	struct cursor in = cursor_over(record);

	cursor_skip(&in, HEADER_SIZE);
	uint64_t size = header_of(record).type == PERF_USER_RECORD_COMPRESSED2 ? cursor_u64(&in)
									       : cursor_left(&in);
	source->packed = cursor_bytes(&in, size);

	/* All of a file's compressed records are pieces of one zstd stream. */
	if (!source->zstd)
		source->zstd = decoder_for_compression(SPAN("\x28\xb5\x2f\xfd"));
	return in.failed ? damaged(source, "the compressed record") : NULL;
}

/* Sets *ret_gained to false once the compressed record has given all that it holds. */
static struct error *unpack_more(struct perf_source *source, bool *ret_gained)
{
	struct buffer *unpacked = &source->unpacked;
	size_t packed_size = source->packed.size;
	size_t kept = unpacked->size - source->unpacked_at;

	if (kept)
		memmove(unpacked->data, unpacked->data + source->unpacked_at, kept);
	unpacked->size = kept;
	source->unpacked_at = 0;

	struct error *err = decoder_step(source->zstd, &source->packed, unpacked);
	source->unpacked_total += unpacked->size - kept;
	*ret_gained = unpacked->size != kept || source->packed.size != packed_size;

	/* Copies of a stack that hardly changes shrink far more than text does. */
	if (!err && source->unpacked_total > STREAM_FREE_EXPANSION &&
	    source->unpacked_total / PERF_MAX_EXPANSION_RATIO > source->offset)
		err = error_new("it unpacks to over %d times its size", PERF_MAX_EXPANSION_RATIO);
	return error_wrap(err, "offset %" PRIu64, source->offset);
}

/* Empty when the next one is not whole yet. */
static struct error *next_unpacked(struct perf_source *source, struct span *ret)
{
	for (bool gained = true; gained;) {
		struct span bytes = span_skip(buffer_span(&source->unpacked), source->unpacked_at);

		if (bytes.size >= HEADER_SIZE && !is_sound(header_of(bytes)))
			return damaged(source, "a record within the compressed one");
		if (bytes.size >= HEADER_SIZE && bytes.size >= header_of(bytes).size) {
			*ret = span_slice(bytes, 0, header_of(bytes).size);
			source->unpacked_at += ret->size;
			return NULL;
		}

		struct error *err = unpack_more(source, &gained);
		if (err)
			return err;
	}
	source->packed = SPAN("");
	source->is_unpacking = false;
	return NULL;
}

struct error *perf_source_next(struct perf_source *source, struct span *ret)
{
	for (;;) {
		*ret = SPAN("");

		struct error *err = source->is_unpacking ? next_unpacked(source, ret) : NULL;
		if (err || ret->size || (err = next_in_file(source, ret)))
			return err;
		if (!ret->size) {
			source->is_cut_short |= source->unpacked_at < source->unpacked.size;
			return NULL;
		}

		uint32_t type = header_of(*ret).type;
		if (type != PERF_USER_RECORD_COMPRESSED && type != PERF_USER_RECORD_COMPRESSED2)
			return NULL;
		if ((err = start_unpacking(source, *ret)))
			return err;
		source->is_unpacking = true;
	}
}

void perf_source_deinit(struct perf_source *source)
{
	decoder_free(source->zstd);
	buffer_deinit(&source->unpacked);
}
