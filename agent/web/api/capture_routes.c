#include "agent/web/api/capture_routes.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "agent/web/api/capture_jobs.h"
#include "agent/web/api/processes.h"
#include "agent/web/api/run_root.h"
#include "agent/web/http/json_fields.h"
#include "agent/web/site.h"
#include "base/clock.h"
#include "symbolize/target/proc.h"

#define USUAL_CAPTURE_NS (10 * NS_PER_SECOND)
#define LONGEST_CAPTURE_NS (3600 * NS_PER_SECOND)

static struct error *set_pid(void *field, const char *text)
{
	return option_parse_range(text, 1, INT32_MAX, field);
}

static struct error *set_frequency(void *settings, const char *text)
{
	return options_set((struct option_binding[]){{&capture_options, settings}, {0}},
			   "frequency", text);
}

#define FIELD(name) offsetof(struct capture_order, name)

static const struct option_spec order_fields[] = {
	{"pid", 0, "NUMBER", set_pid, FIELD(pid)},
	{"argv", 0, "TEXT", option_add_text, FIELD(argv)},
	{"seconds", 0, "NUMBER", option_set_duration, FIELD(duration_ns)},
	{"frequency", 0, "NUMBER", set_frequency, FIELD(settings)},
	{"off_cpu", 0, NULL, kind_set_off_cpu, FIELD(settings.kind)},
	{"wall", 0, NULL, kind_set_wall, FIELD(settings.kind)},
	{"wakers", 0, NULL, option_set_flag, FIELD(settings.wakers)},
	{0},
};

static const char *keep_text(struct capture_order *order, const char *text, size_t most_bytes)
{
	struct span start = {text, MIN(strlen(text), most_bytes)};

	return interner_get(&order->texts, interner_add(&order->texts, start)).data;
}

static struct error *aim_at_process(struct capture_order *order)
{
	struct process_stat process;

	if (!process_read_stat((pid_t)order->pid, &process))
		return error_new("there is no process %" PRIu64, order->pid);

	AUTO(free) char *name = xasprintf("%s (pid %" PRIu64 ")", process.name, order->pid);
	order->name = keep_text(order, name, HISTORY_LONGEST_NAME);
	return NULL;
}

static struct error *aim_at_program(const char *root, struct capture_order *order)
{
	if (!root)
		return error_new("starting programs is off; start the server with --run-root DIR "
				 "to allow those under DIR");

	AUTO(free) char *path = NULL;
	struct error *err = run_root_find(root, order->argv.items[0], &path);
	if (err)
		return err;

	SCOPED(buffer_deinit) struct buffer name = {0};
	text_vec argv = {0};
	if (is_node_script(path))
		vec_push(&argv, "node");
	vec_push(&argv, keep_text(order, path, SIZE_MAX));
	buffer_add(&name, span_basename(span_of(order->argv.items[0])));
	for (size_t i = 1; i < order->argv.count; i++) {
		vec_push(&argv, order->argv.items[i]);
		buffer_printf(&name, " %s", order->argv.items[i]);
	}
	vec_push(&argv, NULL);

	vec_deinit(&order->argv);
	order->argv = argv;
	order->folder = root;
	order->name = keep_text(order, buffer_text(&name), HISTORY_LONGEST_NAME);
	if (!order->settings.frequency_hz)
		order->settings.frequency_hz = RUN_FREQUENCY_HZ;
	return NULL;
}

static struct error *read_order(struct request *request, struct capture_order *order)
{
	struct error *err =
		json_read_fields(buffer_span(&request->body),
				 &(struct json_fields){order_fields, order, &order->texts});
	if (err)
		return err;
	if (!order->pid == !order->argv.count)
		return error_new("a capture needs either \"pid\" or \"argv\"");
	if (order->duration_ns > LONGEST_CAPTURE_NS)
		return error_new("seconds: at most %" PRIu64, LONGEST_CAPTURE_NS / NS_PER_SECOND);
	if (order->pid)
		return aim_at_process(order);
	return request_fail(request, MHD_HTTP_FORBIDDEN,
			    aim_at_program(request->site->run_root, order));
}

static struct error *reply_with_status(struct request *request, const char *id, unsigned status)
{
	if (capture_jobs_write_status(request->site->captures, id,
				      reply_json(&request->reply, status)))
		return NULL;
	return request_fail(
		request, MHD_HTTP_NOT_FOUND,
		error_new("there is no capture '%s'; a finished one is in the history", id));
}

struct error *serve_capture_start(struct request *request)
{
	SCOPED(capture_order_deinit) struct capture_order order = {.duration_ns = USUAL_CAPTURE_NS};
	char id[HISTORY_ID_SIZE];

	struct error *err = read_order(request, &order);
	if (err)
		return err;
	err = capture_jobs_start(request->site->captures, &order, id);
	if (err)
		return request_fail(request,
				    err->code == EBUSY ? MHD_HTTP_TOO_MANY_REQUESTS
						       : MHD_HTTP_BAD_REQUEST,
				    err);
	reply_add_header(&request->reply, "Location", "/api/captures/%s", id);
	return reply_with_status(request, id, MHD_HTTP_ACCEPTED);
}

struct error *serve_captures(struct request *request)
{
	capture_jobs_write_all(request->site->captures, reply_json(&request->reply, MHD_HTTP_OK));
	return NULL;
}

struct error *serve_capture_status(struct request *request)
{
	return reply_with_status(request, request->rest, MHD_HTTP_OK);
}

struct error *serve_capture_cancel(struct request *request)
{
	capture_jobs_cancel(request->site->captures, request->rest);
	return reply_with_status(request, request->rest, MHD_HTTP_OK);
}

struct error *serve_processes(struct request *request)
{
	processes_write(reply_json(&request->reply, MHD_HTTP_OK));
	return NULL;
}
