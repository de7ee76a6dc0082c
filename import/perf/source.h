/* The records of one perf.data file in the order written, with compressed ones unpacked. */
#pragma once

#include "base/decoder.h"
#include "base/stream.h"

/* Past STREAM_FREE_EXPANSION, records may unpack to only so many times their size. */
enum { PERF_MAX_EXPANSION_RATIO = 5000 };

struct perf_source {
	struct stream *in;
	uint64_t end; /* the offset at which the records stop; 0 if only the input's end tells */

	uint64_t offset;   /* of the last record, or of the compressed one that held it */
	bool is_cut_short; /* the input ended there, before the records did */

	uint64_t to_skip;
	struct decoder *zstd;
	bool is_unpacking;
	struct span packed;
	struct buffer unpacked;
	size_t unpacked_at;
	uint64_t unpacked_total;
};

/* The next record, which lasts until the next call. It is empty at the end. */
struct error *perf_source_next(struct perf_source *source, struct span *ret);

/* Leaves the stream, which is the caller's. */
void perf_source_deinit(struct perf_source *source);
