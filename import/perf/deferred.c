#include "import/perf/deferred.h"

#include "base/buffer.h"
#include "base/vec.h"

/* The marker and the cookie. */
enum { PROMISE_SIZE = 2 * sizeof(uint64_t) };

enum { MAX_HELD_SIZE = 64 << 20 };

struct held_sample {
	uint32_t event;
	struct perf_record record; /* its chain is a copy, and it has no other spans */
};

/* The samples of one thread's one visit to the kernel. */
struct visit {
	uint64_t cookie;
	VEC(struct held_sample) samples;
};

static void visit_free(struct perf_deferred *deferred, struct visit *visit)
{
	vec_foreach (held, &visit->samples) {
		deferred->size -= sizeof(*held) + held->record.sample.callchain.size;
		free((char *)held->record.sample.callchain.data);
	}
	vec_deinit(&visit->samples);
	free(visit);
}

/* `user_part` is NULL when it never came. */
static void end_visit(struct perf_deferred *deferred, struct visit *visit,
		      const struct span *user_part)
{
	SCOPED(buffer_deinit) struct buffer chain = {0};
	const uint64_t marker = (uint64_t)PERF_CONTEXT_USER;

	vec_foreach (held, &visit->samples) {
		struct perf_record record = held->record;
		struct span *callchain = &record.sample.callchain;

		if (user_part) {
			chain.size = 0;
			buffer_add(&chain,
				   span_slice(*callchain, 0, callchain->size - PROMISE_SIZE));
			buffer_add(&chain, (struct span){(const char *)&marker, sizeof(marker)});
			buffer_add(&chain, *user_part);
			*callchain = buffer_span(&chain);
		}
		deferred->release(deferred->context, held->event, &record);
	}
	visit_free(deferred, visit);
}

bool perf_deferred_hold(struct perf_deferred *deferred, uint32_t event,
			const struct perf_record *sample)
{
	struct span chain = sample->sample.callchain;
	struct cursor in = cursor_over(chain);

	cursor_seek(&in, chain.size - PROMISE_SIZE);
	if (cursor_u64(&in) != PERF_DEFERRED_USER_CONTEXT)
		return false;
	if (deferred->size > MAX_HELD_SIZE)
		perf_deferred_flush(deferred);

	uint64_t cookie = cursor_u64(&in);
	struct visit *visit = idmap_get_pointer(&deferred->threads, sample->tid);
	if (visit && visit->cookie != cookie)
		end_visit(deferred, TAKE(visit), NULL);
	if (!visit) {
		visit = xcalloc(1, sizeof(*visit));
		visit->cookie = cookie;
		idmap_put_pointer(&deferred->threads, sample->tid, visit);
	}

	struct held_sample held = {event, *sample};
	held.record.sample = (struct perf_sample){sample->sample.ip,
						  sample->sample.period,
						  {xmemdup(chain.data, chain.size), chain.size}};
	vec_push(&visit->samples, held);
	deferred->size += sizeof(held) + chain.size;
	return true;
}

void perf_deferred_join(struct perf_deferred *deferred, const struct perf_record *record)
{
	struct visit *visit = idmap_get_pointer(&deferred->threads, record->tid);

	if (!visit || visit->cookie != record->user_callchain.cookie)
		return;
	idmap_remove(&deferred->threads, record->tid);
	end_visit(deferred, visit, &record->user_callchain.addresses);
}

void perf_deferred_flush(struct perf_deferred *deferred)
{
	idmap_foreach (entry, &deferred->threads)
		end_visit(deferred, idmap_pointer(entry), NULL);
	idmap_deinit(&deferred->threads);
}

void perf_deferred_deinit(struct perf_deferred *deferred)
{
	idmap_foreach (entry, &deferred->threads)
		visit_free(deferred, idmap_pointer(entry));
	idmap_deinit(&deferred->threads);
}
