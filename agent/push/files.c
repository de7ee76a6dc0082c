#include "agent/push/files.h"

#include "agent/capture/settings.h"
#include "agent/push/sender.h"
#include "agent/view/inputs.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "profile/summary.h"
#include "symbolize/late_names.h"

#define USUAL_PATIENCE_NS (30 * NS_PER_SECOND)

static struct error *set_time(void *field, const char *text)
{
	return parse_timestamp(text, realtime_ns(), field);
}

static struct error *set_frequency(void *field, const char *text)
{
	return option_parse_range(text, 1, NS_PER_SECOND, field);
}

#define FIELD(name) offsetof(struct file_push_settings, name)

const struct option_table file_push_options = {
	"Pushing",
	(const struct option_spec[]){
		{"at", 0, "TIME", set_time, FIELD(at_ns), "date the profiles so, such as now"},
		{"duration", 'd', "DURATION", option_set_duration, FIELD(duration_ns),
		 "the length of files that do not say (their CPU time)"},
		{"frequency", 'F', "HZ", set_frequency, FIELD(frequency_hz),
		 "the rate of files that do not say (99)"},
		{"retry-for", 0, "DURATION", option_set_duration, FIELD(patience_ns),
		 "how long to try a request again (30s)"},
		{0},
	},
};

struct file_push {
	const struct push_settings *server;
	const struct file_push_settings *settings;
	struct sender *sender;
	uint64_t now_ns;
	struct idmap taken_ms; /* by a start in milliseconds: how many from it on are in use */
	bool is_unreachable;
};

static struct error *make_cpu_time(const struct file_push *push, const char *path,
				   struct profile *profile)
{
	uint64_t hz = push->settings->frequency_hz;

	if (!profile_cpu_ns_per_value(profile)) {
		if (!span_equal(profile_string(profile, profile->metric.type),
				SPAN(METRIC_SAMPLES)) ||
		    (profile->metric.event && profile->metric.period && !hz))
			return error_new(
				"its %s are not CPU time, which alone can be pushed; to push "
				"samples as such, give --weight samples and their rate with -F",
				profile_unit_name(profile));
		if (!hz)
			log_warning("%s does not give its rate; assuming -F %d", path,
				    USUAL_FREQUENCY_HZ);
		profile_set_period(profile, METRIC_CPU,
				   NS_PER_SECOND / (hz ? hz : USUAL_FREQUENCY_HZ));
	}
	if (profile->total > INT64_MAX / profile_cpu_ns_per_value(profile))
		return error_new("its CPU time is more than pprof's 63 bits hold");
	return NULL;
}

static struct error *explain(struct file_push *push, enum delivery delivery, uint64_t start_ns)
{
	if (delivery == DELIVERY_TOO_OLD)
		return error_new("from %s, which is too old for the server; use --at now, or "
				 "--push-max-age if it takes older ones",
				 format_timestamp_local(start_ns).text);
	if (delivery == DELIVERY_REFUSED)
		return error_new("refused by %s", sender_reason(push->sender));
	push->is_unreachable = true;
	return error_new("cannot push to %s", sender_reason(push->sender));
}

static struct error *deliver(struct file_push *push, const char *path, struct profile *profile)
{
	if (push->settings->at_ns || !profile->start_ns)
		profile->start_ns = push->settings->at_ns ? push->settings->at_ns : push->now_ns;

	/* Parca files a profile with no duration under another type than the daemon's. */
	if (!profile->duration_ns)
		profile->duration_ns =
			push->settings->duration_ns
				?: profile->total * profile_cpu_ns_per_value(profile);

	/* Two files of one time may share a series, and the server would keep only one. */
	uint64_t *taken_ms = idmap_slot(&push->taken_ms, profile->start_ns / NS_PER_MS);
	profile->start_ns += *taken_ms * NS_PER_MS;

	struct span name = input_name(path);
	struct span stem = span_cut(&name, '.');
	AUTO(free) char *service = xasprintf("%.*s", SPAN_ARG(stem));
	struct parts_options options = {push->server, protocol_of(push->server->format)->limits,
					*service ? service : "unknown"};
	AUTO(parts_free) struct parts *parts = parts_new(profile, &options);
	uint64_t requests = 0;

	for (const struct part *part; (part = parts_next(parts)); requests++, ++*taken_ms) {
		enum delivery delivery = sender_deliver(push->sender, part);
		if (delivery == DELIVERY_ACCEPTED)
			continue;

		struct error *err = explain(push, delivery, part->start_ns);
		return requests ? error_advise(err, "%s earlier part%s arrived",
					       format_count(requests).text, plural(requests))
				: err;
	}
	log_note("%s: pushed %s %s in %s request%s", path, format_count(profile->total).text,
		 profile_unit_name(profile), format_count(requests).text, plural(requests));
	return NULL;
}

static struct error *push_file(struct file_push *push, const char *path,
			       const struct import_options *reading)
{
	AUTO(profile_free) struct profile *profile = NULL;
	struct error *err = import_file(path, reading, &profile);
	if (err)
		return err;

	late_names_add(&profile, &reading->naming);
	err = make_cpu_time(push, path, profile);
	return error_wrap(err ? err : deliver(push, path, profile), "%s", path);
}

struct error *push_files(const text_vec *paths, const struct push_settings *server,
			 const struct file_push_settings *settings,
			 const struct import_options *reading)
{
	AUTO(sender_free) struct sender *sender = NULL;
	struct error *err = sender_new(
		server, settings->patience_ns ? settings->patience_ns : USUAL_PATIENCE_NS, &sender);
	if (err)
		return err;

	/* A store's interval may well be empty. */
	struct import_options options = *reading;
	options.allow_empty = paths->count > 1;

	struct file_push push = {server, settings, sender, realtime_ns()};
	size_t pushed = 0;
	for (size_t i = 0; i < paths->count && !push.is_unreachable; i++) {
		err = push_file(&push, paths->items[i], &options);
		pushed += !err;
		if (err && paths->count > 1)
			log_error(TAKE(err));
	}
	idmap_deinit(&push.taken_ms);
	if (err || pushed == paths->count)
		return err;
	return error_new("%zu of %zu files were not pushed", paths->count - pushed, paths->count);
}
