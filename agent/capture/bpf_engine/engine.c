/* Sampling in BPF: the parts in this folder, put together as an engine. */
#include "agent/capture/bpf_engine/counts.h"
#include "agent/capture/bpf_engine/drain.h"
#include "agent/test_limits.h"
#include "symbolize/target/proc.h"

/* Past this many bytes of new stacks a new epoch begins, so that the old ones can be forgotten. */
enum { EPOCH_BYTES = 4 * 1024 * 1024 };

struct bpf_engine {
	struct engine engine;
	struct sampler sampler;
	struct bpf_drain drain;

	/* The recorder's. */
	struct layouts layouts;
	struct sent_stacks stacks;
	struct counts counts;
};

static void drain_kernel(struct engine *base, struct drain *now)
{
	struct bpf_engine *engine = (struct bpf_engine *)base;

	if (bpf_drain_run(&engine->drain, now, engine->stacks.new_bytes > EPOCH_BYTES))
		engine->stacks.new_bytes = 0;
}

static void digest(struct engine *base, struct message message)
{
	struct bpf_engine *engine = (struct bpf_engine *)base;
	const void *content = message.bytes.data;

	if (message.type == MESSAGE_COUNT)
		counts_take(&engine->counts, content);
	else if (message.type == MESSAGE_OPEN_WAIT)
		counts_take_open_wait(&engine->counts, content);
	else if (message.type == MESSAGE_EPOCH)
		counts_take_epoch(&engine->counts, content);
	else
		sent_stacks_take_piece(&engine->stacks, message);
}

static void observe(struct engine *base, const struct perf_record *record)
{
	layouts_observe(&((struct bpf_engine *)base)->layouts, record);
}

static struct capture_status report_status(struct engine *base)
{
	struct bpf_engine *engine = (struct bpf_engine *)base;
	struct slot_statistics on_cpu = sampler_statistics(&engine->sampler, KIND_CPU);
	uint64_t busy_ns = 0;
	uint64_t table_bytes = engine->layouts.tables.chunk_count * CHUNK_BYTES;

	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		busy_ns += sampler_statistics(&engine->sampler, kind).busy_ns;
	return (struct capture_status){
		.samples = on_cpu.taken,
		.lost = on_cpu.lost_map_full + on_cpu.lost_ring_full,
		.bpf_ns = busy_ns,
		.map_bytes = engine->sampler.fixed_bytes + engine->layouts.programs.map_bytes +
			     engine->layouts.map.count * SMALLEST_PAGE_SIZE + table_bytes,
		.table_bytes = table_bytes,
		.engine = "bpf",
	};
}

static void free_engine(struct engine *base)
{
	struct bpf_engine *engine = (struct bpf_engine *)base;

	bpf_drain_deinit(&engine->drain);
	counts_deinit(&engine->counts);
	sent_stacks_deinit(&engine->stacks);
	layouts_deinit(&engine->layouts);
	sampler_deinit(&engine->sampler);
	free(engine);
}

static void read_targets(struct bpf_engine *engine, const struct engine_setup *setup)
{
	for (size_t i = 0; !setup->target->awaits_exec && i < setup->pids->count; i++)
		interpreter_map_add_process(&engine->layouts.interpreters, setup->pids->items[i]);
}

/* So that they are read from /proc again, while they can be. */
static void forget_targets(const struct engine_setup *setup)
{
	vec_foreach (pid, setup->pids)
		if (process_live_thread((pid_t)*pid))
			tracker_drop_process(setup->recorder->tracker, (pid_t)*pid);
}

struct error *bpf_engine_start(const struct engine_setup *setup, struct engine **ret)
{
	struct bpf_engine *engine = xcalloc(1, sizeof(*engine));

	engine->engine = (struct engine){drain_kernel, digest, observe, report_status, free_engine};
	layouts_init(&engine->layouts, &engine->sampler, setup->recorder);
	engine->stacks.recorder = engine->counts.recorder = setup->recorder;
	engine->stacks.layouts = &engine->layouts;
	engine->counts.stacks = &engine->stacks;

	struct error *err = sampler_load(&engine->sampler, setup);
	if (!err)
		read_targets(engine, setup);
	if (!err && setup->target->program)
		runtime_programs_load(
			&engine->layouts.programs, &engine->sampler,
			INTERPRETER_COPY(interpreter_of_path(span_of(setup->target->program))));
	for (uint32_t copy = 0; !err && test_limit("all-runtimes", 0) && copy < COPY_COUNT; copy++)
		runtime_programs_load(&engine->layouts.programs, &engine->sampler, copy);
	runtime_programs_await(&engine->layouts.programs);
	if (!err)
		err = bpf_drain_start(&engine->drain, setup, &engine->sampler);

	/* No record tells what they have mapped since they were read, whichever engine goes on. */
	forget_targets(setup);
	if (!err)
		read_targets(engine, setup);
	if (!err && engine->sampler.times_waits)
		err = sampler_start_waits(&engine->sampler);
	if (err)
		free_engine(&engine->engine);
	else
		*ret = &engine->engine;
	return err;
}
