/* Lines as the words of a command line, and each as an address to listen on. */
#include <assert.h>

#include "agent/view/settings.h"
#include "agent/web/http/listener.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *text = xasprintf("%.*s", SPAN_ARG(fuzz_span(data, size)));
	SCOPED(view_settings_deinit) struct view_settings settings = {0};
	SCOPED(vec_deinit) text_vec operands = {0};
	SCOPED(vec_deinit) VEC(char *) words = {0};

	/* Not the shaping options: their patterns go to libc, which can take any time over one. */
	const struct option_binding bindings[] = {{&view_drawing_options, &settings},
						  {&view_diff_options, &settings},
						  {&view_top_options, &settings},
						  {0}};

	for (char *rest = text, *word; (word = strsep(&rest, "\n"));) {
		struct endpoint endpoint;

		error_free(endpoint_parse(word, &endpoint));
		vec_push(&words, word);
	}
	vec_push(&words, NULL);
	error_free(options_parse(bindings, words.items, size & 1, &operands, NULL));
	assert(operands.count < words.count);
	return 0;
}
