#include "agent/daemon/schedule.h"

#include <sys/param.h>

#include "agent/store/layout.h"
#include "base/clock.h"

/* A smaller step only makes one interval that much shorter or longer. */
#define SMALLEST_STEP_NS (500 * NS_PER_MS)

struct moment moment_now(void)
{
	struct moment now;

	/* Being descheduled between the two readings would look like a step. */
	do {
		now.monotonic_ns = monotonic_ns();
		now.real_ns = realtime_ns();
	} while (monotonic_ns() - now.monotonic_ns > NS_PER_MS);
	return now;
}

struct schedule schedule_begin(uint64_t interval_ns, struct moment now)
{
	return (struct schedule){interval_ns, now.real_ns, now};
}

static uint64_t boundary_ns(const struct schedule *schedule)
{
	return (schedule->start_ns / schedule->interval_ns + 1) * schedule->interval_ns;
}

/* What the wall clock would show if nobody had set it since the interval began. */
static uint64_t steady_ns(const struct schedule *schedule, struct moment now)
{
	return schedule->began.real_ns + (now.monotonic_ns - schedule->began.monotonic_ns);
}

static bool has_stepped(const struct schedule *schedule, struct moment now)
{
	uint64_t expected_ns = steady_ns(schedule, now);

	return MAX(expected_ns, now.real_ns) - MIN(expected_ns, now.real_ns) >= SMALLEST_STEP_NS;
}

uint64_t schedule_wait_ns(const struct schedule *schedule, struct moment now)
{
	if (has_stepped(schedule, now) || now.real_ns >= boundary_ns(schedule))
		return 0;
	return boundary_ns(schedule) - now.real_ns;
}

uint64_t schedule_advance(struct schedule *schedule, struct moment now)
{
	/* Waking up takes a moment. */
	uint64_t grace_ns = MIN(STORE_LONGEST_OVERRUN_NS, schedule->interval_ns / 4);
	uint64_t due_ns = boundary_ns(schedule);
	uint64_t next_ns = now.real_ns;
	uint64_t end_ns = now.real_ns;

	if (has_stepped(schedule, now) || now.real_ns < schedule->start_ns)
		end_ns = steady_ns(schedule, now);
	else if (now.real_ns >= due_ns && now.real_ns - due_ns <= grace_ns)
		next_ns = end_ns = due_ns;

	uint64_t duration_ns = end_ns - schedule->start_ns;
	schedule->start_ns = next_ns;
	schedule->began = now;
	return duration_ns;
}
