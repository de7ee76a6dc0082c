#include "agent/capture/recorder.h"

#include <sys/param.h>

#include "agent/capture/wait_frames.h"
#include "agent/test_limits.h"
#include "base/clock.h"
#include "base/hash.h"
#include "profile/times.h"
#include "symbolize/budget.h"

/* Times may take an eighth as much memory again as the stacks of a profile may. */
enum { STACK_BYTES_PER_TIME = 8 * sizeof(struct sample_time) };

/* Waits can be a hundred times as many as ticks, and their times would fill the store. */
enum { MOST_STORED_WAIT_TIMES = 50000 };

/* Less is a launcher, such as Debian's node, which may not have loaded the runtime yet. */
enum { FEWEST_RUNTIME_BYTES = 64 << 10 };

static void start_drafts(struct recorder *recorder)
{
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++) {
		if (!capture_records(recorder->settings, kind))
			continue;
		recorder->drafts[kind] = draft_new(recorder->tracker);

		struct profile *profile = draft_profile(recorder->drafts[kind]);
		if (kinds[kind].unit)
			profile_set_metric(profile, kinds[kind].metric, kinds[kind].unit);
		else
			event_set_metric(recorder->event, profile);
	}
	recorder->cut_number++;
}

void recorder_init(struct recorder *recorder, const struct capture_settings *settings,
		   const struct event *event, struct jit_maps *jit_maps, bool targets_are_pids)
{
	*recorder = (struct recorder){
		.settings = settings,
		.event = event,
		.jit_maps = jit_maps,
		.notices_every_mapping = targets_are_pids,
		.tracker = tracker_new((struct tracker_options){&settings->naming, .live = true}),
		.unwinder = unwinder_new(budget_bytes(BUDGET_OWN_TABLES)),
		.runtimes = {&settings->naming, .is_off = !test_limit("runtimes", true)},
		.cgroups = cgroups_new(),
	};
	start_drafts(recorder);
}

void recorder_deinit(struct recorder *recorder)
{
	for (size_t i = 0; i < KIND_COUNT; i++) {
		draft_free(recorder->drafts[i]);
		vec_deinit(&recorder->thinners[i].sets);
	}
	idmap_deinit(&recorder->noticed_pids);
	idmap_deinit(&recorder->labels);
	cgroups_free(recorder->cgroups);
	pods_deinit(&recorder->pods);
	commands_deinit(&recorder->commands);
	unwinder_free(recorder->unwinder);
	runtimes_deinit(&recorder->runtimes);
	tracker_free(recorder->tracker);
}

void recorder_apply(struct recorder *recorder, const struct perf_record *record)
{
	tracker_apply(recorder->tracker, record);

	/* A program that was sampled as it started may load its runtime later. */
	if (record->type == PERF_RECORD_MMAP && record->mmap.inode)
		idmap_remove(&recorder->noticed_pids, record->pid);
	if (recorder->jit_maps && recorder->notices_every_mapping &&
	    record->type == PERF_RECORD_MMAP)
		jit_maps_notice(recorder->jit_maps, (pid_t)record->pid, record->mmap.path.data,
				MAP_MAY_EXIST);
}

struct space *recorder_space(struct recorder *recorder, pid_t pid, uint64_t time_ns)
{
	struct space *space = tracker_space_at(recorder->tracker, pid, time_ns);

	/* Now, while the process is likely still there. */
	if (space && recorder->settings->commands)
		commands_of(&recorder->commands, space);

	if (!space || !recorder->jit_maps || space_has_ended(space) ||
	    idmap_find(&recorder->noticed_pids, (uint64_t)pid))
		return space;

	enum runtime_state state = runtimes_attach(&recorder->runtimes, space);
	if (state != RUNTIME_STARTING)
		idmap_slot(&recorder->noticed_pids, (uint64_t)pid);
	if (state == RUNTIME_STARTING || state == RUNTIME_READY)
		return space;

	SCOPED(vec_deinit) mapping_vec mappings = {0};
	space_mappings(space, &mappings);
	vec_foreach (mapping, &mappings)
		if (mapping->module && mapping->end - mapping->start >= FEWEST_RUNTIME_BYTES)
			jit_maps_notice(recorder->jit_maps, pid, module_path(mapping->module),
					state == RUNTIME_REFUSED ? MAP_IS_FALLBACK : MAP_IS_NEEDED);
	return space;
}

enum walk_end recorder_walk(struct recorder *recorder, struct walk_request request, u64_vec *words)
{
	bool is_running = request.space && !space_has_ended(request.space);
	AUTO(target_memory_free)
	struct target_memory *live =
		is_running ? target_memory_of_process(space_pid(request.space)) : NULL;

	runtimes_attach(&recorder->runtimes, request.space);
	request.runtime = runtime_of(request.space);
	request.live = live;

