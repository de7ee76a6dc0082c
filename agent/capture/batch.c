#include "agent/capture/batch.h"

#include "base/locked.h"
#include "symbolize/budget.h"

enum {
	KEPT_CAPACITY = 1024 * 1024, /* a larger buffer is freed once it is empty */
	WAKING_SIZE = 256 * 1024,
};

struct message_header {
	uint32_t type, size;
};

static size_t padded(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

void *batch_reserve(struct buffer *batch, enum message_type type, size_t size)
{
	size_t whole = sizeof(struct message_header) + padded(size);
	struct message_header *header = (struct message_header *)buffer_reserve(batch, whole);

	*header = (struct message_header){type, (uint32_t)size};
	batch->size += whole;
	return header + 1;
}

void batch_add(struct buffer *batch, enum message_type type, struct span bytes)
{
	memcpy(batch_reserve(batch, type, bytes.size), bytes.data, bytes.size);
}

void batch_add_loss(struct buffer *batch, enum profile_kind kind, enum loss loss, uint64_t count)
{
	struct loss_message message = {kind, loss, count};

	if (count)
		batch_add(batch, MESSAGE_LOSS, SPAN_OF_OBJECT(message));
}

bool batch_next(struct span *rest, struct message *ret)
{
	if (!rest->size)
		return false;

	const struct message_header *header = (const struct message_header *)rest->data;
	*ret = (struct message){header->type, {(const char *)(header + 1), header->size}};
	*rest = span_skip(*rest, sizeof(*header) + padded(header->size));
	return true;
}

void batch_queue_init(struct batch_queue *queue)
{
	*queue = (struct batch_queue){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

void batch_queue_deinit(struct batch_queue *queue)
{
	buffer_deinit(&queue->waiting);
}

void batch_clear(struct buffer *batch)
{
	batch->size = 0;
	if (batch->capacity > KEPT_CAPACITY)
		buffer_deinit(batch);
}

void batch_queue_push(struct batch_queue *queue, struct buffer *batch, bool wakes)
{
	if (!batch->size)
		return;
	{
		LOCKED(&queue->lock);
		while (queue->waiting.size > budget_bytes(BUDGET_QUEUE))
			pthread_cond_wait(&queue->changed, &queue->lock);
		if (queue->waiting.size)
			buffer_add(&queue->waiting, buffer_span(batch));
		else
			buffer_swap(&queue->waiting, batch);
		wakes |= queue->waiting.size > WAKING_SIZE;
	}
	if (wakes)
		pthread_cond_broadcast(&queue->changed);
	batch_clear(batch);
}

void batch_queue_take(struct batch_queue *queue, struct buffer *batch, bool waits)
{
	batch_clear(batch);
	{
		LOCKED(&queue->lock);
		queue->reader_sleeps = true;
		while (waits && !queue->waiting.size)
			pthread_cond_wait(&queue->changed, &queue->lock);
		queue->reader_sleeps = false;
		buffer_swap(&queue->waiting, batch);
	}
	pthread_cond_broadcast(&queue->changed);
}

enum reader_state batch_queue_reader(struct batch_queue *queue)
{
	LOCKED(&queue->lock);
	if (queue->waiting.size <= budget_bytes(BUDGET_QUEUE) / 2)
		return queue->reader_sleeps ? READER_SLEEPS : READER_WORKS;
	budget_bind(BUDGET_QUEUE);
	return READER_IS_BEHIND;
}
