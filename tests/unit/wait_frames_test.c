#include "agent/capture/wait_frames.h"
#include "base/buffer.h"
#include "tests/unit/unit.h"

/* Names with "k:" before them are the kernel's. */
static stack_id push_all(struct profile *profile, const char *names)
{
	stack_id stack = EMPTY_STACK;

	for (struct span rest = span_of(names); rest.size;) {
		struct span name = span_cut(&rest, ';');
		enum frame_kind kind =
			span_drop_prefix(&name, SPAN("k:")) ? FRAME_KERNEL : FRAME_NATIVE;

		stack = profile_push(profile, stack, profile_named_frame(profile, name, kind));
	}
	return stack;
}

static void assert_waker_shown(const char *frames, bool is_hidden, const char *expected)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	SCOPED(buffer_deinit) struct buffer text = {0};
	SCOPED(vec_deinit) u32_vec shown = {0};
	struct waker_frames waker = {"peer", push_all(profile, frames), is_hidden};

	profile_add(profile, wait_frames_push_waker(profile, push_all(profile, "read"), waker),
		    NO_LABELS, 1);

	AUTO(profile_free) struct profile *tidied = wait_frames_tidied(profile);
	profile_stack_frames(tidied, tidied->samples.items[0].stack, &shown);
	for (size_t i = 2; i < shown.count; i++)
		buffer_printf(
			&text, "%s;",
			profile_string(tidied, profile_frame(tidied, shown.items[i])->name).data);
	assert_string_equal(buffer_text(&text), expected);
}

static void an_interrupt_replaces_the_task_whether_hidden_or_not(void **state)
{
	for (int is_hidden = 0; is_hidden <= 1; is_hidden++)
		assert_waker_shown("main;k:asm_common_interrupt;k:__common_interrupt;k:nvme_irq;"
				   "k:try_to_wake_up;k:bpf_trace_run1",
				   is_hidden,
				   "[interrupt];__common_interrupt;nvme_irq;try_to_wake_up;");
}

static void a_softirq_that_the_task_ran_itself_stays_its_own(void **state)
{
	assert_waker_shown("send;k:do_softirq;k:net_rx_action;k:try_to_wake_up", false,
			   "peer;send;do_softirq;net_rx_action;try_to_wake_up;");
}

static void a_hidden_waker_keeps_only_its_name(void **state)
{
	assert_waker_shown("k:pipe_write;k:try_to_wake_up", true, "peer;");
}

static void without_the_kernels_names_no_task_is_blamed(void **state)
{
	assert_waker_shown("main;k:[kernel];k:[kernel]", false, "[unknown];");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_interrupt_replaces_the_task_whether_hidden_or_not),
		cmocka_unit_test(a_softirq_that_the_task_ran_itself_stays_its_own),
		cmocka_unit_test(a_hidden_waker_keeps_only_its_name),
		cmocka_unit_test(without_the_kernels_names_no_task_is_blamed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
