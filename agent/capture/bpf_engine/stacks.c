#include "agent/capture/bpf_engine/stacks.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "symbolize/runtimes/interpreter_walk.h"

/* The most that is read of a blocked thread's stack. */
enum { MOST_READ_BYTES = 8 * 1024 * 1024 };

enum { MOST_CHEAP_PAGES = 64, LARGEST_SPARE_BYTES = 1024 * 1024 };

struct assembly {
	uint32_t message;
	u64_vec addresses;
	u64_vec pages;	      /* their addresses */
	struct buffer memory; /* their bytes */
	bool is_cut_short;    /* our walk, for want of pages or rules */
};

static void assembly_clear(struct sent_stacks *stacks, struct assembly *assembly)
{
	assembly->addresses.count = 0;
	assembly->pages.count = 0;
	assembly->is_cut_short = false;
	if (!stacks->spare.capacity && assembly->memory.capacity <= LARGEST_SPARE_BYTES)
		buffer_swap(&stacks->spare, &assembly->memory);
	stacks->spare.size = 0;
	buffer_deinit(&assembly->memory);
}

static struct assembly *find_assembly(struct sent_stacks *stacks, enum message_type ring,
				      const struct piece_header *header)
{
	uint64_t key = idmap_pair(ring, header->slot);
	struct assembly *assembly = idmap_get_pointer(&stacks->assemblies, key);

	if (!assembly) {
		assembly = xcalloc(1, sizeof(*assembly));
		idmap_put_pointer(&stacks->assemblies, key, assembly);
	}
	if (assembly->message != header->message)
		assembly_clear(stacks, assembly);
	assembly->message = header->message;
	return assembly;
}

static void read_blocked_stack(struct assembly *assembly, const struct stack_end *end)
{
	AUTO(target_memory_free)
	struct target_memory *memory = target_memory_of_process((pid_t)end->pid);
	uint64_t page = end->registers.general[REGISTER_SP] & -(uint64_t)SMALLEST_PAGE_SIZE;
	uint64_t limit = MIN(end->read_until, page + MOST_READ_BYTES);

	for (; page < limit &&
	       target_memory_append(memory, page, SMALLEST_PAGE_SIZE, &assembly->memory);
	     page += SMALLEST_PAGE_SIZE)
		vec_push(&assembly->pages, page);
}

static int compare_pieces(const void *a, const void *b)
{
	return COMPARE(((const struct stack_piece *)a)->address,
		       ((const struct stack_piece *)b)->address);
}

/* Adds the frames that the kernel could not find, and sees to it that next time it can. */
static enum walk_end finish_walk(struct sent_stacks *stacks, struct assembly *assembly,
				 const struct stack_end *end,
				 const struct interpreter_layout *interpreter)
{
	struct recorder *recorder = stacks->recorder;
	SCOPED(vec_deinit) VEC(struct stack_piece) pieces = {0};
	size_t known = assembly->addresses.count;
	size_t depth = 0;
	uint64_t last_pc = 0;

	vec_foreach (word, &assembly->addresses)
		depth += !WORD_IS_TAGGED(*word);

	if (end->read_until)
		read_blocked_stack(assembly, end);
	for (size_t i = 0; i < assembly->pages.count; i++)
		vec_push(&pieces,
			 (struct stack_piece){assembly->pages.items[i],
					      {assembly->memory.data + i * SMALLEST_PAGE_SIZE,
					       SMALLEST_PAGE_SIZE}});

	vec_sort(&pieces, compare_pieces);

	struct walk_request request = {
		.space = recorder_space(recorder, (pid_t)end->pid, end->time_ns),
		.time_ns = end->time_ns,
		.registers = end->registers,
		.pieces = pieces.items,
		.piece_count = pieces.count,
		.interpreter = interpreter,
		.ret_last_pc = &last_pc,
		.max_frames =
			recorder->settings->max_depth - MIN(depth, recorder->settings->max_depth),
	};
	enum walk_end result = recorder_walk(recorder, request, &assembly->addresses);

	/* A fibre's stack may end in a return address of 0. */
	assembly->is_cut_short = result != WALK_COMPLETE && last_pc;
	if (assembly->is_cut_short && end->copy_was_cut)
		recorder_lose(recorder, end->kind, LOSS_COPY_DROPPED, 1);

	struct missed_walk missed = {end,
				     request.space,
				     assembly->addresses.items + known,
				     assembly->addresses.count - known,
				     .was_costly = end->copy_was_cut ||
						   assembly->pages.count > MOST_CHEAP_PAGES,
				     .was_cut = result != WALK_COMPLETE};
	if (!end->read_until)
		layouts_describe(stacks->layouts, &missed);
	return result;
}

static void want_names(struct sent_stacks *stacks, pid_t pid, uint64_t time_ns,
		       const uint64_t *words, size_t count)
{
	struct runtime *runtime =
		runtime_of(tracker_space_at(stacks->recorder->tracker, pid, time_ns));

	if (runtime)
		runtime_want(runtime, words, count);
}

