#include "agent/capture/bpf_engine/drain.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "agent/capture/bpf_engine/counts.h"
#include "agent/capture/bpf_engine/layout_map.h"
#include "symbolize/target/proc.h"

enum { EXITS_BETWEEN_SWEEPS = 512 };

/* The first new frame of a runtime has woken us. Those that follow it closely need not. */
static void expect_more_names(struct bpf_drain *drain)
{
	struct drain *now = drain->now;

	*drain->sampler->is_ring_polled = now->is_urgent = true;
	if (!now->names_due_ns)
		now->names_due_ns = now->now_ns + now->patience_ns;
}

static void hold_piece(struct bpf_drain *drain, enum message_type ring, struct span piece)
{
	const struct piece_header *header = (const struct piece_header *)piece.data;

	if (header->kind == PIECE_ALARM ||
	    (header->kind == PIECE_OF_MEMORY && drain->now->is_congested))
		return;

	if (header->kind == PIECE_OF_MEMORY)
		piece = page_mirror_shorten(&drain->sent_pages, piece);

	void *copy =
		memcpy(batch_reserve(&drain->pieces, ring, piece.size), piece.data, piece.size);
	if (header->kind == PIECE_OF_LEAF ||
	    (header->kind == PIECE_END && ((const struct stack_end *)header)->has_tagged_words))
		expect_more_names(drain);
	if (header->kind == PIECE_OF_CODE)
		drain->now->is_urgent |=
			((const struct interpreted_code *)(header + 1))->is_partial;
	if (header->kind == PIECE_END && piece.size == sizeof(struct stack_end)) {
		((struct stack_end *)copy)->copy_was_cut |= drain->now->is_congested;
		drain->now->is_urgent = true;
	}
}

/* Stops after one ring's worth, which is all that was there: many CPUs can write faster than we
 * read. */
static int read_piece(void *context, void *data, size_t size)
{
	struct ring_reader *reader = context;

	hold_piece(reader->drain, reader->type, (struct span){data, size});
	reader->read_bytes += size;
	return reader->read_bytes < reader->size ? 0 : -EAGAIN;
}

static void pass_side_band(void *context, const struct perf_record *record, struct span bytes)
{
	struct bpf_drain *drain = context;

	if (record->type == PERF_RECORD_LOST) {
		drain->exits_since_sweep += record->lost;
	} else if (record->type != PERF_RECORD_THROTTLE) {
		enum relevance relevance = target_filter_judge(&drain->filter, record);

		if (relevance == RECORD_IS_SKIPPED && record->pid != drain->skipped_pid) {
			drain->skipped_pid = record->pid;
			bpf_map_delete_elem(drain->sampler->layouts_fd, &record->pid);
			batch_add(drain->now->batch, MESSAGE_SKIPPED, SPAN_OF_OBJECT(record->pid));
		}
		drain->thread_events.ignored_count +=
			relevance == RECORD_IS_IGNORED && record->type == PERF_RECORD_MMAP;
		if (relevance != RECORD_IS_WANTED)
			return;
		drain->skipped_pid = 0;
		drain->exits_since_sweep += record->type == PERF_RECORD_EXIT;
		drain->now->saw_start |= perf_record_starts_process(record);
		if (record->type == PERF_RECORD_MMAP) {
			bool has_replaced = layout_drop_if_replaced(drain->sampler, record);
			drain->now->is_urgent |=
				interpreter_of_path(record->mmap.path) || has_replaced;
		}
	}
	engine_pass_side_band(drain->setup, drain->now->batch, record, bytes, LOSS_SIDE_BAND);
	if (thread_events_may_hide_exec(&drain->thread_events, record)) {
		thread_events_close(&drain->thread_events, &drain->events);
		batch_add(drain->now->batch, MESSAGE_POSSIBLE_EXEC, bytes);
		batch_add(drain->now->batch, MESSAGE_GAP, SPAN(""));
	}
}

