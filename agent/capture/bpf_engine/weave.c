/*
 * Each native call of the loop runs one group of interpreted frames, so the n-th loop frame from
 * the leaf stands for the n-th group. Three things upset that. A loop that is just starting or
 * ending has no group yet, or none any more. A stack that was cut lacks outer loops or groups. And
 * a greenlet runs on top of the loops that started it, but has only its own groups.
 */
#include "agent/capture/bpf_engine/weave.h"

bool weave_is_loop(struct sent_stacks *stacks, const struct stack_builder *builder,
		   uint64_t address)
{
	uint64_t elf_vaddr;
	struct binary *binary = stack_builder_find_binary(builder, address, &elf_vaddr);
	const struct interpreter *interpreter =
		binary ? interpreters_find(&stacks->layouts->interpreters.known, binary) : NULL;

	return interpreter && interpreter_loop_holds(interpreter, elf_vaddr);
}

/* The word's frame plus one, or 0 if it shows none. */
static uint64_t frame_of_word(struct sent_stacks *stacks, uint64_t word, struct profile *profile)
{
	const struct interpreted_code *code =
		idmap_get_pointer(&stacks->codes, FRAME_WORD_CODE(word));

	if (!code)
		return 0; /* only a mark */

	struct named_frame named =
		interpreter_name_frame(code, FRAME_WORD_POSITION(word), &stacks->scratch);
	struct frame frame = {.line = named.line, .kind = named.kind};
	if (!named.name.size)
		return 0;
	frame.name = profile_intern(profile, named.name);
	frame.file = profile_intern(profile, named.file);
	return profile_intern_frame(profile, frame) + 1;
}

static void push_word(struct sent_stacks *stacks, uint64_t word, struct stack_builder *builder)
{
	struct profile *profile = draft_profile(builder->draft);
	uint64_t *frame = draft_frame_note(builder->draft, word);

	if (!*frame)
		*frame = frame_of_word(stacks, word, profile);
	if (*frame)
		builder->stack = profile_push(profile, builder->stack, (frame_id)*frame - 1);
}

/* Pushes the outermost group of the `*left` words. */
static void push_group(struct sent_stacks *stacks, const uint64_t *words, size_t *left,
		       struct stack_builder *builder)
{
	do
		push_word(stacks, words[--*left], builder);
	while (*left && !(words[*left - 1] & FRAME_WORD_ENTRY));
}

static size_t count_groups(const uint64_t *words, size_t count)
{
	size_t groups = 1; /* the outermost, even if its start is missing */

	for (size_t i = 0; i + 1 < count; i++)
		groups += words[i] & FRAME_WORD_ENTRY;
	return groups;
}

/* Its module is _greenlet.cpython-311-x86_64-linux-gnu.so; before 1.0 without the _. */
static bool is_in_greenlet(const struct stack_builder *builder, uint64_t address)
{
	uint64_t elf_vaddr;
	const struct binary *binary = stack_builder_find_binary(builder, address, &elf_vaddr);
	struct span name = span_basename(span_of(binary ? binary_path(binary) : NULL));

	span_drop_prefix(&name, SPAN("_"));
	return span_starts_with(name, SPAN("greenlet."));
}

/*
 * Whether the innermost loop has no group: the thread, or the greenlet that it runs, has just one
 * loop too many. Greenlet's frames among the groups' loops are callbacks, and not its start.
 */
static bool innermost_loop_is_bare(const struct sent_stack *stack, const bool *is_loop,
				   size_t groups, const struct stack_builder *builder)
{
	size_t loops = 0;

	if (stack->addresses[stack->count + stack->word_count - 1] == FRAME_WORD_CUT)
		return false;
	for (size_t i = 0; i < stack->count; i++) {
		if (loops >= groups && is_in_greenlet(builder, stack->addresses[i]))
			break;
		loops += is_loop[i];
	}
	return loops == groups + 1;
}

bool weave_push(struct sent_stacks *stacks, const struct sent_stack *stack, bool leaf_is_loop,
		struct stack_builder *builder)
{
	const uint64_t *words = stack->addresses + stack->count;
	size_t words_left = stack->word_count;
	size_t groups = count_groups(words, words_left);
	AUTO(free) bool *is_loop = xcalloc(stack->count, sizeof(bool));
	size_t loops = 0;

	for (size_t i = 0; i < stack->count; i++) {
		is_loop[i] = i ? weave_is_loop(stacks, builder, stack->addresses[i]) : leaf_is_loop;
		loops += is_loop[i];
	}

	size_t outer_loops = 0; /* that have no group */
	if (loops > groups)
		outer_loops =
			loops - groups - innermost_loop_is_bare(stack, is_loop, groups, builder);
	for (; groups > loops; groups--)
		push_group(stacks, words, &words_left, builder);

	for (size_t i = stack->count; i--;) {
		if (is_loop[i] && outer_loops) {
			outer_loops--;
		} else if (is_loop[i]) {
			if (words_left)
				push_group(stacks, words, &words_left, builder);
			if (!i)
				return true;
			continue;
		}
		if (i)
			stack_builder_push_user(builder, &stack->addresses[i], 1);
	}
	return false;
}
