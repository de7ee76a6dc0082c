#include "profile/waits.h"

#include "profile/copier.h"
#include "profile/reshape.h"

static bool starts_with_any(struct span name, const char *const *prefixes)
{
	while (*prefixes && !span_starts_with(name, span_of(*prefixes)))
		prefixes++;
	return *prefixes;
}

bool is_mark_name(struct span name)
{
	static const char *const names[] = {MARK_RUNNING,  MARK_BLOCKED, MARK_RUNNABLE,
					    MARK_WOKEN_BY, MARK_TIMER,	 MARK_INTERRUPT};

	for (size_t i = 0; name.size && name.data[0] == '[' && i < ARRAY_SIZE(names); i++)
		if (span_equal(name, span_of(names[i])))
			return true;
	return false;
}

stack_id profile_push_mark(struct profile *profile, stack_id caller, const char *name)
{
	return profile_push(profile, caller,
			    profile_named_frame(profile, span_of(name), FRAME_MARK));
}

static const struct frame *leaf_of(const struct profile *profile, stack_id stack)
{
	return profile_frame(profile, profile->nodes.items[stack].frame);
}

static bool is_mark(const struct profile *profile, const struct frame *frame, const char *name)
{
	return frame->kind == FRAME_MARK &&
	       span_equal(profile_string(profile, frame->name), span_of(name));
}

bool stack_ends_in_mark(const struct profile *profile, stack_id stack, const char *name)
{
	return stack != EMPTY_STACK && is_mark(profile, leaf_of(profile, stack), name);
}

static bool has_metric(const struct profile *profile, const char *type)
{
	return span_equal(profile_string(profile, profile->metric.type), span_of(type));
}

bool profile_has_states(const struct profile *profile)
{
	return has_metric(profile, METRIC_WALL) ||
	       interner_find(&profile->strings, SPAN(MARK_RUNNABLE), &(string_id){0});
}

bool profile_has_waits(const struct profile *profile)
{
	return has_metric(profile, METRIC_OFF_CPU) || profile_has_states(profile);
}

static bool is_in_libc(const struct profile *profile, const struct frame *frame)
{
	static const char *const libraries[] = {"libc.so", "libc-2.", "libpthread", "ld-musl",
						NULL};

	return starts_with_any(span_basename(profile_string(profile, frame->module)), libraries);
}

/* It makes any system call that it is given, in libc or in Go. */
static bool is_generic(const struct profile *profile, const struct frame *frame)
{
	static const char *const prefixes[] = {"__syscall_c",
					       "__internal_syscall",
					       "syscall.Syscall",
					       "syscall.RawSyscall",
					       "runtime/internal/syscall.Syscall",
					       "internal/runtime/syscall.Syscall",
					       "internal/runtime/syscall/linux.Syscall",
					       NULL};
	struct span name = profile_string(profile, frame->name);

	return span_equal(name, SPAN("syscall")) || starts_with_any(name, prefixes);
}

static bool is_code(const struct profile *profile, stack_id stack)
{
	return stack != EMPTY_STACK && leaf_of(profile, stack)->kind != FRAME_GROUP &&
	       leaf_of(profile, stack)->kind != FRAME_TRUNCATED &&
	       leaf_of(profile, stack)->kind != FRAME_MARK;
}

/* A kernel thread waits in what called the scheduler. */
static stack_id find_scheduler_call(const struct profile *profile, stack_id stack)
{
	const struct stack_node *nodes = profile->nodes.items;

	while (is_code(profile, nodes[stack].caller) &&
	       span_contains(profile_string(profile, leaf_of(profile, stack)->name),
			     SPAN("schedule")))
		stack = nodes[stack].caller;
	return stack;
}

/* The function of libc that the program called; else its own innermost one, or a page fault. */
static stack_id find_blocking_call(const struct profile *profile, stack_id stack)
{
	const struct stack_node *nodes = profile->nodes.items;
	stack_id entry = EMPTY_STACK;
	stack_id call = stack;

	for (; is_code(profile, call) && leaf_of(profile, call)->kind == FRAME_KERNEL;
	     call = nodes[call].caller)
		entry = call;
	if (!is_code(profile, call))
		return entry ? find_scheduler_call(profile, stack) : stack;
	if (entry && span_contains(profile_string(profile, leaf_of(profile, entry)->name),
				   SPAN("page_fault")))
		return entry;

	stack_id outermost = call;
	while (is_in_libc(profile, leaf_of(profile, outermost)) &&
	       is_code(profile, nodes[outermost].caller) &&
	       is_in_libc(profile, leaf_of(profile, nodes[outermost].caller)))
		outermost = nodes[outermost].caller;
	if (is_code(profile, nodes[outermost].caller)) /* or it is where a thread starts */
		call = outermost;
	while (is_generic(profile, leaf_of(profile, call)) && is_code(profile, nodes[call].caller))
		call = nodes[call].caller;
	return call;
}

/* For each stack, its part that ends in the first mark after some code, or EMPTY_STACK. */
static stack_id *find_first_marks(const struct profile *profile)
{
	stack_id *marks = xcalloc(profile->nodes.count, sizeof(*marks));

	for (stack_id id = 1; id < profile->nodes.count; id++) {
		stack_id caller = profile->nodes.items[id].caller;

		marks[id] = marks[caller];
		if (!marks[id] && leaf_of(profile, id)->kind == FRAME_MARK &&
		    is_code(profile, caller))
			marks[id] = id;
	}
	return marks;
}

struct profile *profile_up_to_blocking_calls(const struct profile *profile)
{
	AUTO(free) stack_id *marks = find_first_marks(profile);
	bool has_states = profile_has_states(profile);
	SCOPED(copier_deinit) struct copier copier;

	copier_init(&copier, profile, profile_new_like(profile));
	vec_foreach (sample, &profile->samples) {
		stack_id mark = marks[sample->stack];
		stack_id stack = mark ? profile->nodes.items[mark].caller : sample->stack;
		bool is_runnable = stack_ends_in_mark(profile, mark, MARK_RUNNABLE);

		if (mark || !has_states)
			stack = find_blocking_call(profile, stack);
		stack = copier_stack(&copier, stack);
		if (is_runnable)
			stack = profile_push_mark(copier.to, stack, MARK_RUNNABLE);
		copier_add(&copier, sample, stack, copier_labels(&copier, sample->labels));
	}
	return copier.to;
}

struct profile *profile_without_idle(const struct profile *profile)
{
	const char *condition = LABEL_IDLE "=";

	return profile_where(profile, &(text_vec){&condition, 1});
}