/* Stacks are read first and passed on last, so that each follows the mappings that it needs. */
static void drain_rings(struct bpf_drain *drain)
{
	for (size_t i = 0; i < ARRAY_SIZE(drain->readers); i++) {
		drain->readers[i].read_bytes = 0;
		ring_buffer__consume(drain->readers[i].ring);
	}
	drain->skipped_pid = 0;
	drain->now->is_flooded |= cpu_events_rearm(&drain->events, drain->now->now_ns);
	perf_rings_read(&drain->events.rings, &drain->setup->event->attr, pass_side_band, drain);
	perf_rings_find_losses(&drain->events.rings, pass_side_band, drain);
	buffer_add(drain->now->batch, buffer_span(&drain->pieces));
	batch_clear(&drain->pieces);
}

struct counted {
	struct count_key key;
	struct count_value value;
};

typedef VEC(struct counted) counted_vec;

static void list_count(void *context, const void *key, const void *value)
{
	vec_push((counted_vec *)context, (struct counted){*(const struct count_key *)key,
							  *(const struct count_value *)value});
}

static int compare_counts(const void *a, const void *b)
{
	return COMPARE(((const struct counted *)a)->value.first_ns,
		       ((const struct counted *)b)->value.first_ns);
}

static void pass_count(struct bpf_drain *drain, const struct count_key *key,
		       const struct count_value *counted)
{
	const struct sampler *sampler = drain->sampler;
	const struct logged_time *log =
		sampler->time_logs +
		(size_t)!PHASE_LIVE_MAP(*sampler->phase) * sampler->time_log_size;
	size_t time_count = 0;

	for (uint64_t number = counted->last_time; number; number = log[number - 1].previous)
		time_count++;

	struct count_message *count = batch_reserve(drain->now->batch, MESSAGE_COUNT,
						    sizeof(*count) + time_count * sizeof(*log));
	*count = (struct count_message){*key, *counted, time_count};
	for (uint64_t number = counted->last_time; number; number = log[number - 1].previous)
		count->times[--time_count] = log[number - 1];
}

/* In order of time: neighbours then share their callers, which stay in the CPU's caches. */
static bool pass_counts(struct bpf_drain *drain, int fd)
{
	SCOPED(vec_deinit) counted_vec counts = {0};
	bool is_whole =
		map_scan((struct map_scan){fd, sizeof(struct count_key), sizeof(struct count_value),
					   true, list_count, &counts});

	vec_sort(&counts, compare_counts);
	vec_foreach (count, &counts)
		pass_count(drain, &count->key, &count->value);
	return is_whole;
}

/* Between cuts it has no amount, and only keeps its stacks from being forgotten. */
static void pass_open_span(struct bpf_drain *drain, struct count_message open, uint64_t since_ns,
			   uint64_t until_ns)
{
	open.key.blocked_since_ns = open.value.first_ns = open.value.last_ns = since_ns;
	until_ns = MIN(until_ns, drain->now->now_ns);
	if (drain->now->depth >= DRAIN_CUT && until_ns > since_ns)
		open.value.amount = until_ns - since_ns;
	batch_add(drain->now->batch, MESSAGE_OPEN_WAIT, SPAN_OF_OBJECT(open));
}

static void pass_open_run(struct bpf_drain *drain, const struct wait *wait)
{
	const struct run_time *run = &wait->run;
	struct count_message open = {wait->key};
	uint64_t now_ns = drain->now->now_ns;
	uint64_t ns = run->owed_ns;

	if (!wait->since_ns && run->since_ns && run->since_ns < now_ns)
		ns += now_ns - run->since_ns;
	open.key.stack = (struct stack_ids){0};
	open.key.state = STATE_RUNNING;
	open.value.spread_ns = now_ns - MIN(now_ns, run->owed_since_ns);
	if (run->owed_since_ns)
		pass_open_span(drain, open, run->owed_since_ns, run->owed_since_ns + ns);
}

