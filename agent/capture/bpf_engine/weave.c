/*
 * Each native call of the loop runs one group of interpreted frames, so the n-th loop frame stands
 * for the n-th group. Three things upset that. While a loop starts or ends, it or its group is
 * there without the other. A stack that was cut lacks outer loops or groups. And a greenlet runs on
 * top of the loops that started it, but has only its own groups.
 */
#include "agent/capture/bpf_engine/weave.h"

#include <sys/param.h>

/* Where a native frame is. */
struct place {
	const struct interpreter *interpreter; /* in that binary, if it is the stack's */
	enum frame_role role;		       /* so far as the address alone tells */
	bool is_generated;
};

/* A process may hold several, but one of them is walked. */
static enum interpreter_kind kind_of_words(const struct sent_stacks *stacks,
					   const struct sent_stack *stack)
{
	for (size_t i = 0; i < stack->word_count; i++) {
		const struct interpreted_code *code = idmap_get_pointer(
			&stacks->codes, FRAME_WORD_CODE(stack->addresses[stack->count + i]));

		if (code)
			return code->kind;
	}
	return INTERPRETER_NONE;
}

static struct place find_place(struct sent_stacks *stacks, enum interpreter_kind kind,
			       const struct stack_builder *builder, uint64_t address)
{
	uint64_t elf_vaddr;
	struct binary *binary = stack_builder_find_binary(builder, address, &elf_vaddr);
	const struct interpreter *interpreter =
		binary ? interpreters_find(&stacks->layouts->interpreters.known, binary) : NULL;

	if (!interpreter || (kind && interpreter->layout.kind != kind))
		return (struct place){.is_generated = !binary};
	if (interpreter_parts_hold(interpreter->loop, elf_vaddr))
		return (struct place){interpreter, ROLE_LOOP};
	return (struct place){interpreter, interpreter_parts_hold(interpreter->core, elf_vaddr)
						   ? ROLE_CORE
						   : ROLE_NONE};
}

static enum frame_role role_of(struct place frame, struct place caller)
{
	const struct interpreter *interpreter = caller.interpreter;

	if (frame.role || !interpreter)
		return frame.role;
	if (frame.is_generated && interpreter->layout.code_end)
		return interpreter->jit_runs_as_loop && !caller.role ? ROLE_LOOP : ROLE_CORE;
	if (frame.interpreter && caller.role == ROLE_LOOP && interpreter->loop_calls_only_core)
		return ROLE_CORE;
	return ROLE_NONE;
}

enum frame_role weave_leaf_role(struct sent_stacks *stacks, const struct sent_stack *stack,
				uint64_t leaf, const struct stack_builder *builder)
{
	enum interpreter_kind kind = kind_of_words(stacks, stack);

	return role_of(find_place(stacks, kind, builder, leaf),
		       stack->count > 1 ? find_place(stacks, kind, builder, stack->addresses[1])
					: (struct place){0});
}

/* Returns the number of loops. */
static size_t find_roles(struct sent_stacks *stacks, const struct sent_stack *stack,
			 const struct stack_builder *builder, enum frame_role *roles)
{
	enum interpreter_kind kind = kind_of_words(stacks, stack);
	struct place caller = {0};
	size_t loops = roles[0] == ROLE_LOOP;

	for (size_t i = stack->count; i-- > 1;) {
		struct place frame = find_place(stacks, kind, builder, stack->addresses[i]);

		roles[i] = role_of(frame, caller);
		loops += roles[i] == ROLE_LOOP;
		caller = frame;
	}
	return loops;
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

static size_t count_entries(const uint64_t *words, size_t count)
{
	size_t entries = 0;

	for (size_t i = 0; i < count; i++)
		entries += words[i] & FRAME_WORD_ENTRY;
	return entries;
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
static bool innermost_loop_is_bare(const struct sent_stack *stack, const enum frame_role *roles,
				   size_t groups, const struct stack_builder *builder)
{
	size_t loops = 0;

	if (stack->lacks_words)
		return false;
	for (size_t i = 0; i < stack->count; i++) {
		if (loops >= groups && is_in_greenlet(builder, stack->addresses[i]))
			break;
		loops += roles[i] == ROLE_LOOP;
	}
	return loops == groups + 1;
}

/* An interpreter has unwind tables, so a walk that was not cut short ends in it only there. */
static bool starts_as_fiber(struct sent_stacks *stacks, const struct sent_stack *stack,
			    const struct stack_builder *builder)
{
	if (stack->was_cut_short || stack->count < 2)
		return false;

	struct place base = find_place(stacks, kind_of_words(stacks, stack), builder,
				       stack->addresses[stack->count - 1]);
	return base.interpreter && base.interpreter->has_fibers && !base.role;
}

bool weave_push(struct sent_stacks *stacks, const struct sent_stack *stack,
		enum frame_role leaf_role, struct stack_builder *builder)
{
	const uint64_t *words = stack->addresses + stack->count;
	size_t words_left = stack->word_count;
	AUTO(free) enum frame_role *roles = xcalloc(MAX(stack->count, 1), sizeof(*roles));

	roles[0] = leaf_role;

	size_t loops = find_roles(stacks, stack, builder, roles);
	size_t groups = count_entries(words, words_left);

	/* Frames outside of all entries were cut from their own, or were called with no loop. */
	bool has_loose_frames = !(words[words_left - 1] & FRAME_WORD_ENTRY);
	groups += has_loose_frames && stack->lacks_words;

	/* A function that has been entered, but whose loop has not, has used no time yet. */
	bool has_idle_group = groups == loops + 1 && (words[0] & FRAME_WORD_ENTRY);
	if (!stack->is_complete &&
	    !(groups - has_idle_group <= loops && starts_as_fiber(stacks, stack, builder))) {
		builder->stack = profile_truncated_root(draft_profile(builder->draft));
	} else if (has_idle_group) {
		words++;
		words_left--;
		groups--;
	}

	size_t outer_loops = 0; /* that have no group */
	if (loops > groups)
		outer_loops =
			loops - groups - innermost_loop_is_bare(stack, roles, groups, builder);
	if (has_loose_frames && !stack->lacks_words)
		push_group(stacks, words, &words_left, builder);
	for (; groups > loops; groups--)
		push_group(stacks, words, &words_left, builder);

	for (size_t i = stack->count; i--;) {
		if (roles[i] == ROLE_LOOP && outer_loops) {
			outer_loops--;
			roles[i] = ROLE_NONE;
		} else if (roles[i] == ROLE_LOOP && words_left) {
			push_group(stacks, words, &words_left, builder);
		}
		if (i && !roles[i])
			stack_builder_push_user(builder, &stack->addresses[i], 1);
	}
	return roles[0] != ROLE_NONE;
}
