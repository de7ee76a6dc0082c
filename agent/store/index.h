/*
 * The totals of each interval, so that lists and timelines need not open the profiles. Each day has
 * a text file with one line for each interval. It is only a cache: an interval whose line is
 * missing, torn or out of date is read instead.
 */
#pragma once

#include "agent/store/reader.h"

struct index_entry {
	uint64_t size_bytes, start_ns, duration_ns, unrecorded_ns;
	uint64_t totals[KIND_COUNT];
	struct span shares; /* lasts until the next lookup */
};

/* Appends what a line says of these profiles. */
void index_describe(const struct kind_profiles *profiles, bool is_aged, struct buffer *out);

/* Adds the line of an interval that has been stored, and gives its length. */
struct error *index_append(const char *dir, struct interval_name name, uint64_t size_bytes,
			   struct span description, uint64_t *ret_bytes);

/* Drops the lines of all but the `count` intervals at `kept`. With none, the file goes. */
struct error *index_prune(const char *dir, uint64_t day, const struct interval_name *kept,
			  size_t count);

/* Holds the index of one day at a time. Set `dir`, and leave the rest zeros. */
struct index_reader {
	const char *dir;
	uint64_t day;
	struct buffer text;
	struct idmap lines;    /* by interval_key(): the offset in `text` */
	struct buffer rebuilt; /* for an interval that has no line */
};

/* Fails as interval_read() does. */
struct error *index_lookup(struct index_reader *reader, struct interval_name name,
			   struct index_entry *ret);

void index_reader_deinit(struct index_reader *reader);

void index_visit_shares(const struct index_entry *entry, enum profile_kind kind,
			const char *label_key, store_share_visitor *visit, void *context);
