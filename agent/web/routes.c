#include "agent/web/routes.h"

#include "agent/web/api/capture_routes.h"
#include "agent/web/api/history_routes.h"
#include "agent/web/api/monitoring.h"
#include "agent/web/api/store_routes.h"
#include "agent/web/http/guard.h"
#include "agent/web/pages.h"

static const struct route routes[] = {
	{"GET", "/healthz", serve_health, .is_public = true},
	{"GET", "/metrics", serve_metrics},
	{"GET", "/debug/pprof/profile", serve_next_profile},
	{"GET", "/api/status", serve_status},
	{"GET", "/api/profiles", serve_history},
	{"POST", "/api/profiles", serve_upload, .takes_file = true},
	{"GET", "/api/profiles/*", serve_profile},
	{"PATCH", "/api/profiles/*", serve_rename},
	{"DELETE", "/api/profiles/*", serve_removal},
	{"GET", "/api/diff.*", serve_diff},
	{"GET", "/api/query.*", serve_query},
	{"GET", "/api/timeline", serve_timeline},
	{"GET", "/api/processes", serve_processes},
	{"GET", "/api/captures", serve_captures},
	{"POST", "/api/captures", serve_capture_start},
	{"GET", "/api/captures/*", serve_capture_status},
	{"DELETE", "/api/captures/*", serve_capture_cancel},
	{"GET", "/assets/*", serve_asset},
};

static const struct route page_route = {"GET", NULL, serve_page};

/* What the star stands for, "" without one, or NULL if the path is another. */
static const char *match(const char *pattern, const char *path)
{
	struct span start = span_of(pattern);

	if (span_drop_suffix(&start, SPAN("*")))
		return span_starts_with(span_of(path), start) ? path + start.size : NULL;
	return strcmp(pattern, path) ? NULL : "";
}

static const struct route *find_route(struct request *request)
{
	const char *method = strcmp(request->method, "HEAD") ? request->method : "GET";

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		request->rest = match(routes[i].pattern, request->path);
		if (request->rest && !strcmp(routes[i].method, method))
			return &routes[i];
	}
	return is_page(request->path) && !strcmp(method, "GET") ? &page_route : NULL;
}

static struct error *explain_no_route(struct request *request)
{
	SCOPED(buffer_deinit) struct buffer methods = {0};

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		if (match(routes[i].pattern, request->path))
			buffer_printf(&methods, "%s%s", methods.size ? ", " : "", routes[i].method);
	if (!methods.size)
		return request_fail(request, MHD_HTTP_NOT_FOUND,
				    error_new("there is nothing at %s", request->path));
	reply_add_header(&request->reply, "Allow", "%s", buffer_text(&methods));
	return request_fail(request, MHD_HTTP_METHOD_NOT_ALLOWED,
			    error_new("%s takes only %s", request->path, buffer_text(&methods)));
}

struct error *routes_admit(struct request *request, const struct route **ret)
{
	const struct route *route = find_route(request);
	struct error *err = guard_check_source(request);

	if (!err && !(route && route->is_public))
		err = guard_check_token(request);
	if (!err && !route)
		err = explain_no_route(request);
	*ret = route;
	return err;
}
