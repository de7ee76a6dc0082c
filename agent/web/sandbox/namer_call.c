#include "agent/web/sandbox/namer_call.h"

#include <sys/mman.h>

#include "agent/web/debug_downloads.h"
#include "agent/web/sandbox/worker.h"
#include "agent/web/sandbox/worker_call.h"
#include "agent/web/site.h"
#include "base/log.h"

static void add_sources(const struct site *site, word_vec *arguments)
{
	if (site->settings.symfs)
		vec_push(arguments, xasprintf("--symfs=%s", site->settings.symfs));
	vec_foreach (folder, site->settings.debug_dirs)
		vec_push(arguments, xasprintf("--debug-dir=%s", *folder));
	if (site->downloads)
		vec_push(arguments,
			 xasprintf("--debug-dir=%s", debug_downloads_folder(site->downloads)));
}

static struct error *run_namer(const struct request *request, const struct worker_call *call,
			       struct namer_result *ret)
{
	SCOPED(worker_result_deinit) struct worker_result result = {.output_fd = -1};
	struct request bystander = {request->site}; /* takes the status of a failure */

	ret->output.size = 0;

	struct error *err = worker_call(&bystander, call, &result);
	if (!err)
		err = buffer_read_fd(&ret->output, result.output_fd, WORKER_MAX_PPROF_BYTES);
	ret->pprof = err ? SPAN("") : buffer_span(&ret->output);
	ret->wanted_build_ids = span_cut(&ret->pprof, '\n');
	ret->unread_modules = span_cut(&ret->pprof, '\n');
	ret->unidentified_modules = span_cut(&ret->pprof, '\n');
	return err;
}

struct error *namer_call(const struct request *request, struct span pprof, const text_vec *options,
			 struct namer_result *ret)
{
	struct site *site = request->site;
	SCOPED(word_vec_deinit) word_vec arguments = {0};
	AUTO(close) int input = memfd_create("unnamed", MFD_CLOEXEC);
	struct worker_call call = {&arguments, input, site->settings.timeout_ns, "naming"};

	if (input < 0 || write(input, pprof.data, pprof.size) != (ssize_t)pprof.size)
		return error_new("there is too little memory to look for more names");
	vec_push(&arguments, xstrdup(WORKER_NAMES));
	vec_foreach (option, options)
		vec_push(&arguments, xstrdup(*option));
	add_sources(site, &arguments);

	struct error *err = run_namer(request, &call, ret);
	if (!err && site->downloads &&
	    debug_downloads_fetch(site->downloads, ret->wanted_build_ids))
		err = run_namer(request, &call, ret);
	if (!err)
		return NULL;
	log_warning_for(error_wrap(err, "web"));
	return error_new("the search for more names did not finish; the server's log says why");
}

void namer_result_deinit(struct namer_result *result)
{
	buffer_deinit(&result->output);
}
