#include "agent/web/settings.h"

#include <string.h>

#include <sys/param.h>

#include "agent/option_needs.h"
#include "agent/web/http/listener.h"
#include "base/clock.h"
#include "base/memory_limit.h"

#define DEFAULT_MAX_UPLOAD_BYTES (UINT64_C(1) << 30)
#define DEFAULT_TIMEOUT_NS (20 * NS_PER_SECOND)
#define LONGEST_TIMEOUT_NS (3600 * NS_PER_SECOND)

/* A capture may take half, and the rest is left for the kernel. */
enum { PARTS_OF_MEMORY = 3 };

static struct error *set_listen(void *field, const char *text)
{
	struct endpoint endpoint;

	*(const char **)field = text;
	return endpoint_parse(text, &endpoint);
}

static struct error *add_host(void *field, const char *text)
{
	if (!*text || strpbrk(text, "/: "))
		return error_new("'%s' is not a host name; give it without a scheme or a port",
				 text);
	return option_add_text(field, text);
}

static struct error *set_timeout(void *field, const char *text)
{
	struct error *err = option_set_duration(field, text);

	if (!err && *(uint64_t *)field > LONGEST_TIMEOUT_NS)
		return error_new("'%s' is more than an hour", text);
	return err;
}

#define FIELD(name) offsetof(struct web_settings, name)

const struct option_table web_options = {
	"Web server",
	(const struct option_spec[]){
		{"listen", 0, "HOST:PORT", set_listen, FIELD(listen),
		 "serve here (serve's default: " WEB_DEFAULT_LISTEN ")"},
		{"token-file", 0, "FILE", option_set_text, FIELD(token_file),
		 "take the token from this file (default: a random one)"},
		{"allow-host", 0, "NAME", add_host, FIELD(allowed_hosts),
		 "also answer to this name, such as a proxy's; repeatable"},
		{"run-root", 0, "DIR", option_set_text, FIELD(run_root),
		 "let the page start the programs under this folder"},
		{"symfs", 0, "DIR", option_set_text, FIELD(symfs),
		 "name the page's frames from this copy of a machine's files too"},
		{"upload-symfs", 0, "DIR", option_set_text, FIELD(upload_symfs),
		 "unwind an uploaded perf.data with the binaries under this root"},
		{"max-upload", 0, "SIZE", option_set_size, FIELD(max_upload_bytes),
		 "refuse larger uploads (default 1G)"},
		{"request-timeout", 0, "DURATION", set_timeout, FIELD(timeout_ns),
		 "give up on a silent client or a slow drawing (default 20s)"},
		{0},
	},
	NEEDS_SERVER,
};

struct web_settings web_settings_with_defaults(const struct web_settings *settings)
{
	struct web_settings filled = *settings;

	if (!filled.listen)
		filled.listen = WEB_DEFAULT_LISTEN;
	if (!filled.max_upload_bytes)
		filled.max_upload_bytes = DEFAULT_MAX_UPLOAD_BYTES;
	if (!filled.timeout_ns)
		filled.timeout_ns = DEFAULT_TIMEOUT_NS;
	filled.memory_bytes =
		MIN(filled.memory_bytes ?: UINT64_MAX, memory_limit_bytes() / PARTS_OF_MEMORY);
	return filled;
}

void web_settings_deinit(struct web_settings *settings)
{
	vec_deinit(&settings->allowed_hosts);
}
