#include "agent/capture/bpf_engine/sampler.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "agent/capture/host.h"
#include "agent/test_limits.h"
#include "base/clock.h"
#include "sampler.skel.h"
#include "symbolize/budget.h"

enum {
	KIB = 1024,
	MOST_TARGETS = 32768,
	MOST_LAYOUTS = 4096,
	MOST_WAITS = 65536,
	FEWEST_TIMES = 256,
	UNTIMELY_TIMES = 32768, /* for what comes at no set rate */
	MOST_TIMES = 1 << 18,
	HASH_BUCKET_SIZE = 16,
	SCAN_BATCH = 256,
};

/* Set FLAMEAGENT_DEBUG to see libbpf's messages, the verifier's among them. */
PRINTF_LIKE(2, 0)
static int print_for_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level == LIBBPF_DEBUG || !getenv("FLAMEAGENT_DEBUG"))
		return 0;
	return vfprintf(stderr, format, arguments);
}

static uint32_t power_of_two_from(size_t least)
{
	uint32_t power = 1;

	while (power < least)
		power *= 2;
	return power;
}

static struct error *describe_target(const struct engine_setup *setup,
				     struct sampler_settings *settings)
{
	const struct capture_target *target = setup->target;

	if (setup->pids->count) {
		settings->target_kind = TARGET_PIDS;
	} else if (target->name) {
		struct task_name name = task_name_of(span_of(target->name));

		settings->target_kind = TARGET_NAME;
		memcpy(settings->name, name.text, sizeof(name.text));
	} else if (target->cgroup) {
		uint64_t id = 0;
		struct error *err = cgroup_find_id(target->cgroup, &id);

		settings->target_kind = TARGET_CGROUP;
		settings->cgroup_id = id;
		return err;
	}
	return NULL;
}

/* Half of it holds more than a round of ticks on every CPU. */
static uint32_t choose_time_log_size(const struct sampler *sampler,
				     const struct engine_setup *setup, size_t cpu_count)
{
	const struct event *event = setup->event;
	uint64_t ticks =
		event->is_clock ? NS_PER_SECOND / event->attr.sample_period * cpu_count * 5 / 2 : 0;

	if (setup->settings->no_times)
		return 0;
	ticks += sampler->times_waits || !event->is_clock ? UNTIMELY_TIMES : 0;
	return test_limit("times", (uint32_t)MIN(MAX(ticks, FEWEST_TIMES), MOST_TIMES));
}

static void size_maps(struct sampler *sampler, const struct engine_setup *setup, size_t cpu_count)
{
	const struct capture_settings *settings = setup->settings;
	struct sampler_bpf *skeleton = sampler->skeleton;
	uint32_t counts = test_limit("counts", (uint32_t)(4096 + 512 * cpu_count));

	/* Rings grow by at most 64 KiB a CPU. The one for stacks holds two of the deepest. */
	size_t deepest_bytes = 2 * settings->max_depth * sizeof(uint64_t);
	uint32_t stack_ring =
		power_of_two_from(MAX(2 * deepest_bytes, MAX(16, cpu_count / 2) * 32 * KIB));
	uint32_t copy_ring = power_of_two_from(MAX(64, cpu_count / 2) * 32 * KIB);
	const struct {
		struct bpf_map *map;
		uint32_t entries;
	} sizes[] = {
		{skeleton->maps.walkers, sampler->slot_count},
		{skeleton->maps.statistics, sampler->slot_count},
		{skeleton->maps.time_logs, MAX(2 * sampler->time_log_size, 1)},
		{skeleton->maps.counts_even, counts},
		{skeleton->maps.counts_odd, counts},
		{skeleton->maps.targets,
		 setup->pids->count ? test_limit("targets", MOST_TARGETS) : 1},
		{skeleton->maps.layouts, test_limit("layouts", MOST_LAYOUTS)},
		{skeleton->maps.interpreters, MOST_LAYOUTS},
		{skeleton->maps.chunks,
		 (uint32_t)MIN(budget_bytes(BUDGET_TABLES) / CHUNK_BYTES + 1, 1U << 22)},
		{skeleton->maps.waits, sampler->times_waits ? test_limit("waits", MOST_WAITS) : 1},
		{skeleton->maps.stack_ring, test_limit("stack-ring", stack_ring)},
		{skeleton->maps.copy_ring, test_limit("copy-ring", copy_ring)},
	};

	sampler->counts_alarm = counts / 4;
	sampler->fixed_bytes = sizeof(*skeleton->bss);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct bpf_map *map = sizes[i].map;
		uint64_t entries = sizes[i].entries;

		bpf_map__set_max_entries(map, sizes[i].entries);
		if (bpf_map__type(map) == BPF_MAP_TYPE_HASH)
			sampler->fixed_bytes +=
				(uint64_t)power_of_two_from(entries) * HASH_BUCKET_SIZE;
		else
			sampler->fixed_bytes += entries * MAX(bpf_map__value_size(map), 1);
	}
}

