#include "agent/gather/reply.h"
#include "tests/unit/unit.h"

#define PROFILE "\x1f\x8b\n@flameagent facts\n"

static void head_ends_at_the_same_place_however_it_is_cut(void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < 200; round++) {
		struct span rest = SPAN("Welcome!\n@flameagent profile perf\nno line end"
					"\n@flameagent facts\nLoad: 1\n"
					"\n@flameagent profile flameagent\n" PROFILE);
		SCOPED(reply_deinit) struct reply reply = {0};
		SCOPED(buffer_deinit) struct buffer profile = {0};

		while (rest.size) {
			struct span piece = {rest.data, 1 + random_below(&seed, rest.size)};

			rest = span_skip(rest, piece.size);
			assert_ok(reply_take_head(&reply, &piece));
			buffer_add(&profile, piece);
		}
		assert_int_equal(reply.tool, TOOL_FLAMEAGENT);
		assert_span(reply_facts(&reply), "Load: 1");
		assert_span(buffer_span(&profile), PROFILE);
	}
}

static void endless_output_is_bounded(void **state)
{
	SCOPED(reply_deinit) struct reply reply = {0};
	AUTO(free) char *noise = xcalloc(REPLY_MAX_HEAD + 1, 1);
	struct span bytes = {noise, REPLY_MAX_HEAD + 1};

	reply_add_messages(&reply, bytes);
	assert_int_equal(reply.messages.size, REPLY_MAX_MESSAGES);
	assert_fails(reply_take_head(&reply, &bytes), "no profile");
}

static void assert_explained(const char *messages, const char *wanted)
{
	SCOPED(reply_deinit) struct reply reply = {0};
	SCOPED(buffer_deinit) struct buffer text = {0};

	reply_add_messages(&reply, span_of(messages));
	reply_explain(&reply, &text);
	assert_span(buffer_span(&text), wanted);
}

static void explanation_leaves_out_login_noise_and_warnings(void **state)
{
	assert_explained("bad locale\n\n@flameagent messages\nError:\nNo such\nevent.\n",
			 "No such event.");
	assert_explained("flameagent: warning: old kernel\nflameagent: no samples\n", "no samples");
	assert_explained("@@@@\r\n@  CHANGED!  @\r\n", "CHANGED!");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(head_ends_at_the_same_place_however_it_is_cut),
		cmocka_unit_test(endless_output_is_bounded),
		cmocka_unit_test(explanation_leaves_out_login_noise_and_warnings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
