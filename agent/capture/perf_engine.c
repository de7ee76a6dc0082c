/*
 * Sampling through perf_event_open alone, for users without BPF rights and for older kernels. The
 * kernel copies the top of the stack at each sample, and the userspace walk does the rest.
 * Given processes get events of their own. Other targets are picked from the samples of whole CPUs.
 */
#include <errno.h>
#include <linux/capability.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "agent/capture/cpu_events.h"
#include "agent/capture/engine.h"
#include "agent/capture/host.h"
#include "agent/capture/perf_rings.h"
#include "agent/test_limits.h"
#include "base/clock.h"
#include "base/log.h"
#include "symbolize/target/proc.h"

/* A task is still sampled for a moment after the record of its exit. */
#define NAME_AFTERLIFE_NS NS_PER_SECOND

enum {
	/* A record's size has 16 bits. The kernel trims this to what the other fields leave. */
	COPIED_STACK_SIZE = 65528,
	LARGEST_RING = 4 * 1024 * 1024,
	SMALLEST_RING = 128 * 1024,
	ALL_RINGS = 64 * 1024 * 1024,
};

/* Until a controller is enabled below the root, the kernel gives this for every task. */
enum { ROOT_CGROUP_ID = 1 };

struct perf_engine {
	struct engine engine;
	const struct engine_setup *setup;
	_Atomic uint64_t taken, lost;
	bool is_on_cpus;
	char *cgroup; /* the target's path, with no slash at its end */

	/* The drain's. */
	struct cpu_events cpus;
	struct perf_rings rings; /* of the events on threads */
	struct drain *drain;
	struct idmap cgroup_ids; /* by pid, for this round */

	/* The recorder's. */
	struct idmap names; /* from a tid to its struct task_name */
	u32_vec exited, exited_earlier;
	uint64_t next_burial_ns;
	u64_vec addresses;
};

/* The kernel's frames follow, leaf first, and then the copy of the stack. */
struct sample_message {
	uint64_t time_ns, period, cgroup_id;
	pid_t pid, tid;
	bool is_copy_dropped;
	uint64_t user_abi;
	struct unwind_registers registers;
	uint64_t kernel_frame_count;
	uint64_t kernel_frames[];
};

/* If the sample does not tell, /proc must, and now: the recorder may come after the exit. */
static uint64_t find_cgroup_id(struct perf_engine *engine, const struct perf_record *record)
{
	if (record->sample.cgroup_id > ROOT_CGROUP_ID)
		return record->sample.cgroup_id;
	if (!idmap_find(&engine->cgroup_ids, record->pid))
		*idmap_slot(&engine->cgroup_ids, record->pid) =
			cgroups_current_id(engine->setup->recorder->cgroups, (pid_t)record->pid);
	return *idmap_find(&engine->cgroup_ids, record->pid);
}

static void pass_sample(struct perf_engine *engine, const struct perf_record *record)
{
	const struct perf_sample *sample = &record->sample;
	struct span stack = engine->drain->is_congested ? SPAN("") : sample->user_stack;
	struct span chain = sample->callchain;

	/* The chain has only kernel frames, behind their marker. */
	if (chain.size)
		chain = span_skip(chain, sizeof(uint64_t));

	struct sample_message *message = batch_reserve(engine->drain->batch, MESSAGE_SAMPLE,
						       sizeof(*message) + chain.size + stack.size);
	*message = (struct sample_message){
		.time_ns = record->time_ns,
		.period = sample->period,
		.cgroup_id = engine->is_on_cpus ? find_cgroup_id(engine, record) : 0,
		.is_copy_dropped = engine->drain->is_congested,
		.pid = (pid_t)record->pid,
		.tid = (pid_t)record->tid,
		.user_abi = sample->user_abi,
		.kernel_frame_count = chain.size / sizeof(uint64_t),
	};
	if (!perf_sample_registers(&engine->setup->event->attr, sample, &message->registers))
		message->registers = (struct unwind_registers){.pc = chain.size ? 0 : sample->ip};
	if (chain.size)
		memcpy(message->kernel_frames, chain.data, chain.size);
	if (stack.size)
		memcpy((char *)message->kernel_frames + chain.size, stack.data, stack.size);
}

static void pass_record(void *context, const struct perf_record *record, struct span bytes)
{
	struct perf_engine *engine = context;

	if (record->type == PERF_RECORD_SAMPLE) {
		/* Idle, outside our pid namespace, or already reaped. */
		if ((pid_t)record->pid <= 0)
			return;
		engine->drain->is_urgent = true; /* its process may not be in /proc for long */
		engine->drain->polls = engine->is_on_cpus;
		pass_sample(engine, record);
		return;
	}
	if (perf_record_starts_process(record))
		idmap_remove(&engine->cgroup_ids, record->pid);
	if (record->type == PERF_RECORD_LOST) {
		engine->taken += record->lost;
		engine->lost += record->lost;
	}
	engine_pass_side_band(engine->setup, engine->drain->batch, record, bytes, LOSS_RECORDER);
}

