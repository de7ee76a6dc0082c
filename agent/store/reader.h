/*
 * Reads the store, also beside a running daemon and from several threads at once. Times are
 * nanoseconds since 1970. A range holds the intervals that overlap [from_ns, to_ns).
 */
#pragma once

#include "agent/kinds.h"
#include "base/options.h"
#include "profile/profile.h"

#define STORE_DEFAULT_DIR "/var/lib/flameagent"

struct store_range {
	const char *dir;
	uint64_t from_ns, to_ns;
	enum profile_kind kind;

	/* Call-tree nodes and samples past which store_query() fails with E2BIG; 0 for no limit. */
	size_t most_nodes;
};

struct store_interval {
	uint64_t start_ns, duration_ns;
	uint64_t total; /* samples, or microseconds off CPU */
	uint64_t size_bytes;
};

typedef VEC(struct store_interval) store_interval_vec;

/* Appends the range's intervals, oldest first. A folder that the daemon never used has none. */
struct error *store_list(const struct store_range *range, store_interval_vec *ret);

/* Whether `path` leads to a file that is named as one of the store's intervals. */
bool store_holds_file(const char *dir, const char *path);

/* The error for a range with no interval, which says what is stored. */
struct error *store_explain_empty(const struct store_range *range);

/* One interval from store_list(), with all its labels. It may be empty. */
struct error *store_read_interval(const struct store_range *range, uint64_t start_ns,
				  struct profile **ret);

/*
 * The range, merged. A damaged file is skipped with a warning, and a range with no interval is an
 * error that says what is stored. `label_keys` lists the labels that must survive, so that roll-ups
 * can serve when they have them; NULL keeps all.
 */
struct error *store_query(const struct store_range *range, const text_vec *label_keys,
			  struct profile **ret);

/* Where one interval's time went. */
struct store_share {
	uint64_t start_ns, duration_ns;
	struct span label_value; /* empty for samples without the label */
	uint64_t spent_ns;	 /* on CPU, or off it */
};

typedef void store_share_visitor(void *context, const struct store_share *share);

/* Visits the totals of each interval by "process" or by "unit", oldest first, from the index. */
struct error *store_totals(const struct store_range *range, const char *label_key,
			   store_share_visitor *visit, void *context);
