/* perf's rings, one for each CPU, read as one stream in order of time. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include "symbolize/process/perf_record.h"

struct perf_ring {
	uint32_t cpu;
	int fd;
	VEC(int) guests; /* other events that write to it */
	struct perf_event_mmap_page *control;
	size_t size; /* of the data, which follows the control page */

	/* The oldest record not yet passed on. */
	struct span bytes;
	struct perf_record record;
	struct buffer unwrapped;

	/* Counts of lost records. */
	uint64_t lost_as_told; /* by the kernel's LOST records */
	uint64_t lost_by_past_guests;
	uint64_t lost_passed_on;
	bool was_nearly_full; /* since its events were last asked */
};

struct perf_rings {
	VEC(struct perf_ring) rings;
};

/* Maps the ring of the event `fd`, which it takes over on success, and has `epoll_fd` watch it. */
struct error *perf_rings_add(struct perf_rings *rings, int fd, uint32_t cpu, size_t size,
			     int epoll_fd);

/* Has the event `fd`, which it takes over on success, write to the ring too. */
struct error *perf_ring_add_guest(struct perf_ring *ring, int fd);

/* Closes all but the first `kept_count`. */
void perf_ring_close_guests(struct perf_ring *ring, size_t kept_count);

/* NULL if that CPU has none. */
struct perf_ring *perf_rings_find(const struct perf_rings *rings, uint32_t cpu);

/* Moves the last ring into its place. */
void perf_rings_remove(struct perf_rings *rings, struct perf_ring *ring);

/* How many bytes wait in it; and a call that drops them. */
uint64_t perf_ring_unread(const struct perf_ring *ring);
void perf_ring_discard(struct perf_ring *ring);

typedef void perf_record_visitor(void *context, const struct perf_record *record,
				 struct span bytes);

/*
 * Visits the records written up to now. Those that arrive meanwhile stay: an earlier one might
 * still land in a ring that has been looked at.
 */
void perf_rings_read(struct perf_rings *rings, const struct perf_event_attr *attr,
		     perf_record_visitor *visit, void *context);

/*
 * After a read. The kernel tells of a loss only with the ring's next record, which may never come.
 * This visits a LOST record for such losses, and the kernel's own then leaves them out.
 */
void perf_rings_find_losses(struct perf_rings *rings, perf_record_visitor *visit, void *context);

void perf_rings_deinit(struct perf_rings *rings);
