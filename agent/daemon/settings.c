#include "agent/daemon/daemon.h"
#include "agent/store/layout.h"
#include "agent/test_limits.h"

#define FIELD(name) offsetof(struct daemon_settings, name)
#define USUAL_INTERVAL_NS (60 * NS_PER_SECOND)

/* Well within the two minutes of the service's watchdog. */
enum { NAMING_LIMIT_MS = 30000 };

static struct error *set_interval(void *field, const char *text)
{
	uint64_t *interval_ns = field;
	struct error *err = option_set_duration(interval_ns, text);

	if (!err && (*interval_ns < NS_PER_SECOND || *interval_ns > STORE_LONGEST_INTERVAL_NS))
		return error_new("'%s' is not from 1s to 1d", text);
	return err;
}

const struct option_table daemon_options = {
	"Service",
	(const struct option_spec[]){
		{"interval", 0, "DURATION", set_interval, FIELD(interval_ns),
		 "the length of one stored profile (60s)"},
		{"duration", 'd', "DURATION", option_set_duration, FIELD(duration_ns),
		 "stop after this long"},
		{"pid", 'p', "PID,...", capture_target_add_pids, FIELD(target),
		 "only these processes and their descendants, until they exit"},
		{"jvm-maps", 0, NULL, option_set_flag, FIELD(asks_jvms),
		 "ask JVMs that cannot be read directly for their perf maps"},
		{0},
	},
};

struct error *daemon_settings_complete(struct daemon_settings *settings)
{
	struct capture_settings *capture = &settings->capture;
	struct error *err = capture_target_check(&settings->target);

	capture->is_continuous = true;
	settings->web.memory_bytes = capture->max_memory_bytes;
	capture->table_cache = capture->table_cache ?: getenv("CACHE_DIRECTORY");
	capture->naming_limit_ns = test_limit("naming-ms", NAMING_LIMIT_MS) * NS_PER_MS;
	if (err || (err = capture_settings_check(capture)) ||
	    (err = push_settings_check(&settings->push)))
		return err;
	if (settings->push.url && capture->event &&
	    !span_ends_with(span_of(capture->event), SPAN("-clock")))
		return error_new("--push sends CPU time, which -e %s does not measure",
				 capture->event);

	if (!settings->interval_ns)
		settings->interval_ns = USUAL_INTERVAL_NS;
	view_set_naming(&settings->view, &capture->naming);
	return NULL;
}

void daemon_settings_deinit(struct daemon_settings *settings)
{
	capture_target_deinit(&settings->target);
	capture_settings_deinit(&settings->capture);
	view_settings_deinit(&settings->view);
	web_settings_deinit(&settings->web);
	push_settings_deinit(&settings->push);
}
