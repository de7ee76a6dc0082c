#include "agent/capture/bpf_engine/thread_events.h"

#include <sys/param.h>

#include "base/clock.h"
#include "symbolize/target/proc.h"

#define OPEN_NS (5 * NS_PER_SECOND)

enum { FLOOD_PER_SECOND = 5000, MOST_EVENTS = 2048 };

static void add_threads(void *context, const void *key, const void *value)
{
	process_list_threads(*(const pid_t *)key, context);
}

static void list_threads(const struct sampler *sampler, u32_vec *tids)
{
	map_scan((struct map_scan){sampler->targets_fd, sizeof(uint32_t), sizeof(uint32_t), false,
				   add_threads, tids});
}

static bool open_all(struct thread_events *events, struct cpu_events *cpus,
		     const struct sampler *sampler)
{
	SCOPED(vec_deinit) u32_vec tids = {0};
	SCOPED(vec_deinit) u32_vec again = {0};
	struct event event = event_of_side_band(cpus->setup->event);

	list_threads(sampler, &tids);
	if (!tids.count ||
	    tids.count * cpus->rings.rings.count > (size_t)MIN(MOST_EVENTS, getdtablesize() / 8))
		return false;
	event.attr.inherit = true;
	vec_foreach (tid, &tids)
		vec_foreach (ring, &cpus->rings.rings) {
			AUTO(close) int fd = -1;
			AUTO(error_free)
			struct error *err = event_open(&event, (pid_t)*tid, (int)ring->cpu, &fd)
						    ?: perf_ring_add_guest(ring, fd);

			if (err)
				return false;
			TAKE_FD(fd);
			events->are_open = true;
		}

	/* A thread that began meanwhile may have inherited nothing. */
	list_threads(sampler, &again);
	return again.count == tids.count &&
	       !memcmp(again.items, tids.items, tids.count * sizeof(*tids.items));
}

void thread_events_close(struct thread_events *events, struct cpu_events *cpus)
{
	if (!events->are_open)
		return;
	cpu_events_follow_side_band(cpus, true);
	events->closed_ns = monotonic_ns();
	events->are_open = false;
	vec_foreach (ring, &cpus->rings.rings)
		perf_ring_close_guests(ring, 1);
}

bool thread_events_may_hide_exec(const struct thread_events *events,
				 const struct perf_record *record)
{
	return record->type == PERF_RECORD_EXIT && record->pid == record->tid &&
	       (events->are_open || record->time_ns < events->closed_ns);
}

bool thread_events_update(struct thread_events *events, struct cpu_events *cpus,
			  const struct sampler *sampler, uint64_t now_ns)
{
	if (now_ns < events->until_ns)
		return events->are_open;
	thread_events_close(events, cpus);
	if (now_ns - events->second_ns >= NS_PER_SECOND) {
		events->second_ns = now_ns;
		events->ignored_count = 0;
	}
	if (events->ignored_count < FLOOD_PER_SECOND)
		return false;

	events->until_ns = now_ns + OPEN_NS;
	if (open_all(events, cpus, sampler))
		cpu_events_follow_side_band(cpus, false);
	else
		thread_events_close(events, cpus);
	return events->are_open;
}
