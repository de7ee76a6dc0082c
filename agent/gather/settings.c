#include "agent/gather/settings.h"

#include "base/clock.h"
#include "base/timestamp.h"

enum {
	USUAL_JOBS = 32,
	MAX_JOBS = 1024,
	USUAL_SECONDS = 20,
	USUAL_CONNECT_SECONDS = 10,
	USUAL_TIMEOUT_SECONDS = 30,
	MAX_SECONDS = 24 * 3600,
};

static struct error *set_jobs(void *field, const char *text)
{
	return option_parse_range(text, 1, MAX_JOBS, field);
}

static struct error *set_wait(void *field, const char *text)
{
	struct error *err = option_set_duration(field, text);

	if (!err && *(uint64_t *)field > MAX_SECONDS * NS_PER_SECOND)
		return error_new("'%s' is more than a day", text);
	return err;
}

#define FIELD(name) offsetof(struct gather_settings, name)

const struct option_table gather_host_options = {
	"Hosts",
	(const struct option_spec[]){
		{"hosts", 0, "FILE", option_add_text, FIELD(host_files),
		 "read hosts from this file, one a line"},
		{"ssh-config", 0, "FILE", option_set_text, FIELD(ssh_config),
		 "use this instead of ~/.ssh/config"},
		{"sudo", 0, NULL, option_set_flag, FIELD(sudo), "work as root, through sudo -n"},
		{"remote-binary", 0, "PATH", option_set_text, FIELD(remote_binary),
		 "where flameagent is on the hosts"},
		{"jobs", 'j', "N", set_jobs, FIELD(jobs), "hosts at once (32)"},
		{"connect-timeout", 0, "DURATION", set_wait, FIELD(connect_timeout_ns),
		 "for a host to let us in (10s)"},
		{"timeout", 0, "DURATION", set_wait, FIELD(timeout_ns),
		 "for a silent host once its profile is due (30s)"},
		{0},
	},
};

const struct option_table gather_capture_options = {
	"Sampling",
	(const struct option_spec[]){
		{"duration", 'd', "DURATION", set_wait, FIELD(duration_ns),
		 "how long to sample (20s)"},
		{"frequency", 'F', "HZ", option_set_count, FIELD(frequency_hz),
		 "samples a second (99)"},
		{"event", 'e', "NAME", option_set_text, FIELD(event), "what to sample (cpu-clock)"},
		{"period", 'c', "N", option_set_count, FIELD(period),
		 "one sample every N events, instead of -F"},
		{0},
	},
};

const struct option_table gather_store_options = {
	"Reading the hosts' stores instead",
	(const struct option_spec[]){
		{"from", 0, "TIME", option_set_text, FIELD(from),
		 "such as -15m or 14:05 (an hour before --to)"},
		{"to", 0, "TIME", option_set_text, FIELD(to), "the end of the range (now)"},
		{"dir", 0, "DIR", option_set_text, FIELD(store_dir),
		 "the store on the hosts (/var/lib/flameagent)"},
		{0},
	},
};

const struct option_table gather_output_options = {
	"Output",
	(const struct option_spec[]){
		{"out", 'o', "DIR", option_set_text, FIELD(out_dir),
		 "make the run's folder here (.)"},
		{"json", 0, NULL, option_set_flag, FIELD(json), "print JSON instead of the table"},
		{0},
	},
};

static struct error *check(const struct gather_settings *settings)
{
	bool samples = settings->duration_ns || settings->frequency_hz || settings->period ||
		       settings->event;

	if (gather_reads_stores(settings) && samples)
		return error_new("--from and --to read what is stored, so -d, -F, -e and -c do not "
				 "apply");
	if (!gather_reads_stores(settings) && settings->store_dir)
		return error_new("--dir names the hosts' store, for --from; --out says where the "
				 "results go");
	if (settings->frequency_hz && settings->period)
		return error_new("give either -F or -c");

	/* On the hosts, an empty one would read as not given, and so as the whole host. */
	if ((settings->target.name && !*settings->target.name) ||
	    (settings->target.cgroup && !*settings->target.cgroup))
		return error_new("--name and --cgroup cannot be empty");
	return capture_target_check(&settings->target);
}

/* By our clock and zone, so that it means the same moments on every host. */
static struct error *resolve_range(struct gather_settings *settings)
{
	uint64_t now_ns = realtime_ns();
	uint64_t from_ns = 0;
	uint64_t to_ns = now_ns;
	struct error *err = NULL;

	if (settings->from && (err = parse_timestamp(settings->from, now_ns, &from_ns)))
		return error_wrap(err, "--from");
	if (settings->to && (err = parse_timestamp_after(settings->to, now_ns, from_ns, &to_ns)))
		return error_wrap(err, "--to");
	if (from_ns > to_ns)
		return error_new("--from must be earlier than --to");
	settings->from_second = from_ns / NS_PER_SECOND;
	settings->to_second = (to_ns + NS_PER_SECOND - 1) / NS_PER_SECOND;
	return NULL;
}

static void default_to(uint64_t *field, uint64_t value)
{
	if (!*field)
		*field = value;
}

struct error *gather_settings_complete(struct gather_settings *settings)
{
	struct error *err = check(settings);
	if (err || (err = resolve_range(settings)))
		return err;

	default_to(&settings->jobs, USUAL_JOBS);
	default_to(&settings->connect_timeout_ns, USUAL_CONNECT_SECONDS * NS_PER_SECOND);
	default_to(&settings->timeout_ns, USUAL_TIMEOUT_SECONDS * NS_PER_SECOND);
	if (!gather_reads_stores(settings))
		default_to(&settings->duration_ns, USUAL_SECONDS * NS_PER_SECOND);
	if (!settings->period)
		default_to(&settings->frequency_hz, USUAL_FREQUENCY_HZ);
	if (!settings->remote_binary)
		settings->remote_binary = "flameagent";
	return NULL;
}

void gather_settings_deinit(struct gather_settings *settings)
{
	vec_deinit(&settings->host_files);
	capture_target_deinit(&settings->target);
}
