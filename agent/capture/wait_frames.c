#include "agent/capture/wait_frames.h"

#include "profile/copier.h"
#include "profile/reshape.h"
#include "profile/waits.h"

/* Follows a hidden waker's name until the profile is tidied. It is too long to be a task's. */
#define MARK_HIDDEN "[a waker that is hidden]"

stack_id wait_frames_push_waker(struct profile *profile, stack_id stack, struct waker_frames waker)
{
	SCOPED(vec_deinit) u32_vec frames = {0};

	stack = profile_push_mark(profile, stack, MARK_WOKEN_BY);
	stack = profile_push_mark(profile, stack, waker.name);
	if (waker.is_hidden)
		stack = profile_push_mark(profile, stack, MARK_HIDDEN);
	profile_stack_frames(profile, waker.stack, &frames);
	vec_foreach (frame, &frames)
		stack = profile_push(profile, stack, *frame);
	return stack;
}

enum role { ROLE_PLAIN, ROLE_TRACING, ROLE_INTERRUPT, ROLE_TIMER };

/*
 * Prefixes of the kernel functions that show that a waker was an interrupt or a timer, or that are
 * our own tracing. An interrupt's entry code is not listed: a task handles its signals under it
 * too.
 */
static const struct {
	const char *prefix;
	enum role role;
} roles[] = {
	{"bpf_prog_", ROLE_TRACING},
	{"bpf_trace_run", ROLE_TRACING},
	{"__bpf_trace_", ROLE_TRACING},
	{"__traceiter_", ROLE_TRACING},
	{"__sysvec_", ROLE_INTERRUPT},
	{"__common_interrupt", ROLE_INTERRUPT},
	{"do_interrupt_handler", ROLE_INTERRUPT},
	{"handle_irq_event", ROLE_INTERRUPT},
	{"irq_exit", ROLE_INTERRUPT},
	{"__irq_exit_rcu", ROLE_INTERRUPT},
	{"__flush_smp_call_function_queue", ROLE_INTERRUPT},
	{"__hrtimer_run_queues", ROLE_TIMER},
	{"hrtimer_wakeup", ROLE_TIMER},
	{"call_timer_fn", ROLE_TIMER},
};

static enum role role_of(const struct profile *profile, const struct frame *frame)
{
	struct span name = profile_string(profile, frame->name);

	for (size_t i = 0; frame->kind == FRAME_KERNEL && i < ARRAY_SIZE(roles); i++)
		if (span_starts_with(name, span_of(roles[i].prefix)))
			return roles[i].role;
	return ROLE_PLAIN;
}

/* The part of the stack that ends in "[woken by]", or the empty one. */
static stack_id find_woken_by(const struct profile *profile, stack_id stack)
{
	while (stack != EMPTY_STACK && !stack_ends_in_mark(profile, stack, MARK_WOKEN_BY))
		stack = profile->nodes.items[stack].caller;
	return stack;
}

static stack_id push_tidied(struct copier *copier, stack_id caller, frame_id id)
{
	const bool *has_kernel_names = copier->context;
	struct profile *to = copier->to;
	enum role role = role_of(copier->from, profile_frame(copier->from, id));
	stack_id woken_by = role >= ROLE_INTERRUPT ? find_woken_by(to, caller) : EMPTY_STACK;

	/* Without the names of kernel functions, any waker might be a task that was only
	 * interrupted. */
	if (!*has_kernel_names && stack_ends_in_mark(to, caller, MARK_WOKEN_BY))
		return profile_push_mark(to, profile_push_mark(to, caller, UNKNOWN_NAME),
					 MARK_HIDDEN);
	if (woken_by)
		caller = profile_push_mark(to, woken_by,
					   role == ROLE_TIMER ? MARK_TIMER : MARK_INTERRUPT);
	if (role == ROLE_TRACING || stack_ends_in_mark(to, caller, MARK_HIDDEN))
		return caller;
	return profile_push(to, caller, copier_frame(copier, id));
}

static bool has_string(const struct profile *profile, const char *text)
{
	return interner_find(&profile->strings, span_of(text), &(string_id){0});
}

struct profile *wait_frames_tidied(const struct profile *profile)
{
	SCOPED(copier_deinit) struct copier copier;
	bool has_kernel_names = has_string(profile, "try_to_wake_up");

	copier_init(&copier, profile, profile_new_like(profile));
	copier.rewrite = push_tidied;
	copier.context = &has_kernel_names;
	copier_add_samples(&copier, 1);
	if (!has_string(copier.to, MARK_HIDDEN))
		return copier.to;

	AUTO(profile_free) struct profile *marked = copier.to;
	frame_id hidden = profile_named_frame(marked, SPAN(MARK_HIDDEN), FRAME_MARK);
	AUTO(free) bool *marks = xcalloc(profile_frame_count(marked), sizeof(bool));
	marks[hidden] = true;
	return profile_without_frames(marked, marks);
}
