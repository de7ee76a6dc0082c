#include "import/perf/queue.h"

#include "base/buffer.h"

/* Longer runs are split, so that memory is given back as they are read. */
enum { MAX_RUN_SIZE = 60 * 1024, RUN_OVERHEAD = 256 };

/* Precedes each record in a run. */
struct entry {
	uint64_t time_ns;
	uint32_t event, size;
};

struct perf_run {
	uint64_t number;
	uint64_t next_ns, last_ns;
	struct buffer entries;
	size_t at;
};

static void run_free(struct perf_run *run)
{
	if (run)
		buffer_deinit(&run->entries);
	free(run);
}

static bool is_before(const struct perf_run *a, const struct perf_run *b)
{
	return a->next_ns != b->next_ns ? a->next_ns < b->next_ns : a->number < b->number;
}

static void close_run(struct perf_queue *queue)
{
	struct perf_run *run = TAKE(queue->open);
	size_t at = queue->heap.count;

	if (!run)
		return;
	vec_push(&queue->heap, run);
	for (; at && is_before(run, queue->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
		queue->heap.items[at] = queue->heap.items[(at - 1) / 2];
	queue->heap.items[at] = run;
}

/* Puts `run` at the top of the heap, and lets it sink to its place. */
static void replace_top(struct perf_queue *queue, struct perf_run *run)
{
	struct perf_run **heap = queue->heap.items;
	size_t at = 0;

	for (size_t child = 1; child < queue->heap.count; at = child, child = 2 * at + 1) {
		if (child + 1 < queue->heap.count && is_before(heap[child + 1], heap[child]))
			child++;
		if (!is_before(heap[child], run))
			break;
		heap[at] = heap[child];
	}
	heap[at] = run;
}

void perf_queue_add(struct perf_queue *queue, struct perf_queued record)
{
	struct entry entry = {record.time_ns, record.event, (uint32_t)record.bytes.size};
	struct perf_run *run = queue->open;

	if (!run || record.time_ns < run->last_ns ||
	    run->entries.size + record.bytes.size > MAX_RUN_SIZE) {
		close_run(queue);
		run = queue->open = xmalloc(sizeof(*run));
		*run = (struct perf_run){.number = queue->run_count++, .next_ns = record.time_ns};
		queue->size += RUN_OVERHEAD;
	}
	run->last_ns = record.time_ns;
	buffer_add(&run->entries, (struct span){(const char *)&entry, sizeof(entry)});
	buffer_add(&run->entries, record.bytes);
	queue->size += sizeof(entry) + record.bytes.size;
}

static struct entry next_entry(const struct perf_run *run)
{
	struct entry entry;

	memcpy(&entry, run->entries.data + run->at, sizeof(entry));
	return entry;
}

bool perf_queue_take(struct perf_queue *queue, uint64_t until_ns, struct perf_queued *ret)
{
	run_free(TAKE(queue->spent));
	close_run(queue);
	if (!queue->heap.count || queue->heap.items[0]->next_ns > until_ns)
		return false;

	struct perf_run *run = queue->heap.items[0];
	struct entry entry = next_entry(run);
	*ret = (struct perf_queued){entry.time_ns,
				    entry.event,
				    {run->entries.data + run->at + sizeof(entry), entry.size}};
	run->at += sizeof(entry) + entry.size;

	if (run->at < run->entries.size) {
		run->next_ns = next_entry(run).time_ns;
	} else {
		queue->size -= run->entries.size + RUN_OVERHEAD;
		queue->spent = run;
		run = queue->heap.items[--queue->heap.count];
	}
	replace_top(queue, run);
	return true;
}

void perf_queue_deinit(struct perf_queue *queue)
{
	vec_foreach (run, &queue->heap)
		run_free(*run);
	vec_deinit(&queue->heap);
	run_free(queue->open);
	run_free(queue->spent);
}
