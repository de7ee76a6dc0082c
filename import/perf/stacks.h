/* Turns a recorded sample into a stack of a draft: from its call chain, stack copy or branch stack.
 */
#pragma once

#include "symbolize/draft.h"

struct perf_stacks;

/* Both must outlive it. */
struct perf_stacks *perf_stacks_new(struct tracker *tracker, struct draft *draft);

void perf_stacks_free(struct perf_stacks *stacks);

/* Whether samples of this event have more than the sampled address. */
bool perf_attr_has_stacks(const struct perf_event_attr *attr);

/* `is_foreign`: the recording is known to be of neither x86-64 nor arm64. */
stack_id perf_stacks_build(struct perf_stacks *stacks, const struct perf_event_attr *attr,
			   const struct perf_record *record, bool is_foreign);

/* How many stacks are truncated because they are copies from another architecture. */
uint64_t perf_stacks_unsupported(const struct perf_stacks *stacks);