/* In the spans that the kernel side will count it in, once it ends. */
static void pass_open_wait(void *context, const void *key, const void *value)
{
	struct bpf_drain *drain = context;
	const struct wait *wait = value;
	struct count_message open = {wait->key, {.woken_ns = wait->woken_ns}};

	pass_open_run(drain, wait);
	if (!wait->since_ns)
		return;

	bool is_woken = wait->key.state == STATE_BLOCKED && wait->woken_ns > wait->since_ns;
	bool is_split = is_woken && wait->key.kind == KIND_WALL;
	if (is_woken)
		open.key.waker = wait->waker;
	pass_open_span(drain, open, wait->since_ns, is_split ? wait->woken_ns : UINT64_MAX);
	open.key.state = STATE_RUNNABLE;
	open.key.waker = (struct waker){0};
	if (is_split)
		pass_open_span(drain, open, wait->woken_ns, UINT64_MAX);
}

static void pass_losses(struct bpf_drain *drain, enum profile_kind kind)
{
	struct slot_statistics now = sampler_statistics(drain->sampler, kind);
	const struct slot_statistics *then = &drain->reported[kind];
	struct buffer *batch = drain->now->batch;

	batch_add_loss(batch, kind, LOSS_MAP_FULL, now.lost_map_full - then->lost_map_full);
	batch_add_loss(batch, kind, LOSS_RING_FULL, now.lost_ring_full - then->lost_ring_full);
	batch_add_loss(batch, kind, LOSS_UNTRACKED, now.untracked - then->untracked);
	batch_add_loss(batch, kind, kinds[kind].reweighted, now.reweighted - then->reweighted);

	/* Ticks find some of wall time's. */
	batch_add_loss(batch, kind == KIND_CPU ? KIND_WALL : kind, LOSS_MISSED_WAITS,
		       now.missed - then->missed);
	drain->reported[kind] = now;
}

static void swap_counts(struct bpf_drain *drain, bool begins_epoch)
{
	const struct sampler *sampler = drain->sampler;
	uint32_t epoch = PHASE_EPOCH(*sampler->phase);
	uint32_t drained = PHASE_LIVE_MAP(*sampler->phase);

	if (begins_epoch)
		*sampler->last_cut_ns = drain->now->now_ns;
	__atomic_store_n(sampler->phase, PHASE(epoch + begins_epoch, !drained), __ATOMIC_SEQ_CST);

	/* Twice: a later run's unfinished record could hide an earlier one's behind it in a ring.
	 */
	sampler_wait_for_programs(sampler);
	sampler_wait_for_programs(sampler);
	drain_rings(drain);

	/* What a failed scan leaves in the map is taken by the next. */
	uint64_t failed_scans =
		sampler->live_keys[drained] && !pass_counts(drain, sampler->counts_fds[drained]);
	sampler->live_keys[drained] = (uint32_t)failed_scans;
	if (!failed_scans)
		sampler->live_times[drained] = 0;
	if (begins_epoch && drain->sampler->times_waits)
		failed_scans += !map_scan((struct map_scan){sampler->waits_fd, sizeof(uint32_t),
							    sizeof(struct wait), false,
							    pass_open_wait, drain});
	batch_add_loss(drain->now->batch, KIND_CPU, LOSS_FAILED_SCANS, failed_scans);

	struct epoch_message passed = {epoch, epoch + begins_epoch};
	batch_add(drain->now->batch, MESSAGE_EPOCH, SPAN_OF_OBJECT(passed));
	drain->sent_pages = (struct page_mirror_keys){0};
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		pass_losses(drain, kind);
}

static void list_if_gone(void *context, const void *key, const void *value)
{
	uint32_t pid = *(const uint32_t *)key;

	if (!process_exists((pid_t)pid))
		vec_push((u32_vec *)context, pid);
}

