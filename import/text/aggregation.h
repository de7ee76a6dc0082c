/*
 * A bpftrace map or a DTrace aggregation, which a script may print many times. If the script
 * clears it in between, the printouts add up. If not, each repeats the counts of those before.
 * The text does not say which, but only in the second case does no entry ever shrink or vanish.
 */
#pragma once

#include "import/text/text_reader.h"

struct aggregation_entry {
	struct sample sum;	 /* of all printouts */
	uint64_t printout;	 /* the last that had it */
	uint64_t count, earlier; /* in that printout, and in the one that had it before */
};

struct aggregation {
	VEC(struct aggregation_entry) entries;
	struct idmap entry_numbers; /* by the key's hash: the place in `entries`, plus one */
	uint64_t total;
	uint64_t printout_count, last_count;
	bool is_in_printout, has_repeats, has_shrunk;
};

void aggregation_deinit(struct aggregation *aggregation);

/* Adds a piece of a key, as it was printed, to a hash that starts as 0. */
uint64_t aggregation_hash_key(uint64_t hash, struct span piece);

void aggregation_add(struct aggregation *aggregation, struct text_reader *reader, uint64_t key_hash,
		     struct sample sample);

/* Says that the next entry, if there is one, belongs to another printout. */
void aggregation_end_printout(struct aggregation *aggregation);

/*
 * Puts the samples into the reader's profile, and warns if it had to choose how. `is_cut_short`
 * says that the last printout may lack entries.
 */
void aggregation_finish(const struct aggregation *aggregation, struct text_reader *reader,
			const char *name, bool is_cut_short);