static void control_events(const struct perf_engine *engine, unsigned long request)
{
	vec_foreach (ring, &engine->rings.rings) {
		ioctl(ring->fd, request, 0);
		vec_foreach (fd, &ring->guests)
			ioctl(*fd, request, 0);
	}
}

static void read_rings(struct perf_engine *engine, struct perf_rings *rings, struct drain *drain)
{
	engine->drain = drain;
	perf_rings_read(rings, &engine->setup->event->attr, pass_record, engine);

	/* It reads an event for each thread, which is too slow for every wake-up. */
	if (drain->depth >= DRAIN_ROUND)
		perf_rings_find_losses(rings, pass_record, engine);
}

static void drain_rings(struct engine *base, struct drain *drain)
{
	struct perf_engine *engine = (struct perf_engine *)base;

	if (drain->depth == DRAIN_LAST)
		control_events(engine, PERF_EVENT_IOC_DISABLE);
	read_rings(engine, &engine->rings, drain);
}

static void drain_cpus(struct engine *base, struct drain *drain)
{
	struct perf_engine *engine = (struct perf_engine *)base;

	if (drain->depth == DRAIN_LAST)
		cpu_events_stop(&engine->cpus);
	drain->is_flooded = cpu_events_rearm(&engine->cpus, drain->now_ns);
	read_rings(engine, &engine->cpus.rings, drain);
	if (drain->depth == DRAIN_URGENT)
		return;
	idmap_deinit(&engine->cgroup_ids);
	if (drain->depth != DRAIN_LAST && cpu_events_follow_hotplug(&engine->cpus))
		batch_add(drain->batch, MESSAGE_GAP, SPAN(""));
}

static struct task_name *name_of(struct perf_engine *engine, uint32_t tid)
{
	struct task_name *name = idmap_get_pointer(&engine->names, tid);

	if (!name) {
		name = xmalloc(sizeof(*name));
		*name = task_read_name((pid_t)tid);
		idmap_put_pointer(&engine->names, tid, name);
	}
	return name;
}

static void forget_names(struct perf_engine *engine)
{
	idmap_foreach (entry, &engine->names)
		free(idmap_pointer(entry));
	idmap_deinit(&engine->names);
}

static void note_exit(struct perf_engine *engine, const struct perf_record *record)
{
	if (record->time_ns >= engine->next_burial_ns) {
		vec_foreach (tid, &engine->exited_earlier) {
			free(idmap_get_pointer(&engine->names, *tid));
			idmap_remove(&engine->names, *tid);
		}
		vec_deinit(&engine->exited_earlier);
		engine->exited_earlier = engine->exited;
		engine->exited = (u32_vec){0};
		engine->next_burial_ns = record->time_ns + NAME_AFTERLIFE_NS;
	}
	vec_push(&engine->exited, record->tid);
}

static void follow_names(struct engine *base, const struct perf_record *record)
{
	struct perf_engine *engine = (struct perf_engine *)base;

	if (!record) {
		/* Changes of name were missed, and so were exits. */
		if (engine->is_on_cpus)
			forget_names(engine);
	} else if (record->type == PERF_RECORD_COMM) {
		*name_of(engine, record->tid) = task_name_of(record->comm.name);
	} else if (record->type == PERF_RECORD_FORK) {
		struct task_name inherited = *name_of(engine, record->task.parent_tid);

		*name_of(engine, record->tid) = inherited;
	} else if (record->type == PERF_RECORD_EXIT) {
		note_exit(engine, record);
	}
}

static void push_user_stack(struct perf_engine *engine, const struct sample_message *sample,
			    struct span stack, struct stack_builder *builder)
{
	struct recorder *recorder = engine->setup->recorder;
	struct stack_piece piece = {sample->registers.general[REGISTER_SP], stack};
	struct walk_request request = {
		.space = builder->space,
		.time_ns = sample->time_ns,
		.registers = sample->registers,
		.pieces = &piece,
		.piece_count = 1,
		.max_frames = recorder->settings->max_depth,
	};

	/* Inside exec, the registers are still those of the program that is gone. */
	if (sample->kernel_frame_count &&
	    (!builder->space ||
	     !space_mapping_at(builder->space, sample->registers.pc, sample->time_ns)))
		return;

	engine->addresses.count = 0;
	if (sample->user_abi != PERF_SAMPLE_REGS_ABI_64) {
		request.space = NULL;
		request.registers.exact = true;
	}
	if (recorder_walk(recorder, request, &engine->addresses) != WALK_COMPLETE)
		builder->stack = profile_truncated_root(draft_profile(builder->draft));
	stack_builder_push_user(builder, engine->addresses.items, engine->addresses.count);
}