/* The kernel side cannot tell when a process's last records have been read, so we remove it. */
static void sweep_targets(struct bpf_drain *drain)
{
	SCOPED(vec_deinit) u32_vec gone = {0};
	int fd = drain->sampler->targets_fd;

	drain->exits_since_sweep = 0;
	map_scan((struct map_scan){fd, sizeof(uint32_t), sizeof(uint32_t), false, list_if_gone,
				   &gone});
	drain_rings(drain);
	vec_foreach (pid, &gone)
		if (!process_exists((pid_t)*pid))
			bpf_map_delete_elem(fd, pid);
}

bool bpf_drain_run(struct bpf_drain *drain, struct drain *now, bool wants_new_epoch)
{
	const struct sampler *sampler = drain->sampler;
	bool begins_epoch = wants_new_epoch || now->depth >= DRAIN_CUT;
	uint32_t live_map = PHASE_LIVE_MAP(*sampler->phase);
	bool is_filling = sampler->live_keys[live_map] > sampler->counts_alarm ||
			  sampler->live_times[live_map] > sampler->time_log_size / 2;

	drain->now = now;
	if (now->now_ns >= now->names_due_ns) {
		now->names_due_ns = 0;
		*sampler->is_ring_polled = false;
	}
	if (now->depth == DRAIN_LAST)
		cpu_events_stop(&drain->events);
	if (begins_epoch || now->depth >= DRAIN_ROUND || is_filling)
		swap_counts(drain, begins_epoch);
	else
		drain_rings(drain);

	/* A wait that ended between the swap and the look at open waits is in neither. */
	if (now->depth == DRAIN_LAST && drain->sampler->times_waits)
		swap_counts(drain, false);
	if (now->depth != DRAIN_LAST && drain->setup->pids->count &&
	    !drain->setup->settings->wakers)
		now->polls |= thread_events_update(&drain->thread_events, &drain->events, sampler,
						   now->now_ns);
	if (now->depth == DRAIN_LAST || now->depth == DRAIN_URGENT)
		return begins_epoch;

	target_filter_reset(&drain->filter);
	if (drain->setup->pids->count && drain->exits_since_sweep >= EXITS_BETWEEN_SWEEPS)
		sweep_targets(drain);
	if (cpu_events_follow_hotplug(&drain->events))
		batch_add(now->batch, MESSAGE_GAP, SPAN(""));
	return begins_epoch;
}

static bool start_reader(struct bpf_drain *drain, struct ring_reader *reader,
			 enum message_type type, struct sampler_ring ring)
{
	struct epoll_event watch = {.events = EPOLLIN | EPOLLET};

	*reader = (struct ring_reader){drain, type, ring.size};
	reader->ring = ring_buffer__new(ring.fd, read_piece, reader, NULL);
	return reader->ring &&
	       epoll_ctl(drain->setup->epoll_fd, EPOLL_CTL_ADD, ring.fd, &watch) == 0;
}

struct error *bpf_drain_start(struct bpf_drain *drain, const struct engine_setup *setup,
			      const struct sampler *sampler)
{
	*drain = (struct bpf_drain){setup, sampler, .events = {setup, sampler->tick_program_fd, -1},
				    .filter = {setup, sampler}};
	if (!start_reader(drain, &drain->readers[0], MESSAGE_COPY_PIECE, sampler->copy_ring) ||
	    !start_reader(drain, &drain->readers[1], MESSAGE_STACK_PIECE, sampler->stack_ring))
		return error_system(errno, "cannot read the BPF rings");
	return cpu_events_start(&drain->events);
}

void bpf_drain_deinit(struct bpf_drain *drain)
{
	cpu_events_deinit(&drain->events);
	target_filter_deinit(&drain->filter);
	for (size_t i = 0; i < ARRAY_SIZE(drain->readers); i++)
		ring_buffer__free(drain->readers[i].ring);
	buffer_deinit(&drain->pieces);
}
