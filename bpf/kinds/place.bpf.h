/*
 * The current task's stack, from inside the scheduler.
 *
 * Every wait is timed. Only the walks are sampled: once a thread has had its share in a window, a
 * wait at the same place as an earlier one, going by its innermost frames and its stack pointer,
 * takes that one's stack. Dropping waits and scaling up the rest would now and then multiply a
 * long sleep by hundreds.
 *
 * This runs under the scheduler's locks, so each CPU has a time budget for walks too. Past it, a
 * new place keeps only its leaf, and is marked as truncated.
 */
#pragma once

#include "bpf/count.bpf.h"
#include "bpf/walk/walk.bpf.h"

#define WAIT_WINDOW_NS 100000000ULL

/* About what it takes to time a wait, which is never skipped, and so is outside the budget. */
#define TIMING_NS 2000

enum { PLACE_DEPTH = 8, WALKS_PER_WINDOW = WALKED_WAITS_PER_SECOND / 10 };

struct place_request {
	bool has_user_stack; /* its registers are in walker->user */
	bool has_kernel_stack;
	__u64 salt; /* what else tells places apart */
};

/* Includes the epoch, since userspace forgets the stacks of earlier ones. */
static __always_inline __u64 fingerprint_place(struct walker *walker, struct place_request request)
{
	if (!request.has_user_stack)
		return stack_id(request.salt, walker->phase);
	hash_user_stack(walker, bpf_get_current_task_btf(), PLACE_DEPTH);
	return stack_id(mix(mix(walker->hash, ARCH_PC(&walker->user)), ARCH_SP(&walker->user)) ^
				request.salt,
			walker->phase);
}

/* 0 within the budget, 1 past it, and more when far past. */
static __always_inline __u64 budgets_spent(struct walker *walker, __u64 now_ns)
{
	/* A walk that overdrew one window is paid for from the next ones. */
	__u64 allowance_ns = (now_ns - walker->window_start_ns) * BUDGET_PERCENT / 100;

	walker->window_busy_ns -=
		allowance_ns < walker->window_busy_ns ? allowance_ns : walker->window_busy_ns;
	walker->window_start_ns = now_ns;
	return walker->window_busy_ns / (BUDGET_WINDOW_NS * BUDGET_PERCENT / 100);
}

static __always_inline void leave_and_pay(struct slot slot, __u64 start_ns)
{
	__u64 busy_ns = leave(slot, start_ns);

	if (busy_ns > TIMING_NS)
		slot.walker->window_busy_ns += busy_ns - TIMING_NS;
}

static __always_inline bool walk_place(void *context, struct walker *walker,
				       struct place_request request)
{
	long size = request.has_kernel_stack
			    ? bpf_get_stack(context, walker->piece.frames, MAX_KERNEL_FRAMES * 8, 0)
			    : 0;

	return identify_kernel_stack(walker->slot, (int)size) &&
	       (!request.has_user_stack || identify_user_stack(walker->slot));
}

/*
 * Fills in walker->key.stack, after begin_sample(). False if the ring was full, and then it is as
 * past the budget.
 */
static __always_inline bool identify_place(void *context, struct slot slot, struct places *places,
					   struct place_request request)
{
	struct walker *walker = slot.walker;
	__u64 now_ns = walker->end.time_ns;

	if (now_ns - places->window_start_ns > WAIT_WINDOW_NS ||
	    places->window_epoch != PHASE_EPOCH(walker->phase)) {
		places->window_start_ns = now_ns;
		places->window_epoch = PHASE_EPOCH(walker->phase);
		places->window_walks = 0;
	}

	__u64 must_save = budgets_spent(walker, now_ns);
	__u64 fingerprint = must_save > 1 ? UNWALKED_STACK : fingerprint_place(walker, request);
	struct walked_place *place = &places->recent[fingerprint >> 62];

	if ((must_save || places->window_walks >= WALKS_PER_WINDOW) &&
	    place->fingerprint == fingerprint) {
		walker->key.stack = place->stack;
	} else if (!must_save && walk_place(context, walker, request)) {
		places->window_walks++;
		/* Not one literal, which clang would build on the stack. */
		place->fingerprint = fingerprint;
		place->stack = walker->key.stack;
		return true;
	} else {
		walker->key.stack = (struct stack_ids){
			UNWALKED_STACK, request.has_user_stack ? ARCH_PC(&walker->user) : 0};
		if (!must_save)
			return false;
	}
	slot.statistics->reweighted++;
	return true;
}
_Static_assert(RECENT_PLACES == 1 << (64 - 62), "identify_place() takes the top bits");