static void take_leaf(struct sent_stacks *stacks, const struct leaf_piece *leaf)
{
	uint64_t words[1 + MAX_TAGGED_WORDS] = {leaf->frame.address};

	memcpy(words + 1, leaf->frame.words, sizeof(leaf->frame.words));
	want_names(stacks, (pid_t)leaf->pid, leaf->time_ns, words,
		   1 + MIN(leaf->frame.count, MAX_TAGGED_WORDS));
}

/* Even, unlike the id of a function. */
static uint64_t thread_name_id(uint32_t pid, uint32_t tid)
{
	return idmap_pair(pid, tid) << 1;
}

static void keep_code(struct sent_stacks *stacks, const struct interpreted_code *sent,
		      uint32_t epoch)
{
	if (sent->tid && !code_size(sent))
		return;

	uint64_t id = sent->tid ? thread_name_id(sent->pid, sent->tid) : sent->id;
	size_t size = sizeof(*sent) + code_size(sent);
	struct interpreted_code *code = xmemdup(sent, size);
	AUTO(free) struct interpreted_code *old = idmap_get_pointer(&stacks->codes, id);

	code->epoch = MAX(epoch, old ? old->epoch : 0);
	idmap_put_pointer(&stacks->codes, id, code);
	stacks->new_bytes += size;
}

/* PHP's workers share their names, in pages that they have mostly never touched. */
static void take_code(struct sent_stacks *stacks, const struct interpreted_code *code)
{
	struct interpreter_layout layout;

	keep_code(stacks, code, code->epoch);
	if (!code->is_partial ||
	    !interpreter_map_find(&stacks->layouts->interpreters, code->pid, &layout) ||
	    layout.kind != code->kind)
		return;

	AUTO(target_memory_free)
	struct target_memory *memory = target_memory_of_process((pid_t)code->pid);
	AUTO(free) struct interpreter_walk *walk = interpreter_walk_new(&layout, memory, code->pid);
	if (!interpreter_walk_reread(walk, code)->is_partial)
		keep_code(stacks, &walk->code, code->epoch);
}

struct waiting_thread {
	struct sent_stacks *stacks;
	const struct stack_end *end;
};

static void take_waiting_code(void *context, const struct interpreted_code *code)
{
	const struct waiting_thread *thread = context;

	keep_code(thread->stacks, code, thread->end->epoch);
}

static bool is_still_waiting(const struct sent_stacks *stacks, const struct stack_end *end)
{
	struct wait wait;

	return !bpf_map_lookup_elem(stacks->layouts->sampler->waits_fd, &end->task_id, &wait) &&
	       wait.since_ns == end->time_ns;
}

/* The interpreted frames of a wait that the kernel side could not read, for as long as it lasts. */
static void read_waiting_frames(struct sent_stacks *stacks, const struct stack_end *end,
				const struct interpreter_layout *layout, u64_vec *words)
{
	if (!kinds[end->kind].times_waits || !is_still_waiting(stacks, end))
		return;

	AUTO(target_memory_free)
	struct target_memory *memory = target_memory_of_process((pid_t)end->pid);
	AUTO(free) struct interpreter_walk *walk = interpreter_walk_new(layout, memory, end->pid);
	walk->thread_pointer = end->thread_pointer;
	walk->tid = end->tid;
	interpreter_walk_thread(walk, (uint32_t)stacks->recorder->settings->max_depth,
				take_waiting_code, &(struct waiting_thread){stacks, end}, words);
	if (!is_still_waiting(stacks, end))
		words->count = 0;
}

/* Both lists of frames, of a stack that the kernel side has left to us. */
static enum walk_end finish_stack(struct sent_stacks *stacks, struct assembly *assembly,
				  const struct stack_end *end, u64_vec *words)
{
	struct interpreter_map *interpreters = &stacks->layouts->interpreters;
	struct interpreter_layout layout;

	if (end->read_until && !interpreter_map_find(interpreters, end->pid, &layout))
		interpreter_map_add_process(interpreters, end->pid);

	bool is_interpreted = interpreter_map_find(interpreters, end->pid, &layout);
	enum walk_end result = finish_walk(stacks, assembly, end, is_interpreted ? &layout : NULL);

	/* That walk may have come upon the interpreter. */
	if (!words->count && interpreter_map_find(interpreters, end->pid, &layout))
		read_waiting_frames(stacks, end, &layout, words);
	return result;
}

