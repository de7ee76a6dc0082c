/* Turns the kernel's counts, and its waits that are still under way, into the recorder's samples.
 */
#pragma once

#include "agent/capture/bpf_engine/stacks.h"

/* A MESSAGE_COUNT. In a MESSAGE_OPEN_WAIT the amount is the time that it has been blocked so far.
 */
struct count_message {
	struct count_key key;
	struct count_value value;
	uint64_t time_count;
	struct logged_time times[]; /* oldest first */
};

/* Follows the counts of each swap. */
struct epoch_message {
	uint32_t counted, next;
};

struct counts {
	struct recorder *recorder;
	struct sent_stacks *stacks;
	uint32_t epoch;		  /* that the messages now arriving were counted in */
	uint32_t oldest_epoch;	  /* of which stacks are still kept */
	struct idmap credited;	  /* the part of each long wait that is in a profile already */
	struct idmap unconfirmed; /* the same, of waits that have not been seen open lately */
};

void counts_take(struct counts *counts, const struct count_message *count);
void counts_take_open_wait(struct counts *counts, const struct count_message *wait);
void counts_take_epoch(struct counts *counts, const struct epoch_message *epoch);

void counts_deinit(struct counts *counts);