	enum walk_end end = unwinder_walk(recorder->unwinder, &request, words);
	if (request.runtime) {
		runtime_want(request.runtime, words->items, words->count);
		runtime_learn(request.runtime);
	}
	return end;
}

struct binary *stack_builder_find_binary(const struct stack_builder *builder, uint64_t address,
					 uint64_t *ret_elf_vaddr)
{
	const struct mapping *mapping =
		builder->space ? space_mapping_at(builder->space, address, builder->time_ns) : NULL;
	struct binary *binary = mapping && mapping->module ? module_binary(mapping->module) : NULL;

	if (binary &&
	    binary_vaddr_of_offset(binary, address - mapping->start + mapping->file_offset,
				   ret_elf_vaddr))
		return binary;
	return NULL;
}

static void push_frame(struct stack_builder *builder, frame_id frame)
{
	builder->stack = profile_push(draft_profile(builder->draft), builder->stack, frame);
}

/* False if it could not be read. */
static bool push_runtime_frame(struct stack_builder *builder, uint64_t address)
{
	struct runtime *runtime = runtime_of(builder->space);
	struct runtime_frame frame = {address};
	SCOPED(vec_deinit) named_frame_vec named = {0};

	while (builder->tagged_count)
		frame.words[frame.count++] = builder->tagged[--builder->tagged_count];
	if (!runtime)
		return false;

	uint64_t key = runtime_frame_key(runtime, &frame);
	if (draft_push_kept(builder->draft, key, &builder->stack))
		return true;
	if (!runtime_name_frame(runtime, &frame, &named)) {
		draft_profile(builder->draft)->losses[LOSS_UNREADABLE_FRAMES]++;
		return false;
	}
	draft_keep_named(builder->draft, key, &named);
	return draft_push_kept(builder->draft, key, &builder->stack);
}

void stack_builder_push_user(struct stack_builder *builder, const uint64_t *addresses, size_t count)
{
	uint64_t known_address = 0;
	frame_id frame = 0;

	for (size_t i = count; i--;) {
		uint64_t word = addresses[i];

		if (WORD_IS_TAGGED(word)) {
			if (builder->tagged_count < MAX_TAGGED_WORDS)
				builder->tagged[builder->tagged_count++] = word;
		} else if (!builder->tagged_count || !push_runtime_frame(builder, word)) {
			if (!word || word != known_address)
				frame = draft_user_frame(
					builder->draft, builder->space, word,
					(struct time_span){builder->time_ns, builder->last_ns});
			known_address = word;
			push_frame(builder, frame);
		}
	}
}

void stack_builder_push_kernel(struct stack_builder *builder, uint64_t leaf,
			       const uint64_t *return_addresses, size_t count)
{
	while (count--)
		push_frame(builder,
			   draft_kernel_frame(builder->draft, return_addresses[count] - 1));
	push_frame(builder, draft_kernel_frame(builder->draft, leaf));
}

static labels_id intern_labels(struct recorder *recorder, struct profile *profile,
			       const struct sample_origin *origin,
			       const struct stack_builder *builder)
{
	const struct space *space = builder->space;
	struct runtime *runtime = runtime_of(space);
	bool has_command = space && recorder->settings->commands;
	struct span thread = runtime && !builder->thread_name.size
				     ? runtime_name_thread(runtime, origin->tid)
				     : builder->thread_name;
	struct span cgroup = cgroups_path(recorder->cgroups, origin->cgroup_id, origin->pid);
	struct cgroup_labels parts = cgroup_labels_of(cgroup);
	char pid[16];
	char tid[16];
	char pod[64];

	snprintf(pid, sizeof(pid), "%d", origin->pid);
	snprintf(tid, sizeof(tid), "%d", origin->tid);
	snprintf(pod, sizeof(pod), "%.*s", SPAN_ARG(parts.pod));
	for (char *at = pod; (at = strchr(at, '_'));)
		*at = '-';
	pods_notice(&recorder->pods, span_of(pod), parts.container);

	const struct span pairs[][2] = {
		{SPAN(LABEL_PROCESS), span_of(origin->process.text)},
		{SPAN(LABEL_PID), span_of(pid)},
		{SPAN(LABEL_THREAD), thread.size ? thread : span_of(origin->thread.text)},
		{SPAN(LABEL_TID), span_of(tid)},
		{SPAN(LABEL_CGROUP), cgroup},
		{SPAN(LABEL_UNIT), parts.unit},
		{SPAN(LABEL_CONTAINER), parts.container},
		{SPAN(LABEL_POD), span_of(pod)},
		{SPAN(LABEL_IDLE), origin->is_idle ? SPAN("true") : SPAN("")},
		{SPAN(LABEL_COMMAND),
		 has_command ? commands_of(&recorder->commands, space) : SPAN("")},
	};
	struct label labels[ARRAY_SIZE(pairs)];
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		labels[i].key = profile_intern(profile, pairs[i][0]);
		labels[i].value = profile_intern(profile, pairs[i][1]);
	}
	return profile_intern_labels(profile, labels, ARRAY_SIZE(labels));
}

