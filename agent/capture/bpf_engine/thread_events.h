/*
 * Spares a bystander that maps code in a flood, as a JIT does that flips its pages' protection. A
 * CPU's event makes every process pay for a record of each mapping. So for a few seconds, events on
 * the targets' own threads bring those records instead. Only for targets given by pid,
 * and without wakers, which become targets at any time.
 */
#pragma once

#include "agent/capture/bpf_engine/sampler.h"
#include "agent/capture/cpu_events.h"

/* All zeros is a new one. It belongs to the drain's thread. */
struct thread_events {
	bool are_open;			   /* as guests of the CPUs' rings */
	uint64_t second_ns, ignored_count; /* bystanders' mappings since then */
	uint64_t until_ns;		   /* when they close, and may open again */
	uint64_t closed_ns;
};

/* After the rings are read: opens or closes them as is due. True while they are open. */
bool thread_events_update(struct thread_events *events, struct cpu_events *cpus,
			  const struct sampler *sampler, uint64_t now_ns);

/*
 * A thread loses its events when it runs a set-user-id program. The kernel then reports an exit,
 * and nothing of the new program.
 */
bool thread_events_may_hide_exec(const struct thread_events *events,
				 const struct perf_record *record);

/* Goes back to the CPUs' events. */
void thread_events_close(struct thread_events *events, struct cpu_events *cpus);