static bool is_target(struct perf_engine *engine, const struct sample_message *sample)
{
	const char *name = engine->setup->target->name;

	if (engine->is_on_cpus && name)
		return !strcmp(name_of(engine, (uint32_t)sample->pid)->text,
			       task_name_of(span_of(name)).text);
	if (!engine->cgroup)
		return true;

	struct span path =
		cgroups_path(engine->setup->recorder->cgroups, sample->cgroup_id, sample->pid);
	return span_drop_prefix(&path, span_of(engine->cgroup)) &&
	       (!path.size || path.data[0] == '/');
}

static void record_sample(struct engine *base, struct message message)
{
	struct perf_engine *engine = (struct perf_engine *)base;
	struct recorder *recorder = engine->setup->recorder;
	const struct sample_message *sample = (const void *)message.bytes.data;

	if (!is_target(engine, sample))
		return;
	engine->taken++;
	recorder_lose(recorder, KIND_CPU, LOSS_COPY_DROPPED, sample->is_copy_dropped);

	size_t kernel_count = sample->kernel_frame_count;
	struct stack_builder builder = {
		.space = recorder_space(recorder, sample->pid, sample->time_ns),
		.time_ns = sample->time_ns,
		.last_ns = sample->time_ns,
	};
	struct sample_origin origin = {
		.pid = sample->pid, .tid = sample->tid, .cgroup_id = sample->cgroup_id};

	origin.process = *name_of(engine, (uint32_t)sample->pid);
	origin.thread = *name_of(engine, (uint32_t)sample->tid);
	if (!recorder_admit(recorder, &builder, KIND_CPU, &origin,
			    recorder->event->period_varies ? sample->period : 1))
		return;
	push_user_stack(engine, sample,
			span_skip(message.bytes, sizeof(*sample) + kernel_count * sizeof(uint64_t)),
			&builder);
	if (kernel_count)
		stack_builder_push_kernel(&builder, sample->kernel_frames[0],
					  sample->kernel_frames + 1, kernel_count - 1);
	recorder_add(recorder, &builder);
	recorder_add_time(recorder, &builder, sample->time_ns, 0, builder.value);
}

static struct capture_status report_status(struct engine *base)
{
	struct perf_engine *engine = (struct perf_engine *)base;

	return (struct capture_status){engine->taken, engine->lost, .engine = "perf"};
}

static void perf_engine_free(struct perf_engine *engine)
{
	if (!engine)
		return;
	perf_rings_deinit(&engine->rings);
	cpu_events_deinit(&engine->cpus);
	forget_names(engine);
	vec_deinit(&engine->exited);
	vec_deinit(&engine->exited_earlier);
	idmap_deinit(&engine->cgroup_ids);
	free(engine->cgroup);
	vec_deinit(&engine->addresses);
	free(engine);
}
DEFINE_AUTO(struct perf_engine, perf_engine_free)

static void free_engine(struct engine *base)
{
	perf_engine_free((struct perf_engine *)base);
}

static struct error *open_event(struct perf_engine *engine, pid_t tid, uint32_t cpu,
				size_t ring_size)
{
	struct event *event = engine->setup->event;
	AUTO(close) int fd = -1;
	struct error *err = event_open(event, tid, (int)cpu, &fd);

	if (err && err->code == EACCES && !event->attr.exclude_kernel) {
		error_free(err);
		event->attr.exclude_kernel = event->attr.exclude_callchain_kernel = true;
		err = event_open(event, tid, (int)cpu, &fd);
	}
	if (err)
		return err;

	struct perf_ring *ring = perf_rings_find(&engine->rings, cpu);
	err = ring ? perf_ring_add_guest(ring, fd)
		   : perf_rings_add(&engine->rings, fd, cpu, ring_size, engine->setup->epoll_fd);
	if (!err)
		TAKE_FD(fd);
	return err;
}

/* The largest that lets every CPU have one within the limit on locked memory. */
static uint32_t choose_ring_size(size_t cpu_count)
{
	struct rlimit locked = {0};
	size_t size = LARGEST_RING;

	/* Half of the limit, so that a second capture can run. */
	getrlimit(RLIMIT_MEMLOCK, &locked);

	size_t total =
		host_has_capability(CAP_IPC_LOCK) ? ALL_RINGS : MIN(locked.rlim_cur / 2, ALL_RINGS);
	size_t allowed =
		(size_t)host_sysctl("kernel/perf_event_mlock_kb", 0) * 1024 + total / cpu_count;
	while (size > SMALLEST_RING && size + (size_t)getpagesize() > allowed)
		size /= 2;
	return test_limit("perf-ring", (uint32_t)size);
}

