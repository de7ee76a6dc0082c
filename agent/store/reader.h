/*
 * Reads the store, also beside a running daemon and from several threads at once. Times are
 * nanoseconds since 1970. A range holds the intervals that overlap [from_ns, to_ns).
 */
#pragma once

#include "agent/store/file.h"
#include "base/options.h"
#include "profile/profile.h"

#define STORE_DEFAULT_DIR "/var/lib/flameagent"

struct store_range {
	const char *dir;
	uint64_t from_ns, to_ns;
	enum profile_kind kind;
	bool is_exact; /* store_query() cuts the intervals at its ends, by their sample times */
};

struct store_interval {
	uint64_t start_ns, duration_ns;
	uint64_t total; /* samples, or microseconds off CPU */
	uint64_t size_bytes;
	uint64_t step_ns;	 /* that it was aged to, or 0 */
	uint64_t unrecorded_ns;	 /* the part of an aged one in which the daemon did not run */
	uint64_t last_member_ns; /* the second in which it began, or the last that was aged into it
				  */
};

typedef VEC(struct store_interval) store_interval_vec;

/* Appends the range's intervals, oldest first. A folder that the daemon never used has none. */
struct error *store_list(const struct store_range *range, store_interval_vec *ret);

/* Whether `path` leads to a file that is named as one of the store's intervals. */
bool store_holds_file(const char *dir, const char *path);

/* The error for a range with no interval, which says what is stored. */
struct error *store_explain_empty(const struct store_range *range);

/* One interval from store_list(), with all its labels, unless it is aged. It may be empty. */
struct error *store_read_interval(const struct store_range *range, uint64_t start_ns,
				  struct profile **ret);

/* A picture shows no more than summaries hold, so it reads files of at most this size exactly. */
enum { STORE_PICTURE_BYTES = 4 << 20 };

/* All zeros asks for all that is stored. */
struct store_detail {
	enum task_id_need task_ids;
	uint64_t
		most_exact_bytes; /* of files to read, past which summaries serve; 0 for no limit */
	uint64_t memory_bytes;	  /* past which the result is thinned; 0 for no limit */
	bool is_confined;	  /* so it starts no threads */
	enum time_need times;
};

enum detail_choice { DETAIL_UNSAID, DETAIL_ALL, DETAIL_SUMMARY };

option_setter store_set_detail; /* for --detail: an enum detail_choice */

/* For a view that cuts a slice or not, in a format that keeps sample times, shows them, or neither.
 */
static inline enum time_need time_need_of(bool slices, bool keeps, bool shows)
{
	return slices  ? TIMES_NEEDED
	       : shows ? TIMES_OR_SPANS
	       : keeps ? TIMES_WELCOME
		       : TIMES_UNWANTED;
}

/* For a view that names these labels. One that keeps all labels welcomes task ids. */
enum task_id_need task_id_need_of(const text_vec *label_keys, bool keeps_all);

/*
 * The range, merged; its `resolution` says what detail it has. A damaged file is skipped with a
 * warning, and a range with no interval is an error that says what is stored. The code is E2BIG if
 * no thinning makes it fit.
 */
struct error *store_query(const struct store_range *range, struct store_detail detail,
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