/* Gives each kind that is recorded its programs, and a slot on each CPU. */
static void choose_programs(struct sampler *sampler, const struct capture_settings *settings,
			    uint32_t cpu_count)
{
	struct sampler_bpf *skeleton = sampler->skeleton;
	bool is_wall = settings->kind == KIND_WALL;

	sampler->times_waits = kinds[settings->kind].times_waits;
	bpf_program__set_autoload(skeleton->progs.on_tick, capture_ticks(settings));
	bpf_program__set_autoload(skeleton->progs.on_switch, sampler->times_waits);
	bpf_program__set_autoload(skeleton->progs.on_waking, is_wall || settings->wakers);
	bpf_program__set_autoload(skeleton->progs.on_birth, is_wall);
	bpf_program__set_autoload(skeleton->progs.on_exec, is_wall);
	bpf_program__set_autoload(skeleton->progs.for_each_task, sampler->times_waits);

	/* The task iterator's slot comes last, and counts with the waits. */
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++) {
		bool is_wanted =
			kind == KIND_CPU ? capture_ticks(settings) : kind == settings->kind;

		sampler->first_slot[kind + 1] = sampler->first_slot[kind] +
						is_wanted * (cpu_count + kinds[kind].times_waits);
	}
	sampler->slot_count = sampler->first_slot[KIND_COUNT];
}

/* As perf has it, one may profile what one may trace. The daemon keeps to its targets. */
static enum waker_reach choose_wakers(const struct capture_settings *settings)
{
	if (!settings->wakers)
		return WAKERS_OFF;
	if (settings->is_continuous)
		return WAKERS_OF_TARGETS;
	return host_has_capability(CAP_SYS_PTRACE) ? WAKERS_OF_ALL : WAKERS_OF_USER;
}

static struct error *configure(struct sampler *sampler, const struct engine_setup *setup)
{
	struct sampler_bpf *skeleton = sampler->skeleton;
	struct sampler_settings *settings = (struct sampler_settings *)&skeleton->rodata->settings;
	int cpu_count = libbpf_num_possible_cpus();

	if (cpu_count <= 0)
		return error_system(-cpu_count, "/sys/devices/system/cpu/possible");

	choose_programs(sampler, setup->settings, (uint32_t)cpu_count);
	sampler->time_log_size = choose_time_log_size(sampler, setup, (size_t)cpu_count);
	size_maps(sampler, setup, (size_t)cpu_count);
	*settings = (struct sampler_settings){
		.address_mask = ADDRESS_MASK_UP_TO((uintptr_t)&cpu_count), /* stacks are high up */
		.min_block_ns = setup->settings->min_block_ns,
		.tick_ns = setup->event->is_clock ? setup->event->attr.sample_period : 0,
		.max_depth = (uint32_t)setup->settings->max_depth,
		.pid_namespace = host_pid_namespace(),
		.weigh_by_period = setup->event->period_varies,
		.counts_ticks = capture_records(setup->settings, KIND_CPU),
		.wait_kind = setup->settings->kind,
		.wakers = choose_wakers(setup->settings),
		.uid = getuid(),
		.untraced_pid = test_limit("untraced-pid", 0),
		.counts_alarm = sampler->counts_alarm,
		.time_log_size = sampler->time_log_size,
		.iterator_slot = sampler->slot_count - 1,
	};

	memcpy(settings->first_slot, sampler->first_slot, sizeof(settings->first_slot));
	struct error *err = describe_target(setup, settings);
	sampler->cgroup_id = settings->cgroup_id;
	return err;
}

static struct error *explain_refusal(int code)
{
	struct error *err = error_system(code, "cannot load the BPF program");

