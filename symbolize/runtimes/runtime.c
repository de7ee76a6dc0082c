#include "symbolize/runtimes/runtime.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "symbolize/frame_names.h"
#include "symbolize/process/module.h"
#include "symbolize/runtimes/hotspot/hotspot.h"
#include "symbolize/runtimes/v8/v8.h"
#include "symbolize/source_maps/source_maps.h"
#include "symbolize/target/job.h"
#include "symbolize/target/pin.h"
#include "symbolize/target/proc.h"

static const struct runtime_support *const supported[RUNTIME_COUNT] = {
	[RUNTIME_NONE] = NULL,
	[RUNTIME_HOTSPOT] = &hotspot_support,
	[RUNTIME_V8] = &v8_support,
};

#define RETRY_ATTACH_NS (2 * NS_PER_MS)

/* Binaries come and go, so past this many what is known of them is found out afresh. */
enum { MOST_REMEMBERED = 4096 };

/* More would not make a job cheaper, and their code may be freed while they wait. */
enum { MOST_WANTED_FRAMES = 64 };

typedef VEC(struct runtime_frame) runtime_frame_vec;

struct finding {
	enum runtime_kind kind;
	struct buffer facts;
	struct error *refusal;
};

struct runtime {
	atomic_uint references;
	atomic_bool is_busy; /* a job has all that follows `description` to itself */
	enum runtime_state state;
	uint64_t examined_version, next_attach_ns;
	const struct runtime_support *support;
	const struct module *module; /* only ever compared */
	uint64_t file_start;	     /* where the mapping of its code puts the file's first byte */
	struct runtimes *all;
	runtime_frame_vec wanted;
	struct runtime_description description;

	struct runtime_site site;
	struct naming_options naming;
	struct pin *root;
	void *reader;
	struct source_maps *source_maps; /* NULL unless they are asked for */
	struct frame_names names;
	struct buffer thread_name;
};

struct runtime_job {
	struct job job;
	struct runtime *runtime;
	struct error *failure;
	pid_t tid;
	runtime_frame_vec frames;
	atomic_bool has_failed; /* for one of them */
};

static void runtime_release(void *pointer)
{
	struct runtime *runtime = pointer;

	if (--runtime->references)
		return;
	if (runtime->reader)
		runtime->support->free(runtime->reader);
	source_maps_free(runtime->source_maps);
	frame_names_deinit(&runtime->names);
	buffer_deinit(&runtime->thread_name);
	vec_deinit(&runtime->wanted);
	target_memory_free(runtime->site.memory);
	free((void *)runtime->site.facts);
	pin_release(runtime->root);
	free(runtime);
}

static void runtime_job_deinit(struct job *base)
{
	struct runtime_job *job = (struct runtime_job *)base;

	runtime_release(job->runtime);
	error_free(job->failure);
	vec_deinit(&job->frames);
}

static struct runtime_job *runtime_job_new(struct runtime *runtime, void (*run)(struct job *job))
{
	struct runtime_job job = {{run, runtime_job_deinit, &runtime->is_busy,
				   resource_of_process(runtime->site.pid)},
				  runtime};

	runtime->references++;
	return xmemdup(&job, sizeof(job));
}

static void finding_free(void *pointer)
{
	struct finding *finding = pointer;

	if (!finding)
		return;
	buffer_deinit(&finding->facts);
	error_free(finding->refusal);
	free(finding);
}

static void forget_binaries(struct runtimes *runtimes)
{
	idmap_foreach (entry, &runtimes->by_binary)
		finding_free(idmap_pointer(entry));
	idmap_deinit(&runtimes->by_binary);
}

void runtimes_deinit(struct runtimes *runtimes)
{
	vec_foreach (learner, &runtimes->learners)
		runtime_release(*learner);
	vec_deinit(&runtimes->learners);
	forget_binaries(runtimes);
	interner_deinit(&runtimes->warnings);
}

/* NULL for the many binaries that hold none. */
static void *detect(struct binary *binary)
{
	struct finding finding = {0};

	/* V8 first: looking for HotSpot's symbols in node would search megabytes of names. */
	for (finding.kind = RUNTIME_COUNT - 1; finding.kind != RUNTIME_NONE; finding.kind--) {
		finding.refusal = supported[finding.kind]->detect(binary, &finding.facts);
		if (finding.refusal || finding.facts.size)
			return xmemdup(&finding, sizeof(finding));
	}
	buffer_deinit(&finding.facts);
	return NULL;
}

