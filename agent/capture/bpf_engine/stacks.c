#include "agent/capture/bpf_engine/stacks.h"

#include <sys/param.h>

/* The most that is read of a blocked thread's stack. */
enum { MOST_READ_BYTES = 8 * 1024 * 1024 };

enum { MOST_CHEAP_PAGES = 64 };

struct assembly {
	uint32_t message;
	u64_vec addresses;
	u64_vec pages;	      /* their addresses */
	struct buffer memory; /* their bytes */
};

static void assembly_clear(struct assembly *assembly)
{
	assembly->addresses.count = 0;
	assembly->pages.count = 0;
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
		assembly_clear(assembly);
	assembly->message = header->message;
	return assembly;
}

static void read_blocked_stack(struct assembly *assembly, const struct stack_end *end)
{
	AUTO(target_memory_free)
	struct target_memory *memory = target_memory_of_process((pid_t)end->pid);
	uint64_t page = end->registers.general[REGISTER_SP] & -(uint64_t)ARCH_PAGE_SIZE;
	uint64_t limit = MIN(end->read_until, page + MOST_READ_BYTES);

	for (;
	     page < limit && target_memory_append(memory, page, ARCH_PAGE_SIZE, &assembly->memory);
	     page += ARCH_PAGE_SIZE)
		vec_push(&assembly->pages, page);
}

static int compare_pieces(const void *a, const void *b)
{
	return COMPARE(((const struct stack_piece *)a)->address,
		       ((const struct stack_piece *)b)->address);
}

/* Adds the frames that the kernel could not find, and sees to it that next time it can. */
static enum walk_end finish_walk(struct sent_stacks *stacks, struct assembly *assembly,
				 const struct stack_end *end)
{
	struct recorder *recorder = stacks->recorder;
	SCOPED(vec_deinit) VEC(struct stack_piece) pieces = {0};
	size_t known = assembly->addresses.count;
	size_t depth = 0;

	vec_foreach (word, &assembly->addresses)
		depth += !WORD_IS_TAGGED(*word);

	if (end->read_until)
		read_blocked_stack(assembly, end);
	for (size_t i = 0; i < assembly->pages.count; i++)
		vec_push(&pieces, (struct stack_piece){assembly->pages.items[i],
						       {assembly->memory.data + i * ARCH_PAGE_SIZE,
							ARCH_PAGE_SIZE}});

	vec_sort(&pieces, compare_pieces);

	struct walk_request request = {
		.space = recorder_space(recorder, (pid_t)end->pid, end->time_ns),
		.time_ns = end->time_ns,
		.registers = end->registers,
		.pieces = pieces.items,
		.piece_count = pieces.count,
		.max_frames =
			recorder->settings->max_depth - MIN(depth, recorder->settings->max_depth),
	};
	enum walk_end result = recorder_walk(recorder, request, &assembly->addresses);
	if (result != WALK_COMPLETE && end->copy_was_cut)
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

static void learn_names(struct sent_stacks *stacks, pid_t pid, uint64_t time_ns,
			const uint64_t *words, size_t count)
{
	struct runtime *runtime =
		runtime_of(tracker_space_at(stacks->recorder->tracker, pid, time_ns));

	if (runtime)
		runtime_learn(runtime, words, count);
}

static void take_leaf(struct sent_stacks *stacks, const struct leaf_piece *leaf)
{
	uint64_t words[1 + MAX_TAGGED_WORDS] = {leaf->frame.address};

	memcpy(words + 1, leaf->frame.words, sizeof(leaf->frame.words));
	learn_names(stacks, (pid_t)leaf->pid, leaf->time_ns, words,
		    1 + MIN(leaf->frame.count, MAX_TAGGED_WORDS));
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
		learn_names(stacks, (pid_t)end->pid, end->time_ns, addresses->items,
			    addresses->count);

	enum walk_end result = end->end == WALK_NEEDS_TABLE ? finish_walk(stacks, assembly, end)
							    : (enum walk_end)end->end;
	if (words.count && vec_last(&words) == FRAME_WORD_CUT) {
		result = WALK_TRUNCATED;
		words.count--;
	}

	/* It is sent again when two CPUs meet it at once, or the kernel side has lost its mark. */
	if (sent_stacks_find(stacks, end->id))
		return;

	struct sent_stack head = {.epoch = end->epoch,
				  .is_complete = result == WALK_COMPLETE,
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

static void keep_code(struct sent_stacks *stacks, struct span bytes)
{
	struct interpreted_code *code = xmemdup(bytes.data, bytes.size);
	AUTO(free) struct interpreted_code *old = idmap_get_pointer(&stacks->codes, code->id);

	if (old)
		code->epoch = MAX(code->epoch, old->epoch);
	idmap_put_pointer(&stacks->codes, code->id, code);
	stacks->new_bytes += bytes.size;
}

void sent_stacks_take_piece(struct sent_stacks *stacks, struct message message)
{
	const struct piece_header *header = (const struct piece_header *)message.bytes.data;
	struct span body = span_skip(message.bytes, sizeof(*header));

	if (header->kind == PIECE_OF_CODE) {
		keep_code(stacks, body);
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
		vec_push(&assembly->pages, header->address);
		buffer_add(&assembly->memory, page_mirror_restore(&stacks->mirror, message.bytes));
	} else {
		struct stack_end end = {0};

		memcpy(&end, message.bytes.data, MIN(message.bytes.size, sizeof(end)));
		keep_stack(stacks, assembly, &end);
		assembly_clear(assembly);
	}
}

struct sent_stack *sent_stacks_find(const struct sent_stacks *stacks, uint64_t id)
{
	return idmap_get_pointer(&stacks->by_id, id);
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
	buffer_deinit(&stacks->scratch);
}