bool recorder_admit(struct recorder *recorder, struct stack_builder *builder,
		    enum profile_kind kind, const struct sample_origin *origin, uint64_t value)
{
	struct profile *profile = draft_profile(recorder->drafts[kind]);
	uint64_t *labels =
		idmap_slot(&recorder->labels,
			   hash_bytes(SPAN_OF_OBJECT(*origin)) ^ (uintptr_t)profile ^
				   hash_bytes(builder->thread_name) ^
				   (builder->space ? hash_u64(space_serial(builder->space)) : 0));

	if (!*labels)
		*labels = 1 + intern_labels(recorder, profile, origin, builder);
	builder->kind = kind;
	builder->draft = recorder->drafts[kind];
	builder->labels = (labels_id)*labels - 1;
	builder->value = thinner_admit(&recorder->thinners[kind], profile,
				       draft_size(builder->draft), builder->labels, value);
	return builder->value;
}

void recorder_add(struct recorder *recorder, struct stack_builder *builder)
{
	thinner_note_kept(&recorder->thinners[builder->kind], builder->labels, builder->stack);
	builder->sample = profile_add(draft_profile(builder->draft), builder->stack,
				      builder->labels, builder->value);
}

void recorder_add_time(struct recorder *recorder, const struct stack_builder *builder,
		       uint64_t start_ns, uint64_t length_ms, uint64_t value)
{
	const struct capture_settings *settings = recorder->settings;
	struct profile *profile = draft_profile(builder->draft);
	uint64_t since_ns = start_ns - MIN(start_ns, recorder->start_monotonic_ns);

	if (settings->no_times)
		return;
	profile_add_time(profile, builder->sample, since_ns / NS_PER_MS,
			 length_ms - (length_ms > 0), value);
	profile_bound_times(profile, settings->is_continuous && kinds[builder->kind].times_waits
					     ? MOST_STORED_WAIT_TIMES
					     : budget_bytes(BUDGET_STACKS) / STACK_BYTES_PER_TIME);
}

void recorder_lose(struct recorder *recorder, enum profile_kind kind, enum loss loss,
		   uint64_t count)
{
	/* Losses of side-band records come under KIND_CPU even if that is not recorded. */
	struct draft *draft = recorder->drafts[kind];

	draft_profile(draft ?: recorder->drafts[recorder->settings->kind])->losses[loss] += count;
}

void recorder_forget(struct recorder *recorder, uint64_t time_ns)
{
	bool has_released = false;

	tracker_forget(recorder->tracker, time_ns);
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		has_released |=
			recorder->drafts[kind] && draft_release_mounts(recorder->drafts[kind]);
	if (has_released)
		tracker_forget(recorder->tracker, time_ns);
}

static struct draft *end_draft(struct recorder *recorder, enum profile_kind kind, uint64_t end_ns)
{
	struct draft *draft = TAKE(recorder->drafts[kind]);

	if (!draft)
		return NULL;

	struct profile *unnamed = draft_profile(draft);
	thinner_settle(&recorder->thinners[kind], unnamed);
	unnamed->start_ns = recorder->start_realtime_ns;
	unnamed->duration_ns = end_ns - recorder->start_monotonic_ns;
	unnamed->group_by = profile_intern(unnamed, SPAN(LABEL_PROCESS));
	return draft;
}

/* Frees the draft, which may be NULL. */
static struct profile *name_draft(struct draft *draft, enum profile_kind kind,
				  struct draft_pause pause)
{
	AUTO(profile_free)
	struct profile *named = draft ? draft_name_with_pauses(draft, pause) : NULL;

	draft_free(draft);
	return named && kinds[kind].times_waits ? wait_frames_tidied(named) : TAKE(named);
}

void recorder_cut(struct recorder *recorder, uint64_t monotonic_ns, uint64_t realtime_ns,
		  struct draft_pause pause, struct kind_profiles *ret)
{
	struct draft *ended[KIND_COUNT];

	if (recorder->jit_maps)
		jit_maps_refresh(recorder->jit_maps);
	pods_refresh(&recorder->pods);
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		ended[kind] = end_draft(recorder, kind, monotonic_ns);
	idmap_deinit(&recorder->noticed_pids);
	idmap_deinit(&recorder->labels);
	cgroups_forget(recorder->cgroups);
	commands_trim(&recorder->commands);
	recorder->start_monotonic_ns = monotonic_ns;
	recorder->start_realtime_ns = realtime_ns;
	start_drafts(recorder);

	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		ret->of[kind] = pods_label(&recorder->pods, name_draft(ended[kind], kind, pause));
	if (pods_trim(&recorder->pods))
		idmap_deinit(&recorder->labels);
}
