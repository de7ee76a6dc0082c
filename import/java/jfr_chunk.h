/*
 * A JFR recording is a row of chunks, each complete in itself: a header, then events. Two kinds of
 * event serve the others. The metadata describes the types, and checkpoints hold pools of constants
 * (stack traces, methods, threads), to which events refer by key. Both may come after the events
 * that need them, so a chunk is held in memory whole.
 */
#pragma once

#include "base/stream.h"
#include "import/java/jfr_types.h"

#define JFR_MAGIC SPAN("FLR\0")

struct jfr_constant {
	uint32_t at, size;
	uint32_t made; /* for the caller: what it made of this constant. It starts as 0 */
};

struct jfr_pool {
	struct idmap numbers; /* by key: an index of `constants`, plus one */
	uint64_t event_count; /* of its type, in this chunk */
};

/* All zeros is one that is yet to be read. */
struct jfr_chunk {
	struct span bytes; /* empty at the end of the file */
	uint64_t origin;
	uint64_t start_ns, duration_ns, start_ticks, ticks_per_second;
	bool is_cut_short; /* then constants may be missing, and `bytes` ends with an event */

	struct jfr_types types;
	VEC(struct jfr_pool) pools; /* one for each type */
	VEC(struct jfr_constant) constants;

	size_t taken_size;     /* what the next chunk skips */
	uint64_t budget;       /* bytes that may still be read through keys */
	struct error *failure; /* the first damage that reading a value met */
};

struct jfr_value {
	const struct jfr_field *field; /* NULL for one that its record lacks */
	uint64_t number;	       /* an integer, a constant's key, or an array's length */
	size_t at;		       /* where a string, a struct or an array's items start */
};

/* An event, a constant or an item of an array. */
struct jfr_record {
	uint32_t names; /* a bit for each value that is set */
	struct jfr_value values[JFR_NAME_COUNT];
};

/* Replaces `chunk` with the next of `in`, which nothing else may read meanwhile. */
struct error *jfr_chunk_next(struct jfr_chunk *chunk, struct stream *in);
void jfr_chunk_deinit(struct jfr_chunk *chunk);

/* A cursor for jfr_next_event(). */
struct cursor jfr_events(const struct jfr_chunk *chunk);

/* Takes an event, and gives its type and a cursor for jfr_read(). False at the end or on failure.
 */
bool jfr_next_event(const struct jfr_chunk *chunk, struct cursor *events,
		    const struct jfr_type **ret_type, struct cursor *ret);

/* Takes a value of that type off `in`. */
void jfr_read(struct jfr_chunk *chunk, const struct jfr_type *type, struct cursor *in,
	      struct jfr_record *ret);

static inline struct jfr_value jfr_get(const struct jfr_record *record, enum jfr_name name)
{
	return record->names >> name & 1 ? record->values[name] : (struct jfr_value){0};
}

/* A cursor over the chunk from a value's content on. */
struct cursor jfr_content(const struct jfr_chunk *chunk, struct jfr_value value);

/* What a value refers to. NULL if it is no key, or the chunk lacks that constant. */
struct jfr_constant *jfr_find(const struct jfr_chunk *chunk, struct jfr_value value);

/* Reads what a value refers to. False, with an empty record, if jfr_find() finds nothing. */
bool jfr_open(struct jfr_chunk *chunk, struct jfr_value value, struct jfr_record *ret);

/* Appends a string, or the one that a constant such as a symbol wraps. False if it is missing. */
bool jfr_add_text(struct jfr_chunk *chunk, struct jfr_value value, struct buffer *out);

uint64_t jfr_ticks_to_ns(const struct jfr_chunk *chunk, uint64_t ticks);

/* A time in ticks, as nanoseconds since 1970. */
uint64_t jfr_time_ns(const struct jfr_chunk *chunk, uint64_t ticks);