bool runtime_is_known_in(struct binary *binary, enum runtime_kind kind)
{
	SCOPED(buffer_deinit) struct buffer facts = {0};
	AUTO(error_free) struct error *refusal = supported[kind]->detect(binary, &facts);

	return !refusal && facts.size;
}

static const struct finding *examine(struct runtimes *runtimes, struct module *module)
{
	struct binary *binary = module_binary(module);
	void *finding;

	if (!binary)
		return NULL;
	if (!idmap_find(&runtimes->by_binary, binary_serial(binary)) &&
	    binary_examine(binary, detect, finding_free, &finding)) {
		if (runtimes->by_binary.count >= MOST_REMEMBERED)
			forget_binaries(runtimes);
		idmap_put_pointer(&runtimes->by_binary, binary_serial(binary), finding);
	}
	return idmap_get_pointer(&runtimes->by_binary, binary_serial(binary));
}

static void refuse(struct runtimes *runtimes, struct runtime *runtime, const struct error *why)
{
	uint32_t count = interner_count(&runtimes->warnings);

	runtime->state = RUNTIME_REFUSED;
	if (count < MOST_REMEMBERED &&
	    interner_add(&runtimes->warnings, span_of(why->text)) == count)
		log_warning("process %d: %s", runtime->site.pid, why->text);
}

static bool is_likely_module(const struct module *module)
{
	struct span name = span_basename(span_of(module_path(module)));

	for (enum runtime_kind kind = 0; kind < RUNTIME_COUNT; kind++)
		if (supported[kind] && supported[kind]->is_likely_file(name))
			return true;
	return false;
}

static void adopt_finding(struct runtime *runtime, const struct finding *finding,
			  const struct mapping *code, uint64_t load_bias)
{
	static atomic_uint last_serial;

	runtime->state = RUNTIME_STARTING;
	runtime->support = supported[finding->kind];
	runtime->module = code->module;
	runtime->file_start = code->start - code->file_offset;
	runtime->description.layout = (struct runtime_layout){finding->kind, ++last_serial};
	runtime->site.facts = xmemdup(finding->facts.data, finding->facts.size);
	runtime->site.load_bias = load_bias;
	runtime->site.memory = target_memory_of_process(runtime->site.pid);
}

/* Any other is a small segment, or a part that the runtime has mapped again. */
static const struct mapping *largest_mapping(const mapping_vec *mappings,
					     const struct mapping *largest)
{
	vec_foreach (other, mappings)
		if (other->module == largest->module &&
		    other->end - other->start > largest->end - largest->start)
			largest = other;
	return largest;
}

static void search(struct runtimes *runtimes, struct runtime *runtime, struct space *space)
{
	SCOPED(vec_deinit) mapping_vec mappings = {0};
	const struct module *program = NULL;
	bool generates_code = false;

	space_mappings(space, &mappings);
	vec_foreach (mapping, &mappings) {
		program = program ?: mapping->module;
		generates_code |= !mapping->module;
	}
	vec_foreach (mapping, &mappings) {
		struct module *module = mapping->module;
		bool is_likely = module && (is_likely_module(module) ||
					    (module == program && generates_code));
		const struct finding *finding = is_likely ? examine(runtimes, module) : NULL;
		const struct mapping *code = finding ? largest_mapping(&mappings, mapping) : NULL;
		uint64_t elf_vaddr;

		if (finding && finding->refusal)
			refuse(runtimes, runtime, finding->refusal);
		else if (finding && module_vaddr_of_offset(module, code->file_offset, &elf_vaddr))
			adopt_finding(runtime, finding, code, code->start - elf_vaddr);
		if (runtime->state != RUNTIME_ABSENT)
			return;
	}
}

static void run_attach(struct job *base)
{
	struct runtime_job *job = (struct runtime_job *)base;
	struct runtime *runtime = job->runtime;
	struct runtime_site *site = &runtime->site;

	if (runtime->reader)
		return; /* an earlier try was late, but worked */
	if (!runtime->root)
		runtime->root = pin_root(process_live_thread(site->pid));
	site->root_fd = pin_fd(runtime->root);
	if (runtime->naming.source_maps && !runtime->source_maps)
		runtime->source_maps = source_maps_of_process(site->pid, site->root_fd);
	target_memory_forget(site->memory);
	job->failure = runtime->support->attach(site, &runtime->description, &runtime->reader);
	if (!runtime->reader && target_memory_is_denied(site->memory)) {
		error_free(job->failure);
		job->failure = error_new(
			"its runtime's frames get no names, since we may not read its memory; run with sudo or CAP_SYS_PTRACE");
	}
}

