/*
 * Counts into whichever of the two maps is live.
 *
 * A program reads the phase once, on entering. After a swap, userspace waits until `left` has
 * caught up with `entered` in every slot, and only then reads the map that was live.
 */
#pragma once

#include "bpf/target.bpf.h"
#include "bpf/walk/message.bpf.h"

/* In each such window, walks may take BUDGET_PERCENT of a CPU. */
#define BUDGET_WINDOW_NS 100000000ULL

struct slot {
	struct walker *walker;
	struct slot_statistics *statistics;
};

static __always_inline bool find_slot(__u32 index, struct slot *ret)
{
	ret->walker = bpf_map_lookup_elem(&walkers, &index);
	ret->statistics = bpf_map_lookup_elem(&statistics, &index);
	if (!ret->walker || !ret->statistics)
		return false;
	ret->walker->slot = index;
	return true;
}

static __always_inline bool find_own_slot(enum profile_kind kind, struct slot *ret)
{
	return find_slot(settings.first_slot[kind] + bpf_get_smp_processor_id(), ret);
}

static __always_inline void enter(struct slot slot)
{
	/* The phase must be read after this is seen. On arm64, only an atomic that fetches says so.
	 */
	__u64 fetched = __sync_fetch_and_add(&slot.statistics->entered, 1);

	OPAQUE(fetched);
	slot.walker->phase = READ_ONCE(phase);
}

/* Returns the time spent since `start_ns`. */
static __always_inline __u64 leave(struct slot slot, __u64 start_ns)
{
	__u64 busy_ns = bpf_ktime_get_ns() - start_ns;

	slot.statistics->busy_ns += busy_ns;
	STORE_RELEASE(slot.statistics->left, slot.statistics->entered);
	return busy_ns;
}

static __always_inline void begin_sample(struct walker *walker, struct task_struct *task, __u32 pid,
					 enum profile_kind kind, __u64 now_ns)
{
	describe_task(task, pid, kind, &walker->key);
	walker->key.stack = (struct stack_ids){0};
	walker->end.pid = pid;
	walker->end.kind = kind;
	walker->end.time_ns = now_ns;
}

static __always_inline void raise_alarm(void)
{
	struct piece_header alarm = {.kind = PIECE_ALARM};

	send_to_stack_ring(&alarm, sizeof(alarm), true);
}

static __always_inline struct logged_time *find_time(__u32 map, __u32 number)
{
	__u32 index = map * settings.time_log_size + number - 1;

	return number && number <= settings.time_log_size ? bpf_map_lookup_elem(&time_logs, &index)
							  : 0;
}

/* Gives the count's new last_time. With the log full, the amount stays without a time. */
static __always_inline __u32 log_time(__u32 map, __u32 last_time, const struct count_key *key,
				      const struct count_value *added)
{
	if (!settings.time_log_size)
		return 0;

	bool is_running = key->state == STATE_RUNNING;
	__u64 length_ns = is_running ? added->spread_ns : added->amount;
	__u64 start_ns = added->first_ns - (is_running ? length_ns : 0);
	struct logged_time *time = length_ns ? find_time(map, last_time) : 0;
	if (time && start_ns + length_ns - time->start_ns < JOINED_WAITS_NS) {
		time->amount += added->amount;
		time->length_ms = (start_ns + length_ns - time->start_ns) / 1000000;
		return last_time;
	}

	__u32 number = __sync_fetch_and_add(&live_times[map], 1) + 1;
	if (number == settings.time_log_size / 2 + 1)
		raise_alarm();
	time = find_time(map, number);
	if (!time)
		return last_time;
	*time = (struct logged_time){start_ns, added->amount, length_ns / 1000000, last_time};
	return number;
}

static __always_inline bool add_to_map(void *counts, __u32 map, const struct count_key *key,
				       struct count_value *added)
{
	/* A key holds a thread's id, and a thread is on one CPU at a time, so nothing races. */
	struct count_value *value = bpf_map_lookup_elem(counts, key);

	if (value) {
		value->amount += added->amount;
		value->samples += added->samples;
		value->last_ns = added->last_ns;
		value->last_time = log_time(map, value->last_time, key, added);
		return true;
	}
	added->last_time = log_time(map, 0, key, added);
	if (bpf_map_update_elem(counts, key, added, BPF_NOEXIST))
		return false;
	if (__sync_fetch_and_add(&live_keys[map], 1) == settings.counts_alarm)
		raise_alarm();
	return true;
}

/*
 * Global, so that its locals are not in the frame under a walk: with HotSpot's step above it, Linux
 * 6.1 finds the combined stack too large.
 */
__noinline int add_walkers_count(__u32 index)
{
	struct slot slot;

	if (!find_slot(index, &slot))
		return 0;

	struct walker *walker = slot.walker;
	bool is_added = PHASE_LIVE_MAP(walker->phase)
				? add_to_map(&counts_odd, 1, &walker->key, &walker->added)
				: add_to_map(&counts_even, 0, &walker->key, &walker->added);
	if (!is_added)
		slot.statistics->lost_map_full += walker->added.samples;
	return 0;
}

/* Under walker->key. */
static __always_inline void add_count(struct slot slot, struct count_value added)
{
	slot.walker->added = added;
	add_walkers_count(slot.walker->slot);
}