	if (host_is_locked_down())
		return error_advise(err, "the kernel is locked down for confidentiality");
	if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_ringbuf_reserve_dynptr,
				    NULL) == 0)
		return error_advise(err,
				    "this kernel's BPF is too old; it takes that of Linux 6.1");
	if (code == EPERM)
		return error_advise(err, "run as root on the host, or in a container that allows "
					 "the bpf system call");
	return error_advise(err, "set FLAMEAGENT_DEBUG=1 to see why, or use --engine perf");
}

static struct sampler_ring ring_of(const struct bpf_map *map)
{
	return (struct sampler_ring){bpf_map__fd(map), bpf_map__max_entries(map)};
}

static size_t time_logs_bytes(const struct sampler *sampler)
{
	return MAX(2 * sampler->time_log_size, 1) * sizeof(*sampler->time_logs);
}

static struct error *find_maps(struct sampler *sampler)
{
	struct sampler_bpf *skeleton = sampler->skeleton;
	void *statistics = mmap(NULL, sampler->slot_count * sizeof(*sampler->statistics), PROT_READ,
				MAP_SHARED, bpf_map__fd(skeleton->maps.statistics), 0);

	if (statistics == MAP_FAILED)
		return error_system(errno, "cannot map the BPF statistics");
	sampler->statistics = statistics;

	void *time_logs = mmap(NULL, time_logs_bytes(sampler), PROT_READ, MAP_SHARED,
			       bpf_map__fd(skeleton->maps.time_logs), 0);
	if (time_logs == MAP_FAILED)
		return error_system(errno, "cannot map the BPF time logs");
	sampler->time_logs = time_logs;
	sampler->live_times = skeleton->bss->live_times;
	sampler->tick_program_fd = bpf_program__fd(skeleton->progs.on_tick);
	sampler->stack_ring = ring_of(skeleton->maps.stack_ring);
	sampler->copy_ring = ring_of(skeleton->maps.copy_ring);
	sampler->counts_fds[0] = bpf_map__fd(skeleton->maps.counts_even);
	sampler->counts_fds[1] = bpf_map__fd(skeleton->maps.counts_odd);
	sampler->targets_fd = bpf_map__fd(skeleton->maps.targets);
	sampler->layouts_fd = bpf_map__fd(skeleton->maps.layouts);
	sampler->interpreters_fd = bpf_map__fd(skeleton->maps.interpreters);
	sampler->chunks_fd = bpf_map__fd(skeleton->maps.chunks);
	sampler->waits_fd = bpf_map__fd(skeleton->maps.waits);
	sampler->object = skeleton->obj;
	sampler->has_runtime_programs = &skeleton->bss->has_runtime_programs;
	sampler->is_ring_polled = &skeleton->bss->is_ring_polled;
	sampler->phase = &skeleton->bss->phase;
	sampler->live_keys = skeleton->bss->live_keys;
	sampler->last_cut_ns = &skeleton->bss->last_cut_ns;
	sampler->rules = skeleton->bss->rules;
	sampler->use_marks = skeleton->bss->use_marks;
	return NULL;
}

static struct error *add_targets(const struct sampler *sampler, const u32_vec *pids, uint32_t state)
{
	vec_foreach (pid, pids)
		if (bpf_map_update_elem(sampler->targets_fd, pid, &state, BPF_ANY) < 0)
			return error_system(errno, "cannot follow %zu processes", pids->count);
	return NULL;
}

/* The hook comes first, so that a child born during the search is not missed. */
static struct error *follow_processes(struct sampler *sampler, const struct engine_setup *setup)
{
	struct sampler_bpf *skeleton = sampler->skeleton;

	skeleton->links.on_fork = bpf_program__attach(skeleton->progs.on_fork);
	if (!skeleton->links.on_fork)
		return error_system(errno, "cannot attach to the tracepoint sched_process_fork");
	if (setup->target->awaits_exec || !setup->pids->count)
		return add_targets(sampler, setup->pids, TARGET_AWAITS_EXEC);

	struct error *err = add_targets(sampler, setup->pids, TARGET_SAMPLED);
	if (err)
		return err;

	SCOPED(vec_deinit) u32_vec family = {0};
	vec_foreach (pid, setup->pids)
		vec_push(&family, *pid);
	processes_add_descendants(&family);
	return add_targets(sampler, &family, TARGET_SAMPLED);
}

