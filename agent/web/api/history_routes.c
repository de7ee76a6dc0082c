#include "agent/web/api/history_routes.h"

#include <errno.h>
#include <poll.h>

#include "agent/web/api/upload_warnings.h"
#include "agent/web/api/view_reply.h"
#include "agent/web/history.h"
#include "agent/web/http/json_fields.h"
#include "agent/web/sandbox/namer_call.h"
#include "agent/web/sandbox/worker.h"
#include "agent/web/sandbox/worker_call.h"
#include "agent/web/site.h"

/* A file may be a thousand times the size of its profile, so it gets longer than a drawing. */
enum { TIMEOUTS_PER_PARSE = 15 };

static struct error *history_failure(struct request *request, struct error *err)
{
	return request_fail(request,
			    err && err->code == ENOENT ? MHD_HTTP_NOT_FOUND
						       : MHD_HTTP_INTERNAL_SERVER_ERROR,
			    err);
}

static struct error *parse_upload(struct request *request, word_vec *arguments,
				  struct worker_result *ret)
{
	const struct web_settings *settings = &request->site->settings;

	if (settings->upload_symfs) {
		vec_push(arguments, xasprintf("--symfs=%s", settings->upload_symfs));
		/* Names from the running kernel's kallsyms would give its addresses away. */
		vec_push(arguments, xasprintf("--kallsyms=%s/kallsyms", settings->upload_symfs));
	}

	struct worker_call call = {arguments, request->upload_fd,
				   settings->timeout_ns * TIMEOUTS_PER_PARSE, "reading the file"};
	return worker_call(request, &call, ret);
}

/* Now, and not only for each view: the program may be rebuilt tomorrow. */
static void name_upload(struct request *request, struct span pprof, struct namer_result *ret,
			struct buffer *warnings)
{
	SCOPED(vec_deinit) text_vec options = {0};

	vec_push(&options, "--gzip");

	AUTO(error_free) struct error *err = namer_call(request, pprof, &options, ret);
	if (err)
		upload_warnings_add(span_of(err->text), warnings);
	upload_warnings_add_unread(ret->unread_modules, warnings);
	upload_warnings_add_unidentified(ret->unidentified_modules, warnings);
}

/* Only if the client asks for that: one that closes its half after sending looks the same. */
static struct error *check_still_wanted(const struct request *request)
{
	struct pollfd client = {
		mhd->MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
			->connect_fd,
		POLLRDHUP};

	if (span_equal(span_of(request_header(request, "Flameagent-Cancel")), SPAN("on-close")) &&
	    poll(&client, 1, 0) > 0)
		return error_new("the upload was cancelled");
	return NULL;
}

static struct error *keep_upload(struct request *request, const char *name,
				 struct worker_result *parsed)
{
	SCOPED(buffer_deinit) struct buffer output = {0};
	SCOPED(history_entry_deinit) struct history_entry entry = {0};
	struct error *err = buffer_read_fd(&output, parsed->output_fd, WORKER_MAX_PPROF_BYTES);
	struct span rest = buffer_span(&output);

	if (!err)
		err = history_entry_from_json(span_cut(&rest, '\n'), &entry);
	if (err)
		return error_wrap(err, "%s: cannot keep it as pprof", name);

	SCOPED(namer_result_deinit) struct namer_result named = {0};
	SCOPED(buffer_deinit) struct buffer warnings = {0};
	name_upload(request, rest, &named, &warnings);
	upload_warnings_reword(buffer_span(&parsed->warnings), &warnings);
	entry.name = name;
	entry.source = SOURCE_UPLOAD;
	entry.warnings = buffer_text(&warnings);
	err = check_still_wanted(request);
	if (err)
		return err;
	err = history_add(request->site->history, &entry, named.pprof.size ? named.pprof : rest);
	if (err)
		return request_fail(request, MHD_HTTP_INSUFFICIENT_STORAGE, err);

	/* Again, since storing takes a while too. */
	err = check_still_wanted(request);
	if (err) {
		error_free(history_remove(request->site->history, entry.id));
		return err;
	}
	reply_add_header(&request->reply, "Location", "/api/profiles/%s", entry.id);
	history_entry_to_json(&entry, reply_json(&request->reply, MHD_HTTP_CREATED));
	return NULL;
}

