#include "agent/capture/perf_rings.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "agent/capture/event.h"
#include "base/clock.h"

/* Of a record, less its copy of the stack, and the LOST record that may precede it. */
enum { LARGEST_RECORD = 2 * PATH_MAX };

struct error *perf_rings_add(struct perf_rings *rings, int fd, uint32_t cpu, size_t size,
			     int epoll_fd)
{
	/* By edge: the event of a task that has exited stays readable for ever. */
	struct epoll_event watch = {.events = EPOLLIN | EPOLLET};

	size = MAX(size, (size_t)getpagesize());

	void *memory =
		mmap(NULL, (size_t)getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return error_advise(
			error_system(errno, "cannot map a perf ring"),
			"raise kernel.perf_event_mlock_kb, or the limit with ulimit -l");
	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &watch);
	vec_push(&rings->rings,
		 (struct perf_ring){.cpu = cpu, .fd = fd, .control = memory, .size = size});
	return NULL;
}

struct error *perf_ring_add_guest(struct perf_ring *ring, int fd)
{
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
		return error_system(errno, "cannot share the perf ring of CPU %u", ring->cpu);
	vec_push(&ring->guests, fd);
	return NULL;
}

void perf_ring_close_guests(struct perf_ring *ring, size_t kept_count)
{
	while (ring->guests.count > kept_count) {
		int fd = ring->guests.items[--ring->guests.count];

		ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
		ring->lost_by_past_guests += event_read(fd).lost;
		close(fd);
	}
}

struct perf_ring *perf_rings_find(const struct perf_rings *rings, uint32_t cpu)
{
	vec_foreach (ring, &rings->rings)
		if (ring->cpu == cpu)
			return ring;
	return NULL;
}

void perf_rings_remove(struct perf_rings *rings, struct perf_ring *ring)
{
	vec_foreach (fd, &ring->guests)
		close(*fd);
	vec_deinit(&ring->guests);
	munmap(ring->control, ring->control->data_offset + ring->size);
	close(ring->fd);
	buffer_deinit(&ring->unwrapped);
	*ring = rings->rings.items[--rings->rings.count];
}

uint64_t perf_ring_unread(const struct perf_ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) -
	       ring->control->data_tail;
}

void perf_ring_discard(struct perf_ring *ring)
{
	__atomic_store_n(&ring->control->data_tail,
			 ring->control->data_tail + perf_ring_unread(ring), __ATOMIC_SEQ_CST);
}

static void drop_record(struct perf_ring *ring, const struct perf_event_attr *attr)
{
	__atomic_store_n(&ring->control->data_tail, ring->control->data_tail + ring->bytes.size,
			 __ATOMIC_SEQ_CST);

	/* Looked at after the store, this is no less than the ring held before it. */
	uint64_t held = perf_ring_unread(ring) + ring->bytes.size;
	ring->was_nearly_full |= held + LARGEST_RECORD + attr->sample_stack_user > ring->size;
}

/* What is news in a count of all that the ring has lost. */
static uint64_t take_new_losses(struct perf_ring *ring, uint64_t lost)
{
	uint64_t before = ring->lost_passed_on;

	ring->lost_passed_on = MAX(before, lost);
	return ring->lost_passed_on - before;
}

static void pass_record(struct perf_ring *ring, perf_record_visitor *visit, void *context)
{
	/* By its header, since a record that did not decode also passes for a loss. */
	if (((const struct perf_event_header *)ring->bytes.data)->type == PERF_RECORD_LOST) {
		ring->lost_as_told += ring->record.lost;
		ring->record.lost = take_new_losses(ring, ring->lost_as_told);
	}
	visit(context, &ring->record, ring->bytes);
}

/* False if the ring has no record from `until_ns` or before. */
static bool peek_record(struct perf_ring *ring, const struct perf_event_attr *attr,
			uint64_t until_ns)
{
	const char *data = (const char *)ring->control + ring->control->data_offset;
	uint64_t tail = ring->control->data_tail;

	if (tail == __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE))
		return false;

	size_t at = tail & (ring->size - 1);
	size_t size = ((const struct perf_event_header *)(data + at))->size;
	ring->bytes = (struct span){data + at, size};
	if (at + size > ring->size) {
		ring->unwrapped.size = 0;
		buffer_add(&ring->unwrapped, (struct span){data + at, ring->size - at});
		buffer_add(&ring->unwrapped, (struct span){data, at + size - ring->size});
		ring->bytes = buffer_span(&ring->unwrapped);
	}

	AUTO(error_free) struct error *err = perf_record_decode(attr, ring->bytes, &ring->record);
	if (err)
		ring->record = (struct perf_record){.type = PERF_RECORD_LOST, .lost = 1};
	return ring->record.time_ns <= until_ns;
}

void perf_rings_read(struct perf_rings *rings, const struct perf_event_attr *attr,
		     perf_record_visitor *visit, void *context)
{
	SCOPED(vec_deinit) VEC(struct perf_ring *) ready = {0};
	uint64_t until_ns = monotonic_ns();

	vec_foreach (ring, &rings->rings)
		if (peek_record(ring, attr, until_ns))
			vec_push(&ready, ring);

	while (ready.count) {
		struct perf_ring **oldest = ready.items;

		vec_foreach (ring, &ready)
			if ((*ring)->record.time_ns < (*oldest)->record.time_ns)
				oldest = ring;
		pass_record(*oldest, visit, context);
		drop_record(*oldest, attr);
		if (!peek_record(*oldest, attr, until_ns))
			*oldest = ready.items[--ready.count];
	}
}

static uint64_t count_losses(const struct perf_ring *ring)
{
	uint64_t lost = event_read(ring->fd).lost + ring->lost_by_past_guests;

	vec_foreach (fd, &ring->guests)
		lost += event_read(*fd).lost;
	return lost;
}

void perf_rings_find_losses(struct perf_rings *rings, perf_record_visitor *visit, void *context)
{
	vec_foreach (ring, &rings->rings) {
		if (!ring->was_nearly_full)
			continue;
		ring->was_nearly_full = false;

		struct perf_record record = {.type = PERF_RECORD_LOST,
					     .lost = take_new_losses(ring, count_losses(ring))};
		if (record.lost)
			visit(context, &record, SPAN(""));
	}
}

void perf_rings_deinit(struct perf_rings *rings)
{
	while (rings->rings.count)
		perf_rings_remove(rings, rings->rings.items);
	vec_deinit(&rings->rings);
}