static void try_to_attach(struct runtimes *runtimes, struct runtime *runtime)
{
	SCOPED(job_release) struct runtime_job *job = runtime_job_new(runtime, run_attach);

	if (monotonic_ns() < runtime->next_attach_ns || !job_call(&job->job))
		return;
	runtimes->unsettled_ns = monotonic_ns();
	runtime->next_attach_ns = runtimes->unsettled_ns + RETRY_ATTACH_NS;

	/* One that is exiting fails in all kinds of ways. */
	if (job->failure && process_live_thread(runtime->site.pid))
		refuse(runtimes, runtime, job->failure);
	else if (runtime->reader)
		runtime->state = RUNTIME_READY;
}

static struct runtime *runtime_new(struct runtimes *all, pid_t pid)
{
	struct runtime *runtime = xcalloc(1, sizeof(*runtime));

	runtime->references = 1;
	runtime->all = all;
	runtime->naming = *all->naming;
	runtime->naming.debug_dirs = (text_vec){0}; /* a late job may outlive them */
	runtime->site = (struct runtime_site){pid, .naming = &runtime->naming};
	return runtime;
}

enum runtime_state runtimes_attach(struct runtimes *runtimes, struct space *space)
{
	struct runtime *runtime = space ? space_runtime(space) : NULL;

	if (!space || space_has_ended(space) || runtimes->is_off)
		return runtime ? runtime->state : RUNTIME_ABSENT;
	if (!runtime) {
		runtime = runtime_new(runtimes, space_pid(space));
		space_set_runtime(space, runtime, runtime_release);
	}

	uint64_t version = space_version_at(space, UINT64_MAX);
	if (runtime->state == RUNTIME_ABSENT && runtime->examined_version != version)
		search(runtimes, runtime, space);
	runtime->examined_version = version;
	if (runtime->state == RUNTIME_STARTING)
		try_to_attach(runtimes, runtime);
	return runtime->state;
}

struct runtime *runtime_of(const struct space *space)
{
	struct runtime *runtime = space ? space_runtime(space) : NULL;

	return runtime && runtime->state == RUNTIME_READY ? runtime : NULL;
}

const struct runtime_description *runtime_description(const struct runtime *runtime)
{
	return &runtime->description;
}

bool runtime_owns(const struct runtime *runtime, uint64_t address, bool is_generated)
{
	for (size_t i = 0; runtime && i < MAX_RUNTIME_RANGES; i++)
		if (address >= runtime->description.ranges[i].start &&
		    address < runtime->description.ranges[i].end)
			return true;
	return runtime && is_generated && runtime->description.owns_generated_code;
}

uint64_t runtime_shift(const struct runtime *runtime, const struct mapping *mapping)
{
	if (!runtime || mapping->module != runtime->module)
		return 0;

	uint64_t shift = mapping->start - mapping->file_offset - runtime->file_start;
	return runtime_owns(runtime, mapping->start - shift, false) ? shift : 0;
}

enum walk_end runtime_step(struct runtime *runtime, uint64_t shift,
			   struct unwind_registers *registers, struct unwind_memory *memory,
			   u64_vec *words)
{
	struct runtime_frame frame = {unwind_lookup_address(registers), .shift = shift};
	enum walk_end end = WALK_TRUNCATED;

	if (!runtime->is_busy)
		end = runtime->support->step(runtime->reader, &runtime->description.layout,
					     registers, memory, &frame);
	vec_push(words, frame.address);
	for (size_t i = 0; i < frame.count; i++)
		vec_push(words, frame.words[i]);
	return end;
}

uint64_t runtime_frame_key(const struct runtime *runtime, const struct runtime_frame *frame)
{
	uint64_t key = hash_u64(frame->address) + runtime->description.layout.serial;

	for (size_t i = 0; i < frame->count; i++)
		key = hash_u64(hash_u64(key) ^ frame->words[i]);
	return key;
}

