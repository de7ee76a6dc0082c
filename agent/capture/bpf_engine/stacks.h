/*
 * The frames behind the ids that the kernel counts under. Puts their pieces together, finishes the
 * walks that the kernel could not, and forgets stacks once their epoch is over.
 */
#pragma once

#include "agent/capture/bpf_engine/layouts.h"
#include "agent/capture/bpf_engine/page_mirror.h"

/* What a native frame is to the interpreter whose frames the stack has. See struct interpreter. */
enum frame_role { ROLE_NONE, ROLE_LOOP, ROLE_CORE, ROLE_COUNT };

struct sent_stack {
	uint32_t epoch; /* the last in which it may be needed, so far as is known */
	bool is_complete;
	bool was_cut_short; /* by a limit of ours, or in the interpreter's frames */
	bool lacks_words;   /* the interpreter's outer frames */

	/* Where its callers are in a draft, by the role of the leaf. */
	struct pushed_callers {
		uint32_t draft_number; /* of the cut and the kind; 0 for none */
		uint32_t names_version;
		stack_id stack;
		bool has_leaf;
	} pushed[ROLE_COUNT];

	/* Leaf first; the leaf itself is that of the first sample only. The words follow. */
	uint32_t count, word_count;
	uint64_t addresses[];
};

struct sent_stacks {
	struct recorder *recorder;
	struct layouts *layouts;
	struct idmap by_id;
	struct idmap codes; /* each a struct interpreted_code, with its bytes */
	struct page_mirror mirror;
	struct buffer scratch;
	struct buffer spare;	 /* for the next copy of a stack, which new pages would slow down */
	struct idmap assemblies; /* messages under way, by ring and slot */
	_Atomic uint64_t new_bytes; /* since the epoch began */
};

/* Takes a MESSAGE_STACK_PIECE or a MESSAGE_COPY_PIECE. */
void sent_stacks_take_piece(struct sent_stacks *stacks, struct message message);

struct sent_stack *sent_stacks_find(const struct sent_stacks *stacks, uint64_t id);

/* What its interpreter calls it, if anything. The text lasts until `stacks` is next used. */
struct span sent_stacks_name_thread(struct sent_stacks *stacks, uint32_t pid, uint32_t tid,
				    uint32_t until_epoch);

/* Forgets the stacks last needed before `epoch`. */
void sent_stacks_forget(struct sent_stacks *stacks, uint32_t epoch);

void sent_stacks_deinit(struct sent_stacks *stacks);