struct error *serve_upload(struct request *request)
{
	struct worker_settings settings = {.name = "upload"};
	struct option_binding bindings[] = {{&worker_reading_options, &settings}, {0}};
	SCOPED(word_vec_deinit) word_vec arguments = {0};
	SCOPED(worker_result_deinit) struct worker_result parsed = {.output_fd = -1};

	struct error *err = request_read_options(request, bindings, bindings, &arguments);
	if (!err)
		err = history_check_name(settings.name);
	if (!err)
		err = parse_upload(request, &arguments, &parsed);
	return err ? err : keep_upload(request, settings.name, &parsed);
}

struct error *serve_history(struct request *request)
{
	SCOPED(history_entry_vec_deinit) history_entry_vec entries = {0};
	struct error *err = history_list(request->site->history, &entries);
	if (err)
		return request_fail(request, MHD_HTTP_INTERNAL_SERVER_ERROR, err);

	struct json_writer *out = reply_json(&request->reply, MHD_HTTP_OK);
	json_open(out, NULL, '[');
	vec_foreach (entry, &entries)
		history_entry_to_json(entry, out);
	json_close(out, ']');
	return NULL;
}

static struct error *reply_with_entry(struct request *request, const char *id)
{
	SCOPED(history_entry_deinit) struct history_entry entry = {0};
	struct error *err = history_get(request->site->history, id, &entry);

	if (!err)
		history_entry_to_json(&entry, reply_json(&request->reply, MHD_HTTP_OK));
	return history_failure(request, err);
}

/* Makes an entry the drawing's next input, and appends its name to the title. */
static struct error *add_entry(struct view_reply *view, const char *id)
{
	struct history *history = view->request->site->history;
	SCOPED(history_entry_deinit) struct history_entry entry = {0};
	AUTO(close) int fd = -1;

	struct error *err = history_get(history, id, &entry);
	if (!err)
		err = history_open_profile(history, id, &fd);
	if (!err)
		err = view_reply_add_file(view, fd, entry.name);
	return history_failure(view->request, err);
}

struct error *serve_profile(struct request *request)
{
	const char *ending = strchrnul(request->rest, '.');
	AUTO(free) char *id = xasprintf("%.*s", (int)(ending - request->rest), request->rest);

	if (!*ending)
		return reply_with_entry(request, id);

	SCOPED(view_reply_deinit) struct view_reply view = {0};
	struct error *err =
		view_reply_begin(&view, request, ending + 1, (struct option_binding){0});
	if (!err)
		err = add_entry(&view, id);
	return err ? err : view_reply_finish(&view);
}

struct pair {
	const char *before, *after;
};

static const struct option_table pair_options = {
	"Profiles",
	(const struct option_spec[]){
		{"before", 0, "ID", option_set_text, offsetof(struct pair, before)},
		{"after", 0, "ID", option_set_text, offsetof(struct pair, after)},
		{0},
	},
};

struct error *serve_diff(struct request *request)
{
	SCOPED(view_reply_deinit) struct view_reply view = {0};
	struct pair ids = {0};

	struct error *err = view_reply_begin(&view, request, request->rest,
					     (struct option_binding){&pair_options, &ids});
	if (!err && (!ids.before || !ids.after))
		err = error_new("a diff needs two profiles: ?before=ID&after=ID");
	if (!err)
		err = add_entry(&view, ids.before);
	if (!err)
		err = add_entry(&view, ids.after);
	return err ? err : view_reply_finish(&view);
}

struct error *serve_rename(struct request *request)
{
	static const struct option_spec specs[] = {{"name", 0, "TEXT", option_set_text}, {0}};
	SCOPED(interner_deinit) struct interner texts = {0};
	const char *name = "";

	struct error *err = json_read_fields(buffer_span(&request->body),
					     &(struct json_fields){specs, &name, &texts});
	if (!err)
		err = history_check_name(name);
	if (!err)
		err = history_failure(request,
				      history_rename(request->site->history, request->rest, name));
	return err ? err : reply_with_entry(request, request->rest);
}

struct error *serve_removal(struct request *request)
{
	request->reply.status = MHD_HTTP_NO_CONTENT;
	return history_failure(request, history_remove(request->site->history, request->rest));
}
