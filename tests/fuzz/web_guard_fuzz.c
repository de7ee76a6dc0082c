/* Lines of `Name: value` as a request's headers, cookies and parameters. Only the token opens. */
#include <assert.h>

#include "agent/web/http/guard.h"
#include "agent/web/site.h"
#include "tests/fuzz/fuzz.h"

#define TOKEN "secret"

static text_vec lines;

static const char *look_up(struct MHD_Connection *connection, enum MHD_ValueKind kind,
			   const char *name)
{
	vec_foreach (line, &lines) {
		struct span rest = span_of(*line);

		if (span_drop_prefix(&rest, span_of(name)) && span_drop_prefix(&rest, SPAN(": ")))
			return rest.data;
	}
	return NULL;
}

/* In the place of libmicrohttpd, so that no socket is needed. */
const struct http_library *const mhd =
	&(const struct http_library){.MHD_lookup_connection_value = look_up};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct site site = {.token = TOKEN, .host_name = "here"};
	AUTO(free) char *text = xasprintf("%.*s", SPAN_ARG(fuzz_span(data, size)));
	bool holds_token = strstr(text, TOKEN);
	struct request request = {.site = &site, .upload_fd = -1, .reply.body_fd = -1};

	if (!site.settings.allowed_hosts.count)
		vec_push(&site.settings.allowed_hosts, "proxy.example");
	lines.count = 0;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		vec_push(&lines, line);

	error_free(guard_check_source(&request));

	AUTO(error_free) struct error *refusal = guard_check_token(&request);
	assert(refusal || holds_token);
	request_deinit(&request);
	return 0;
}
