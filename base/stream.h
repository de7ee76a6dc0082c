/*
 * An input file or pipe, read once from front to back. gzip, zstd and xz are undone, and for text
 * so are a BOM, UTF-16 and lone CRs, so a reader sees the same bytes however the file was saved.
 *
 * A failure (I/O, damaged compression, a limit) ends the stream early and waits in stream_check().
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/span.h"

enum {
	STREAM_MAX_LINE = 64 << 20,

	/* Past this size, decompressed data may be only so many times what it came from. */
	STREAM_FREE_EXPANSION = 512 << 20,
	STREAM_MAX_EXPANSION_RATIO = 500,
};

struct stream_options {
	const char *progress_label; /* shows a bar on a terminal when reading is slow; or NULL */
};

struct stream;

/* Reads from `fd`, which stays the caller's. */
struct stream *stream_from_fd(int fd, struct stream_options options);

/* Gives how many bytes it put in `to`: 0 at the end, or -1 on failure, with errno set. */
typedef ssize_t stream_source(void *context, char *to, size_t size);

struct stream *stream_from_source(stream_source *source, void *context);

/* Reads from memory, which must outlive the stream. */
struct stream *stream_from_memory(struct span bytes);

/*
 * At least the next `size` bytes, or all that are left, without taking them. Spans from a stream
 * last until the next call that peeks or reads.
 */
struct span stream_peek(struct stream *in, size_t size);

/* Takes `size` bytes, peeked at or not. False if the stream ends first. */
bool stream_skip(struct stream *in, uint64_t size);

/* Takes the next line, without its line end. False at the end of the stream. */
bool stream_line(struct stream *in, struct span *ret);

/* Of the line last taken, from 1. */
uint64_t stream_line_number(const struct stream *in);

/* Whether the stream ended inside the line last taken. */
bool stream_line_is_unfinished(const struct stream *in);

/* Bytes taken so far, after decompression. */
uint64_t stream_offset(const struct stream *in);

/* After a peek: the descriptor, if it is a regular file that needs no decoding; else -1. */
int stream_plain_fd(const struct stream *in);

/* Why the stream ended early, or NULL. Each call makes a new error. */
struct error *stream_check(struct stream *in);

/* Whether compressed data stopped before its end. That is no failure: what it held came through. */
bool stream_is_cut_short(const struct stream *in);

void stream_free(struct stream *in);
DEFINE_AUTO(struct stream, stream_free)
