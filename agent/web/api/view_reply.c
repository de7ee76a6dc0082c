#include "agent/web/api/view_reply.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <sys/mman.h>

#include "agent/view/view.h"
#include "agent/web/sandbox/namer_call.h"
#include "agent/web/sandbox/worker.h"
#include "agent/web/sandbox/worker_call.h"
#include "agent/web/site.h"
#include "base/clock.h"

enum { LONGEST_FILE_STEM = 80 };

/* A graph opened by itself runs its own script, but in a sandbox: as nobody's, with no network. */
#define GRAPH_POLICY                                                                                 \
	"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'; " \
	"frame-ancestors 'none'; sandbox allow-scripts"

struct error *await_drawing_turn(struct request *request)
{
	struct site *site = request->site;
	struct timespec until = timespec_from_ns(monotonic_ns() + 3 * site->settings.timeout_ns);

	if (sem_clockwait(&site->drawing_turns, CLOCK_MONOTONIC, &until) < 0)
		return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
				    error_new("the server is busy drawing; try again shortly"));
	if (poll(&(struct pollfd){site->stop_fd, POLLIN}, 1, 0) == 0)
		return NULL;
	sem_post(&site->drawing_turns);
	return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
			    error_new("the server is stopping"));
}

static struct error *choose_format(struct view_reply *view, const char *ending)
{
	AUTO(free) char *file = xasprintf("view.%s", ending);
	const struct view_format *format = view_format_of_path(file);

	view->ending = ending;
	if (!strcmp(ending, FORMAT_TOP_JSON) || !strcmp(ending, FORMAT_SERIES_JSON)) {
		view->format_name = ending;
		view->content_type = CONTENT_JSON;
	} else if (format && !strcmp(format->ending + 1, ending)) {
		view->format_name = format->name;
		view->content_type = format->content_type;
	} else {
		return request_fail(
			view->request, MHD_HTTP_NOT_FOUND,
			error_new(
				"there is no view '.%s'; there are .svg, .folded, .pb.gz, "
				".callgraph.svg, .dot, .heatmap.html, .speedscope.json, .top.txt and ." FORMAT_TOP_JSON,
				ending));
	}
	return NULL;
}

/* The view's options go to the worker unread, since merely checking a regex compiles it. */
static struct error *read_parameters(struct view_reply *view, const struct option_binding *own)
{
	const struct option_binding forwarded[] = {VIEW_BINDINGS(NULL), {&view_diff_options}, {0}};

	return request_read_options(view->request, own, forwarded, &view->arguments);
}

struct error *view_reply_begin(struct view_reply *view, struct request *request, const char *ending,
			       struct option_binding own)
{
	view->request = request;

	struct error *err = choose_format(view, ending);
	if (!err)
		err = read_parameters(view, (struct option_binding[]){own, {0}});
	if (!err)
		err = await_drawing_turn(request);
	if (err)
		return err;
	view->has_turn = true;
	view->input_fd = memfd_create("profiles", MFD_CLOEXEC);
	return request_fail(request, MHD_HTTP_INTERNAL_SERVER_ERROR,
			    view->input_fd < 0 ? error_system(errno, "memfd_create") : NULL);
}

static void start_input(struct view_reply *view, const char *name)
{
	if (view->title.size) {
		buffer_add(&view->title, SPAN(" → "));
		vec_push(&view->arguments, xasprintf("--before-size=%jd",
						     (intmax_t)lseek(view->input_fd, 0, SEEK_CUR)));
	}
	buffer_add(&view->title, span_of(name));
}

static struct error *add_input(struct view_reply *view, struct span pprof, const char *name)
{
	start_input(view, name);
	if (write(view->input_fd, pprof.data, pprof.size) != (ssize_t)pprof.size)
		return error_new("%s: there is too little memory to draw it", name);
	return NULL;
}

/* Of a request's parameters, the namer gets only these flags. */
static text_vec naming_flags(const struct view_reply *view)
{
	text_vec flags = {0};

	vec_foreach (word, &view->arguments)
		if (!strcmp(*word, "--raw-names") || !strcmp(*word, "--no-inline") ||
		    !strcmp(*word, "--lines"))
			vec_push(&flags, *word);
	return flags;
}

/* A view is drawn with the names that it has. Frees `err`. */
static void warn_of_naming(struct view_reply *view, struct error *err)
{
	if (err)
		reply_add_warning(&view->request->reply, span_of(err->text));
	error_free(err);
}

struct error *view_reply_add_pprof(struct view_reply *view, struct span pprof, const char *name)
{
	SCOPED(vec_deinit) text_vec flags = naming_flags(view);
	SCOPED(namer_result_deinit) struct namer_result named = {0};

	warn_of_naming(view, namer_call(view->request, pprof, &flags, &named));
	return add_input(view, named.pprof.size ? named.pprof : pprof, name);
}

struct error *view_reply_add_file(struct view_reply *view, int pprof_fd, const char *name)
{
	SCOPED(buffer_deinit) struct buffer pprof = {0};
	struct error *err = buffer_read_fd(&pprof, pprof_fd, WORKER_MAX_PPROF_BYTES);

	return err ? error_wrap(err, "%s", name)
		   : view_reply_add_pprof(view, buffer_span(&pprof), name);
}

/* What a browser calls the download. Only plain characters go into the header. */
static void name_the_file(struct view_reply *view)
{
	SCOPED(buffer_deinit) struct buffer stem = {0};

	for (size_t i = 0; i < view->title.size && stem.size < LONGEST_FILE_STEM; i++) {
		char c = view->title.data[i];

		if (isalnum((unsigned char)c) || c == '_')
			buffer_add_char(&stem, c);
		else if (stem.size && !strchr("-.", stem.data[stem.size - 1]))
			buffer_add_char(&stem, c == '.' ? '.' : '-');
	}
	if (stem.size && strchr("-.", stem.data[stem.size - 1]))
		stem.size--;
	reply_add_header(&view->request->reply, "Content-Disposition", "inline; filename=\"%s.%s\"",
			 stem.size ? buffer_text(&stem) : "profile", view->ending);
}

struct error *view_reply_finish(struct view_reply *view)
{
	struct request *request = view->request;
	SCOPED(worker_result_deinit) struct worker_result drawn = {.output_fd = -1};

	vec_push(&view->arguments, xasprintf("--draw=%s", view->format_name));
	vec_push(&view->arguments, xasprintf("--name=%s", buffer_text(&view->title)));

	struct worker_call call = {&view->arguments, view->input_fd,
				   request->site->settings.timeout_ns, "drawing"};
	struct error *err = worker_call(request, &call, &drawn);
	if (err)
		return err;
	request->reply.body_fd = TAKE_FD(drawn.output_fd);
	request->reply.content_type = view->content_type;
	if (!strcmp(view->format_name, "svg") || !strcmp(view->format_name, "heatmap"))
		request->reply.policy = xstrdup(GRAPH_POLICY);
	name_the_file(view);
	reply_add_warning(&request->reply, buffer_span(&drawn.warnings));
	return NULL;
}

void view_reply_deinit(struct view_reply *view)
{
	if (view->has_turn) {
		close_on_exit(&view->input_fd);
		sem_post(&view->request->site->drawing_turns);
	}

	word_vec_deinit(&view->arguments);
	buffer_deinit(&view->title);
}
