#include "agent/web/api/monitoring.h"

#include <inttypes.h>

#include "agent/version.h"
#include "agent/web/site.h"
#include "base/clock.h"
#include "render/pprof.h"

#define USUAL_PROFILE_NS (30 * NS_PER_SECOND) /* as Go's own handler has it */
#define LONGEST_PROFILE_NS (600 * NS_PER_SECOND)

struct error *serve_health(struct request *request)
{
	const struct web_daemon *daemon = request->site->daemon;
	struct error *err = daemon ? daemon->check_health(daemon->context) : NULL;

	if (err)
		return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, err);
	request->reply.content_type = CONTENT_TEXT;
	buffer_add(&request->reply.body, SPAN("ok\n"));
	return NULL;
}

struct error *serve_status(struct request *request)
{
	const struct site *site = request->site;
	struct json_writer *out = reply_json(&request->reply, MHD_HTTP_OK);

	json_open(out, NULL, '{');
	json_put_text(out, "version", FLAMEAGENT_VERSION);
	json_put_text(out, "host", site->host_name);
	json_put_text(out, "dir", site->store_dir);
	json_put_bool(out, "daemon", site->daemon);
	json_put_text(out, "run_root", site->run_root);
	json_put_u64(out, "max_upload", site->settings.max_upload_bytes);
	json_close(out, '}');
	return NULL;
}

struct error *serve_metrics(struct request *request)
{
	const struct site *site = request->site;
	struct buffer *out = &request->reply.body;

	request->reply.content_type = "text/plain; version=0.0.4; charset=utf-8";
	buffer_add(out, SPAN("# HELP flameagent_build_info The running version.\n"
			     "# TYPE flameagent_build_info gauge\n"
			     "flameagent_build_info{version=\"" FLAMEAGENT_VERSION "\"} 1\n"
			     "# HELP flameagent_http_requests_total Requests answered, by status.\n"
			     "# TYPE flameagent_http_requests_total counter\n"));
	for (unsigned status = 0; status < HTTP_STATUS_LIMIT; status++)
		if (site->replies[status] || status == MHD_HTTP_OK)
			buffer_printf(out,
				      "flameagent_http_requests_total{code=\"%u\"} %" PRIu64 "\n",
				      status, site->replies[status]);
	if (site->daemon)
		site->daemon->add_metrics(site->daemon->context, out);
	return NULL;
}

static struct error *read_duration(const struct request *request, uint64_t *ret_ns)
{
	const char *seconds = request_parameter(request, "seconds");
	struct error *err = seconds ? option_set_duration(ret_ns, seconds) : NULL;

	if (!err && *ret_ns > LONGEST_PROFILE_NS)
		err = error_new("at most %" PRIu64 "; for longer, ask /api/query.pb.gz",
				LONGEST_PROFILE_NS / NS_PER_SECOND);
	return error_wrap(err, "seconds");
}

struct error *serve_next_profile(struct request *request)
{
	struct site *site = request->site;
	uint64_t duration_ns = USUAL_PROFILE_NS;

	if (!site->daemon)
		return request_fail(
			request, MHD_HTTP_NOT_FOUND,
			error_new("this server samples nothing by itself; "
				  "start 'flameagent daemon --listen ADDRESS' for that"));

	struct error *err = read_duration(request, &duration_ns);
	if (err)
		return err;
	if (sem_trywait(&site->sampling_turns) < 0)
		return request_fail(
			request, MHD_HTTP_TOO_MANY_REQUESTS,
			error_new("too many profiles are being taken; try again shortly"));

	AUTO(profile_free) struct profile *profile = NULL;
	err = site->daemon->profile_next(site->daemon->context, duration_ns, &profile);
	sem_post(&site->sampling_turns);
	if (err)
		return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, err);

	request->reply.content_type = "application/octet-stream";
	reply_add_header(&request->reply, "Content-Disposition",
			 "attachment; filename=\"profile.pb.gz\"");
	pprof_encode_gzipped((const struct profile *[]){profile}, 1, &request->reply.body);
	return NULL;
}