static void keep_stack(struct sent_stacks *stacks, struct assembly *assembly,
		       const struct stack_end *end)
{
	u64_vec *addresses = &assembly->addresses;
	SCOPED(vec_deinit) u64_vec words = {0};

	/* The interpreter's words are set aside while the native frames are finished. */
	for (size_t i = end->native_count; i < addresses->count; i++)
		vec_push(&words, addresses->items[i]);
	addresses->count -= words.count;
	if (end->has_tagged_words)
		want_names(stacks, (pid_t)end->pid, end->time_ns, addresses->items,
			   addresses->count);

	enum walk_end result = end->end == WALK_NEEDS_TABLE
				       ? finish_stack(stacks, assembly, end, &words)
				       : (enum walk_end)end->end;

	bool lacks_words = words.count && vec_last(&words) == FRAME_WORD_CUT;
	words.count -= lacks_words;

	/* It is sent again when two CPUs meet it at once, or the kernel side has lost its mark. */
	if (sent_stacks_find(stacks, end->id))
		return;

	struct sent_stack head = {.epoch = end->epoch,
				  .is_complete = result == WALK_COMPLETE && !lacks_words,
				  .was_cut_short =
					  lacks_words || assembly->is_cut_short ||
					  addresses->count >= stacks->recorder->settings->max_depth,
				  .lacks_words = lacks_words,
				  .count = (uint32_t)addresses->count,
				  .word_count = (uint32_t)words.count};
	vec_foreach (word, &words)
		vec_push(addresses, *word);

	size_t size = addresses->count * sizeof(uint64_t);
	struct sent_stack *stack = xmalloc(sizeof(*stack) + size);
	*stack = head;
	if (size)
		memcpy(stack->addresses, addresses->items, size);
	idmap_put_pointer(&stacks->by_id, end->id, stack);
	stacks->new_bytes += sizeof(*stack) + size;
}

void sent_stacks_take_piece(struct sent_stacks *stacks, struct message message)
{
	const struct piece_header *header = (const struct piece_header *)message.bytes.data;
	struct span body = span_skip(message.bytes, sizeof(*header));

	if (header->kind == PIECE_OF_CODE) {
		take_code(stacks, (const struct interpreted_code *)body.data);
		return;
	}
	if (header->kind == PIECE_OF_LEAF) {
		take_leaf(stacks, (const struct leaf_piece *)header);
		return;
	}

	struct assembly *assembly = find_assembly(stacks, message.type, header);
	vec_reserve(&assembly->addresses, body.size / sizeof(uint64_t));
	if (header->kind == PIECE_OF_FRAMES) {
		memcpy(assembly->addresses.items + assembly->addresses.count, body.data, body.size);
		assembly->addresses.count += body.size / sizeof(uint64_t);
	} else if (header->kind == PIECE_OF_MEMORY) {
		if (!assembly->memory.capacity)
			buffer_swap(&assembly->memory, &stacks->spare);
		vec_push(&assembly->pages, header->address);
		buffer_add(&assembly->memory, page_mirror_restore(&stacks->mirror, message.bytes));
	} else {
		struct stack_end end = {0};

		memcpy(&end, message.bytes.data, MIN(message.bytes.size, sizeof(end)));
		keep_stack(stacks, assembly, &end);
		assembly_clear(stacks, assembly);
	}
}

struct sent_stack *sent_stacks_find(const struct sent_stacks *stacks, uint64_t id)
{
	return idmap_get_pointer(&stacks->by_id, id);
}

struct span sent_stacks_name_thread(struct sent_stacks *stacks, uint32_t pid, uint32_t tid,
				    uint32_t until_epoch)
{
	struct interpreted_code *code = idmap_get_pointer(&stacks->codes, thread_name_id(pid, tid));

	if (!code)
		return SPAN("");
	code->epoch = MAX(code->epoch, until_epoch);
	return interpreter_name_frame(code, 0, &stacks->scratch).name;
}

static void keep_codes_of(struct sent_stacks *stacks, const struct sent_stack *stack)
{
	for (size_t i = 0; i < stack->word_count; i++) {
		struct interpreted_code *code = idmap_get_pointer(
			&stacks->codes, FRAME_WORD_CODE(stack->addresses[stack->count + i]));

		if (code)
			code->epoch = MAX(code->epoch, stack->epoch);
	}
}

/* Frees what `map` points to, unless the number at `epoch_at` in it is `epoch` or later. */
static void forget_older(struct idmap *map, size_t epoch_at, uint32_t epoch)
{
	SCOPED(idmap_deinit) struct idmap all = *map;

	*map = (struct idmap){0};
	idmap_foreach (entry, &all) {
		char *item = idmap_pointer(entry);

		if (*(const uint32_t *)(item + epoch_at) < epoch)
			free(item);
		else
			idmap_put_pointer(map, entry->key, item);
	}
}

void sent_stacks_forget(struct sent_stacks *stacks, uint32_t epoch)
{
	forget_older(&stacks->by_id, offsetof(struct sent_stack, epoch), epoch);
	idmap_foreach (entry, &stacks->by_id)
		keep_codes_of(stacks, idmap_pointer(entry));
	forget_older(&stacks->codes, offsetof(struct interpreted_code, epoch), epoch);
}

void sent_stacks_deinit(struct sent_stacks *stacks)
{
	sent_stacks_forget(stacks, UINT32_MAX);
	idmap_foreach (entry, &stacks->assemblies) {
		struct assembly *assembly = idmap_pointer(entry);

		vec_deinit(&assembly->addresses);
		vec_deinit(&assembly->pages);
		buffer_deinit(&assembly->memory);
		free(assembly);
	}
	idmap_deinit(&stacks->assemblies);
	page_mirror_clear(&stacks->mirror);
	buffer_deinit(&stacks->spare);
	buffer_deinit(&stacks->scratch);
}