static void run_naming(struct job *base)
{
	struct runtime_job *job = (struct runtime_job *)base;
	struct runtime *runtime = job->runtime;
	const struct runtime_support *support = runtime->support;
	SCOPED(vec_deinit) named_frame_vec named = {0};

	if (frame_names_make_room(&runtime->names,
				  support->cache_size(runtime->reader) +
					  source_maps_size(runtime->source_maps))) {
		support->forget(runtime->reader);
		source_maps_forget(runtime->source_maps);
	}
	target_memory_forget(runtime->site.memory);
	vec_foreach (frame, &job->frames) {
		uint64_t key = runtime_frame_key(runtime, frame);

		named.count = 0;
		if (!frame_names_want(&runtime->names, key))
			continue;

		bool is_named = support->name(runtime->reader, frame, &named);
		for (size_t i = 0; is_named && i < named.count; i++)
			source_maps_apply(runtime->source_maps, &named.items[i]);
		frame_names_add(&runtime->names, key, is_named ? &named : NULL);
		if (!is_named)
			job->has_failed = true;
	}
}

static void learn(struct runtime *const *runtimes, size_t count)
{
	SCOPED(vec_deinit) VEC(struct job *) jobs = {0};

	for (size_t i = 0; i < count; i++) {
		if (!runtimes[i]->wanted.count)
			continue;

		struct runtime_job *job = runtime_job_new(runtimes[i], run_naming);
		job->frames = runtimes[i]->wanted;
		runtimes[i]->wanted = (runtime_frame_vec){0};
		vec_push(&jobs, &job->job);
	}
	job_call_all(jobs.items, jobs.count);
	vec_foreach (each, &jobs) {
		const struct runtime_job *job = (struct runtime_job *)*each;

		if (job->has_failed)
			job->runtime->all->unsettled_ns = monotonic_ns();
		job_release(each);
	}
}

void runtime_learn(struct runtime *runtime)
{
	learn(&runtime, 1);
}

void runtimes_learn(struct runtimes *runtimes)
{
	learn(runtimes->learners.items, runtimes->learners.count);
	vec_foreach (learner, &runtimes->learners)
		runtime_release(*learner);
	runtimes->learners.count = 0;
}

void runtime_want(struct runtime *runtime, const uint64_t *words, size_t count)
{
	bool was_learner = runtime->wanted.count;

	for (size_t i = 0; i < count && !runtime->is_busy;) {
		struct runtime_frame frame = {words[i++]};

		while (i < count && WORD_IS_TAGGED(words[i]) && frame.count < MAX_TAGGED_WORDS)
			frame.words[frame.count++] = words[i++];
		if (frame.count &&
		    frame_names_want(&runtime->names, runtime_frame_key(runtime, &frame)))
			vec_push(&runtime->wanted, frame);
	}
	if (runtime->wanted.count >= MOST_WANTED_FRAMES) {
		runtime_learn(runtime);
	} else if (runtime->wanted.count && !was_learner) {
		runtime->references++;
		vec_push(&runtime->all->learners, runtime);
	}
}

bool runtime_name_frame(struct runtime *runtime, const struct runtime_frame *frame,
			named_frame_vec *ret)
{
	uint64_t words[1 + MAX_TAGGED_WORDS] = {frame->address};

	memcpy(words + 1, frame->words, sizeof(frame->words));
	runtime_want(runtime, words, 1 + frame->count);
	runtime_learn(runtime);
	return !runtime->is_busy &&
	       frame_names_find(&runtime->names, runtime_frame_key(runtime, frame), ret);
}

static void run_thread_naming(struct job *base)
{
	const struct runtime_job *job = (struct runtime_job *)base;
	struct runtime *runtime = job->runtime;
	SCOPED(buffer_deinit) struct buffer status = {0};
	uint64_t inner_tid;

	runtime->thread_name.size = 0;
	target_memory_forget(runtime->site.memory);
	if (!process_status_number(process_read(job->tid, "status", &status), "NSpid:", STATUS_LAST,
				   &inner_tid) ||
	    !runtime->support->name_thread(runtime->reader, (pid_t)inner_tid,
					   task_read_name(job->tid), &runtime->thread_name))
		runtime->thread_name.size = 0;
}

struct span runtime_name_thread(struct runtime *runtime, pid_t tid)
{
	SCOPED(job_release) struct runtime_job *job = runtime_job_new(runtime, run_thread_naming);

	job->tid = tid;
	if (!runtime->support->name_thread || !job_call(&job->job))
		return SPAN("");
	return buffer_span(&runtime->thread_name);
}
