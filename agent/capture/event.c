#include "agent/capture/event.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>

#include "agent/capture/host.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "symbolize/process/perf_record.h"

/* The kernel's timer goes no faster. */
#define SHORTEST_CLOCK_PERIOD_NS (10 * NS_PER_US)

static const struct named_event {
	const char *name;
	uint32_t type;
	uint64_t config;
} events[] = {
	{"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
	{"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
	{"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
	{"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
	{"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
	{"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
	{"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
	{"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
	{"cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
	{"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
	{"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
	{"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
	{"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
	{"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
	{"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
};

static const struct named_event no_event = {"dummy", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY};

static struct error *find_event(const char *name, const struct named_event **ret)
{
	const char *names[ARRAY_SIZE(events) + 1] = {0};
	unsigned index = 0;

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		names[i] = events[i].name;

	struct error *err = option_parse_choice(name, names, &index);
	*ret = &events[index];
	return err;
}

struct error *event_check_name(const char *name)
{
	const struct named_event *found;

	return find_event(name, &found);
}

static struct error *set_rate(const struct capture_settings *settings, struct event *event)
{
	uint64_t hz = settings->frequency_hz ? settings->frequency_hz : USUAL_FREQUENCY_HZ;
	struct perf_event_attr *attr = &event->attr;

	if (settings->period) {
		attr->sample_period = settings->period;
		hz = event->is_clock ? NS_PER_SECOND / settings->period : 0;
	} else if (event->is_clock) {
		attr->sample_period = (NS_PER_SECOND + hz / 2) / hz;
	} else {
		attr->sample_freq = hz;
		attr->freq = event->period_varies = true;
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	}
	if (event->is_clock && attr->sample_period < SHORTEST_CLOCK_PERIOD_NS)
		return error_new("-c %" PRIu64 " is too short for %s, which counts nanoseconds; "
				 "give 10000 or more, or use -F",
				 settings->period, event->name);

	int64_t most_hz = host_sysctl("kernel/perf_event_max_sample_rate", INT64_MAX);
	if (hz > (uint64_t)most_hz)
		return error_new("%" PRIu64 " Hz is over the kernel's limit of %" PRId64
				 "; sample more slowly or raise kernel.perf_event_max_sample_rate",
				 hz, most_hz);
	return NULL;
}

struct error *event_choose(const struct capture_settings *settings, struct event *ret)
{
	bool fires = capture_ticks(settings);
	const struct named_event *named = fires ? &events[0] : &no_event;

	if (fires && settings->event) {
		struct error *err = find_event(settings->event, &named);

		if (err)
			return err;
	}
	*ret = (struct event){
		.name = named->name,
		.is_clock = named->type == events[0].type && named->config == events[0].config,
		.attr =
			{
				.size = sizeof(ret->attr),
				.type = named->type,
				.config = named->config,
				.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
				.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
				.disabled = true,
				.mmap = true,
				/* Not build_id: many kernels would leak its flag into others'
				   recordings. */
				.mmap2 = true,

				.comm = true,
				.comm_exec = true,
				.task = true,
				.sample_id_all = true,
				.use_clockid = true,
				.clockid = CLOCK_MONOTONIC,

				/* Wakes us at each record, while a brief process's files can be
				   opened. */
				.watermark = true,
				.wakeup_watermark = 1,
			},
	};
	ret->attr.exclude_idle = ret->is_clock;
	if (host_kernel_version() >= KERNEL_VERSION_OF(6, 0, 0))
		ret->attr.read_format |= PERF_READ_FORMAT_LOST;
	return fires ? set_rate(settings, ret) : NULL;
}

struct event event_of_side_band(const struct event *event)
{
	struct event dummy = *event;

	dummy.attr.type = PERF_TYPE_SOFTWARE;
	dummy.attr.config = PERF_COUNT_SW_DUMMY;
	dummy.attr.sample_period = dummy.attr.freq = dummy.attr.disabled = 0;
	return dummy;
}

void event_set_metric(const struct event *event, struct profile *profile)
{
	if (event->period_varies)
		profile_set_metric(profile, event->name, UNIT_COUNT);
	else
		profile_set_period(profile, event->is_clock ? METRIC_CPU : event->name,
				   event->attr.sample_period);
}

static struct error *explain(const struct event *event, int code)
{
	if (code == EACCES || code == EPERM)
		return host_explain_perf_refusal(code);

	struct error *err = error_system(code, "cannot open the event %s", event->name);
	if (event->attr.type == PERF_TYPE_HARDWARE &&
	    (code == ENOENT || code == EOPNOTSUPP || code == EINVAL)) {
		error_free(err);
		return error_new("this machine has no %s counter to sample (virtual machines often "
				 "have none); use -e cpu-clock",
				 event->name);
	}
	return code == EMFILE ? error_advise(err, "raise the limit with ulimit -n") : err;
}

struct error *event_open(const struct event *event, pid_t pid, int cpu, int *ret_fd)
{
	*ret_fd =
		(int)syscall(SYS_perf_event_open, &event->attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return *ret_fd < 0 ? explain(event, errno) : NULL;
}

struct event_reading event_read(int fd)
{
	struct event_reading reading = {0};

	return read(fd, &reading, sizeof(reading)) > 0 ? reading : (struct event_reading){0};
}
