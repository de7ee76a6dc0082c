#include "agent/capture/cpu_events.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "agent/capture/host.h"
#include "agent/test_limits.h"
#include "base/clock.h"
#include "base/quantity.h"

#define LONGEST_CHECK_GAP_NS (10 * NS_PER_SECOND)

/* About 500 records: those of 50 new processes. */
enum { SIDE_BAND_RING_SIZE = 64 * 1024 };

/* About 500 records again. */
enum { WOKEN_BYTES_PER_SECOND = 64 * 1024 };

static struct error *start_wakeups(struct cpu_events *events, uint32_t cpu)
{
	struct event event = event_of_side_band(events->setup->event);
	struct perf_ring *dead = perf_rings_find(&events->wakeups, cpu);
	AUTO(close) int fd = -1;

	if (dead)
		perf_rings_remove(&events->wakeups, dead);

	struct error *err = event_open(&event, -1, (int)cpu, &fd)
				    ?: perf_rings_add(&events->wakeups, fd, cpu, SMALLEST_PAGE_SIZE,
						      events->setup->epoll_fd);
	if (!err)
		TAKE_FD(fd);
	return err;
}

/* A ring is of no use without it, and goes if this fails. */
static struct error *start_side_band(struct cpu_events *events, uint32_t cpu)
{
	struct event event = event_of_side_band(events->setup->event);
	struct perf_ring *ring = perf_rings_find(&events->rings, cpu);
	AUTO(close) int fd = -1;

	struct error *err = event_open(&event, -1, (int)cpu, &fd) ?: perf_ring_add_guest(ring, fd);
	if (err)
		perf_rings_remove(&events->rings, ring);
	else
		TAKE_FD(fd);
	return err;
}

static struct error *start_on_cpu(struct cpu_events *events, uint32_t cpu)
{
	struct event event = *events->setup->event;
	uint32_t ring_size =
		events->sample_ring_size ?: test_limit("side-band", SIDE_BAND_RING_SIZE);
	AUTO(close) int fd = -1;

	/* The kernel offers every record, of any kind, to each event that asks for some kind. */
	event.attr.mmap = event.attr.mmap2 = false;
	event.attr.comm = event.attr.comm_exec = event.attr.task = false;
	event.attr.wakeup_watermark = ring_size / 4;

	/* The kernel writes to the event that was opened last first, so the record precedes the
	 * wake-up. */
	struct error *err = start_wakeups(events, cpu) ?: event_open(&event, -1, (int)cpu, &fd);
	if (err)
		return err;
	if (events->program_fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, events->program_fd) < 0)
		return error_system(errno, "cannot attach to the event on CPU %u", cpu);
	err = perf_rings_add(&events->rings, fd, cpu, ring_size, events->setup->epoll_fd);
	if (err)
		return err;
	ioctl(TAKE_FD(fd), PERF_EVENT_IOC_ENABLE, 0);
	return start_side_band(events, cpu);
}

static struct error *start_on_new_cpus(struct cpu_events *events)
{
	SCOPED(vec_deinit) u32_vec cpus = {0};

	host_online_cpus(&cpus);
	vec_foreach (cpu, &cpus) {
		if (perf_rings_find(&events->rings, *cpu))
			continue;

		/* ENODEV: it has gone offline since. */
		AUTO(error_free) struct error *err = start_on_cpu(events, *cpu);
		if (err && err->code != ENODEV)
			return TAKE(err);
	}
	return NULL;
}

struct error *cpu_events_start(struct cpu_events *events)
{
	events->uevent_count_fd = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC);
	return start_on_new_cpus(events);
}

bool cpu_events_rearm(struct cpu_events *events, uint64_t now_ns)
{
	const struct perf_rings *side_band =
		events->sample_ring_size ? &events->wakeups : &events->rings;
	uint64_t unread_bytes = 0;

	if (now_ns - events->second_ns >= NS_PER_SECOND) {
		events->second_ns = now_ns;
		events->woken_bytes = 0;
	}
	vec_foreach (ring, &side_band->rings)
		unread_bytes += perf_ring_unread(ring);
	events->woken_bytes += unread_bytes;
	if (unread_bytes && events->woken_bytes > WOKEN_BYTES_PER_SECOND)
		return true;
	vec_foreach (ring, &events->wakeups.rings)
		perf_ring_discard(ring);
	return false;
}

void cpu_events_follow_side_band(struct cpu_events *events, bool follows)
{
	unsigned long request = follows ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;

	vec_foreach (ring, &events->rings.rings)
		ioctl(ring->guests.items[0], request, 0);
	vec_foreach (ring, &events->wakeups.rings)
		ioctl(ring->fd, request, 0);
}

/* Going offline ends a CPU's event for good, even if it is back at once. Only its clock tells. */
static bool is_alive(struct cpu_events *events, const struct perf_ring *ring)
{
	uint64_t enabled_ns = event_read(ring->fd).enabled_ns;
	uint64_t *before = idmap_slot(&events->enabled_ns, ring->cpu);
	bool has_advanced = enabled_ns && enabled_ns != *before;

	*before = has_advanced ? enabled_ns : 0;
	return has_advanced;
}

/* A check interrupts every CPU. The kernel announces hotplug, except around a suspend. */
static bool is_check_due(struct cpu_events *events)
{
	char text[32];
	ssize_t size = pread(events->uevent_count_fd, text, sizeof(text), 0);
	uint64_t now_ns = monotonic_ns();
	uint64_t count;

	if (size <= 0 || !parse_decimal(span_trim((struct span){text, (size_t)size}), &count))
		return true;
	if (count == events->uevent_count && now_ns < events->next_check_ns)
		return false;
	events->uevent_count = count;
	events->next_check_ns = now_ns + LONGEST_CHECK_GAP_NS;
	return true;
}

bool cpu_events_follow_hotplug(struct cpu_events *events)
{
	struct perf_rings *rings = &events->rings;

	if (!is_check_due(events))
		return false;
	for (size_t i = rings->rings.count; i--;)
		if (!is_alive(events, &rings->rings.items[i]))
			perf_rings_remove(rings, &rings->rings.items[i]);

	size_t alive_count = rings->rings.count;
	error_free(start_on_new_cpus(events)); /* tried again at the next check */
	return rings->rings.count > alive_count;
}

void cpu_events_stop(struct cpu_events *events)
{
	vec_foreach (ring, &events->rings.rings)
		ioctl(ring->fd, PERF_EVENT_IOC_DISABLE, 0);
	cpu_events_follow_side_band(events, false);
}

void cpu_events_deinit(struct cpu_events *events)
{
	perf_rings_deinit(&events->rings);
	perf_rings_deinit(&events->wakeups);
	idmap_deinit(&events->enabled_ns);
	if (events->setup)
		close_on_exit(&events->uevent_count_fd);
}
