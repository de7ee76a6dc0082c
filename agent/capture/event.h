/* The perf event that triggers samples: its name, its attributes, and why it could not be opened.
 */
#pragma once

#include <linux/perf_event.h>

#include "agent/capture/settings.h"

struct event {
	const char *name;
	struct perf_event_attr attr; /* disabled, with side-band records on */
	bool is_clock;
	bool period_varies; /* so a sample weighs its period, not 1 */
};

struct error *event_check_name(const char *name);

/* With off-CPU alone, this is an event that never fires and only brings side-band records. */
struct error *event_choose(const struct capture_settings *settings, struct event *ret);

/* One that is enabled, never fires, and brings only side-band records. */
struct event event_of_side_band(const struct event *event);

/* Says in `profile` what its values measure. */
void event_set_metric(const struct event *event, struct profile *profile);

/* perf_event_open(). `pid` -1 means every task on the CPU. Errors have their errno as code. */
struct error *event_open(const struct event *event, pid_t pid, int cpu, int *ret_fd);

struct event_reading {
	uint64_t count, enabled_ns;
	uint64_t lost; /* records that its ring had no room for; 0 before Linux 6.0 */
};

/* All zeros if the open event `fd` cannot be read. It interrupts the CPU that the event runs on. */
struct event_reading event_read(int fd);
