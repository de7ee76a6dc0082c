/*
 * The processes whose samples are often cut or unnamed, and why.
 *
 * A sample is cut if its stack has "[truncated]". It is unnamed if its stack has "[jit]", or if its
 * innermost user frame is only a module's name or "[unknown]". A profile does not record why, so
 * the cause is inferred from the stacks, the losses and what is known of the sampler.
 */
#pragma once

#include "profile/profile.h"

/* Of two causes that affect as many samples, the earlier counts as the main one. */
enum gap_cause {
	GAP_LATE_FILES,
	GAP_UNNAMED_JIT,
	GAP_MAX_DEPTH,
	GAP_COPY_DROPPED,
	GAP_WALKS_SKIPPED, /* waits, past the time budget */
	GAP_COPY_SIZE,
	GAP_TOO_DEEP, /* for a sampler of which nothing is known */
	GAP_NO_UNWIND_RULES,
	GAP_JIT_WITHOUT_FRAME_POINTERS,
	GAP_NO_SYMBOLS,
	GAP_NO_MAPPING,
	GAP_CAUSE_COUNT,
};

/* All zeros for a profile that was read from a file. */
struct sampler_limits {
	uint64_t max_depth;
	bool walks_copies; /* of the top of the stack, as the perf engine does */
};

/* The spans last as long as the profile. */
struct gap {
	struct span process; /* empty for the samples that have no such label */
	uint64_t total;
	uint64_t cut, unnamed, affected; /* parts of the total; the last is either of the others */
	enum gap_cause cause;		 /* the main one */
	struct span module;		 /* base name, for GAP_NO_UNWIND_RULES and GAP_NO_SYMBOLS */
	struct span path, build_id;	 /* of that module, where known */
};

typedef VEC(struct gap) gap_vec;

/* How many are worth showing at a time. */
enum { MOST_GAPS_SHOWN = 5 };

/*
 * Fills `ret` with a gap for each process of which over 5% is affected, the largest first.
 * Processes with too few samples to tell are left out.
 */
void gaps_find(const struct profile *profile, struct sampler_limits limits, gap_vec *ret);

/* A stable name for JSON, such as "no_symbols". */
const char *gap_cause_key(enum gap_cause cause);