struct error *sampler_load(struct sampler *sampler, const struct engine_setup *setup)
{
	libbpf_set_print(print_for_libbpf);
	sampler->skeleton = sampler_bpf__open();
	if (!sampler->skeleton)
		return explain_refusal(errno);

	struct error *err = configure(sampler, setup);
	if (err)
		return err;

	int status = sampler_bpf__load(sampler->skeleton);
	err = status < 0 ? explain_refusal(-status) : find_maps(sampler);
	return err ? err : follow_processes(sampler, setup);
}

static struct error *attach_if_loaded(struct bpf_program *program, struct bpf_link **ret)
{
	if (!bpf_program__autoload(program))
		return NULL;
	*ret = bpf_program__attach(program);
	return *ret ? NULL
		    : error_system(errno, "cannot attach to the tracepoint %s",
				   strchr(bpf_program__section_name(program), '/') + 1);
}

struct error *sampler_start_waits(struct sampler *sampler)
{
	struct sampler_bpf *skeleton = sampler->skeleton;

	/* What ends a state comes before what begins it. */
	struct error *err = attach_if_loaded(skeleton->progs.on_waking, &skeleton->links.on_waking)
		?: attach_if_loaded(skeleton->progs.on_switch, &skeleton->links.on_switch)
		?: attach_if_loaded(skeleton->progs.on_birth, &skeleton->links.on_birth)
		?: attach_if_loaded(skeleton->progs.on_exec, &skeleton->links.on_exec);
	if (err)
		return err;
	skeleton->bss->follows_switches = true;
	skeleton->links.for_each_task = bpf_program__attach(skeleton->progs.for_each_task);
	if (!skeleton->links.for_each_task)
		return error_system(errno, "cannot list the blocked threads");

	/* The program prints nothing. Reading is what makes it run. */
	AUTO(close) int tasks = bpf_iter_create(bpf_link__fd(skeleton->links.for_each_task));
	char nothing;
	if (tasks < 0 || read(tasks, &nothing, 1) < 0)
		return error_system(errno, "cannot list the blocked threads");
	return NULL;
}

void sampler_wait_for_programs(const struct sampler *sampler)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (uint32_t slot = 0; slot < sampler->slot_count; slot++) {
		const struct slot_statistics *statistics = &sampler->statistics[slot];
		uint64_t entered = __atomic_load_n(&statistics->entered, __ATOMIC_ACQUIRE);

		while (__atomic_load_n(&statistics->left, __ATOMIC_ACQUIRE) < entered)
			sched_yield();
	}
}

struct slot_statistics sampler_statistics(const struct sampler *sampler, enum profile_kind kind)
{
	struct slot_statistics sum = {0};

	for (uint32_t slot = sampler->first_slot[kind]; slot < sampler->first_slot[kind + 1];
	     slot++) {
		const volatile struct slot_statistics *part = &sampler->statistics[slot];

		sum.taken += part->taken;
		sum.lost_map_full += part->lost_map_full;
		sum.lost_ring_full += part->lost_ring_full;
		sum.reweighted += part->reweighted;
		sum.untracked += part->untracked;
		sum.missed += part->missed;
		sum.busy_ns += part->busy_ns;
	}
	return sum;
}

bool map_scan(struct map_scan scan)
{
	AUTO(free) char *keys = xmalloc(SCAN_BATCH * scan.key_size);
	AUTO(free) char *values = xmalloc(SCAN_BATCH * scan.value_size);
	uint32_t bucket = 0;

	/* The last batch comes with ENOENT. */
	for (bool has_more = true; has_more;) {
		uint32_t count = MIN(test_limit("scan-batch", SCAN_BATCH), SCAN_BATCH);

		has_more = (scan.removes ? bpf_map_lookup_and_delete_batch : bpf_map_lookup_batch)(
				   scan.fd, &bucket, &bucket, keys, values, &count, NULL) == 0;
		if (!has_more && errno != ENOENT)
			return false;
		for (size_t i = 0; i < count; i++)
			scan.visit(scan.context, keys + i * scan.key_size,
				   values + i * scan.value_size);
	}
	return true;
}

void sampler_deinit(struct sampler *sampler)
{
	if (sampler->statistics)
		munmap(sampler->statistics, sampler->slot_count * sizeof(*sampler->statistics));
	if (sampler->time_logs)
		munmap((void *)sampler->time_logs, time_logs_bytes(sampler));
	sampler_bpf__destroy(sampler->skeleton);
}
