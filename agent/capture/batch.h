/* The messages by which the thread that drains the kernel feeds the thread that owns the binaries.
 */
#pragma once

#include <pthread.h>

#include "base/buffer.h"
#include "bpf/shared/sampler.h"
#include "profile/profile.h"

enum message_type {
	MESSAGE_SIDE_BAND,     /* a perf record */
	MESSAGE_POSSIBLE_EXEC, /* the record of an exit that may have been an exec */
	MESSAGE_GAP,	       /* side-band records may have been missed */
	MESSAGE_SKIPPED,       /* uint32_t: a pid whose mappings were passed over */
	MESSAGE_LOSS,	       /* struct loss_message */
	MESSAGE_ROUND,	       /* uint64_t: all samples before this time have been passed on */
	MESSAGE_CUT,	       /* struct cut_message */

	/* These go to the engine. */
	MESSAGE_SAMPLE,
	MESSAGE_STACK_PIECE,
	MESSAGE_COPY_PIECE,
	MESSAGE_COUNT,
	MESSAGE_OPEN_WAIT,
	MESSAGE_EPOCH,
};

struct loss_message {
	enum profile_kind kind;
	enum loss loss;
	uint64_t count;
};

struct cut_message {
	uint64_t monotonic_ns, realtime_ns;
	uint64_t is_last;
};

struct message {
	enum message_type type;
	struct span bytes; /* aligned to 8 */
};

/* A batch is a buffer of messages. This adds one of `size` bytes, for the caller to fill. */
void *batch_reserve(struct buffer *batch, enum message_type type, size_t size);

void batch_add(struct buffer *batch, enum message_type type, struct span bytes);
void batch_add_loss(struct buffer *batch, enum profile_kind kind, enum loss loss, uint64_t count);

/* Takes the first message off `rest`. */
bool batch_next(struct span *rest, struct message *ret);

/* Keeps its room, unless that is large. */
void batch_clear(struct buffer *batch);

struct batch_queue {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct buffer waiting;
	bool reader_sleeps;
};

void batch_queue_init(struct batch_queue *queue);
void batch_queue_deinit(struct batch_queue *queue);

/*
 * Moves the batch into the queue. It waits only while the queue is at its bound, and the kernel
 * then counts what it must drop. Without `wakes`, a sleeping reader is left to sleep.
 */
void batch_queue_push(struct batch_queue *queue, struct buffer *batch, bool wakes);

/* Replaces the content of `batch` with the messages. With `waits`, there is at least one. */
void batch_queue_take(struct batch_queue *queue, struct buffer *batch, bool waits);

enum reader_state {
	READER_SLEEPS,
	READER_WORKS,
	READER_IS_BEHIND, /* so far that copies of stacks should be left out */
};

enum reader_state batch_queue_reader(struct batch_queue *queue);