static void list_threads(const struct engine_setup *setup, u32_vec *tids)
{
	SCOPED(vec_deinit) u32_vec pids = {0};

	vec_foreach (pid, setup->pids)
		vec_push(&pids, *pid);
	if (setup->target->name)
		processes_add_named(setup->target->name, &pids);
	else if (!setup->target->awaits_exec)
		processes_add_descendants(&pids);
	vec_foreach (pid, &pids)
		process_list_threads((pid_t)*pid, tids);
}

/* A thread may exit meanwhile, or be another user's: only a failure of all is one. */
static struct error *open_events(struct perf_engine *engine)
{
	SCOPED(vec_deinit) u32_vec cpus = {0};
	SCOPED(vec_deinit) u32_vec tids = {0};
	AUTO(error_free) struct error *refusal = NULL;
	size_t refused_count = 0;

	host_online_cpus(&cpus);
	list_threads(engine->setup, &tids);

	size_t ring_size = choose_ring_size(cpus.count);
	vec_foreach (tid, &tids) {
		AUTO(error_free) struct error *err = NULL;

		for (size_t i = 0; !err && i < cpus.count; i++)
			err = open_event(engine, (pid_t)*tid, cpus.items[i], ring_size);
		if (err && err->code == EACCES) {
			refused_count++;
			error_free(refusal);
			refusal = TAKE(err);
		} else if (err && err->code != ESRCH) {
			return TAKE(err);
		}
	}
	if (!engine->rings.rings.count)
		return refusal ? TAKE(refusal)
			       : error_new(
					 "no such process runs now, and only root can wait for one");
	if (refused_count)
		log_warning("%zu of %zu threads are not sampled: %s", refused_count, tids.count,
			    refusal->text);
	return NULL;
}

static struct error *find_cgroup(struct perf_engine *engine, const char *given)
{
	uint64_t id = 0;
	struct error *err = cgroup_find_id(given, &id);

	if (err)
		return err;

	struct span path = cgroups_path(engine->setup->recorder->cgroups, id, 0);
	if (!path.size)
		return error_new("the cgroup %s is outside our cgroup namespace", given);
	span_drop_suffix(&path, SPAN("/"));
	engine->cgroup = xasprintf("%.*s", SPAN_ARG(path));
	return NULL;
}

static struct error *open_cpu_events(struct perf_engine *engine)
{
	const struct engine_setup *setup = engine->setup;
	SCOPED(vec_deinit) u32_vec cpus = {0};
	struct error *err =
		setup->target->cgroup ? find_cgroup(engine, setup->target->cgroup) : NULL;

	if (err)
		return err;
	if (host_samples_have_cgroups())
		setup->event->attr.sample_type |= PERF_SAMPLE_CGROUP;
	host_online_cpus(&cpus);
	engine->engine.drain = drain_cpus;
	engine->cpus = (struct cpu_events){setup, -1, -1, choose_ring_size(cpus.count)};
	return cpu_events_start(&engine->cpus);
}

static bool records_only_cpu(const struct capture_settings *settings)
{
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		if (kind != KIND_CPU && capture_records(settings, kind))
			return false;
	return true;
}

bool perf_engine_serves(const struct engine_setup *setup)
{
	return records_only_cpu(setup->settings) &&
	       (setup->pids->count || setup->target->name || host_allows_cpu_events());
}

const char *perf_engine_shortcomings(const struct engine *base)
{
	const struct perf_engine *engine = (const struct perf_engine *)base;

	return engine->setup->event->attr.exclude_kernel
		       ? "kernel frames and time, script frames, and depth past 64 KiB of stack"
		       : "script frames and depth past 64 KiB of stack";
}

struct error *perf_engine_start(const struct engine_setup *setup, struct engine **ret)
{
	if (!records_only_cpu(setup->settings))
		return error_new(
			"--engine perf only samples CPU time; --off-cpu and --wall need --engine bpf");

	bool is_on_cpus = !setup->pids->count && (!setup->target->name || host_allows_cpu_events());
	struct perf_event_attr *attr = &setup->event->attr;
	attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			     PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = perf_unwind_register_mask();
	attr->sample_stack_user = COPIED_STACK_SIZE;
	attr->exclude_callchain_user = true;
	attr->inherit = !is_on_cpus;
	attr->enable_on_exec = setup->target->awaits_exec;

	AUTO(perf_engine_free) struct perf_engine *engine = xcalloc(1, sizeof(*engine));
	engine->engine = (struct engine){drain_rings, record_sample, follow_names, report_status,
					 free_engine};
	engine->setup = setup;
	engine->is_on_cpus = is_on_cpus;

	struct error *err = is_on_cpus ? open_cpu_events(engine) : open_events(engine);
	if (err)
		return err;
	if (!attr->enable_on_exec)
		control_events(engine, PERF_EVENT_IOC_ENABLE);
	*ret = &TAKE(engine)->engine;
	return NULL;
}
