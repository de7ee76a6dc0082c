#include "agent/gather/gather.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "agent/gather/collector.h"
#include "agent/gather/pack.h"
#include "agent/gather/progress.h"
#include "agent/gather/run_folder.h"
#include "agent/gather/script.h"
#include "base/archive.h"
#include "base/atomic_file.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/signals.h"
#include "base/thread.h"
#include "import/pack.h"
#include "profile/summary.h"

enum { PROGRESS_INTERVAL_MS = 100 };

struct run {
	struct visit_plan plan;
	struct collector collector;
	char *folder;
	int signal_fd;
	bool is_stopping;
	int idle_fd; /* counts the workers that have finished */

	size_t count;
	struct host_result *results;
	struct host_progress *progress;
	_Atomic size_t next;
};

static void run_deinit(struct run *run)
{
	for (size_t i = 0; i < run->count; i++) {
		free(run->results[i].cause);
		free(run->results[i].pack_path);
	}
	free(run->results);
	free(run->progress);
	free(run->folder);
	collector_deinit(&run->collector);
	close_on_exit(&run->signal_fd);
	close_on_exit(&run->idle_fd);
	close_on_exit(&run->plan.stop_fd);
	close_on_exit(&run->plan.abort_fd);
}

static void *work(void *context)
{
	struct run *run = context;

	for (size_t i; (i = run->next++) < run->count;) {
		collector_collect(&run->collector, &run->results[i],
				  &run->progress[i].sampling_since_ns);
		run->progress[i].is_done = true;
	}
	eventfd_write(run->idle_fd, 1);
	return NULL;
}

static void take_signal(struct run *run)
{
	struct signalfd_siginfo signal;

	if (read(run->signal_fd, &signal, sizeof(signal)) <= 0)
		return;
	if (!run->is_stopping) {
		run->is_stopping = true;
		eventfd_write(run->plan.stop_fd, 1);
		progress_erase();
		log_note("stopping the captures; Ctrl-C again abandons what they have");
	} else if (signal.ssi_signo != SIGHUP) { /* one hang-up comes from shell and kernel both */
		eventfd_write(run->plan.abort_fd, 1);
	}
}

static void await_workers(struct run *run, size_t workers)
{
	struct progress progress = {run->results, run->progress, run->count,
				    run->plan.settings->duration_ns};

	while (workers) {
		struct pollfd watched[] = {{run->signal_fd, POLLIN}, {run->idle_fd, POLLIN}};
		eventfd_t finished;

		poll(watched, ARRAY_SIZE(watched), PROGRESS_INTERVAL_MS);
		if (watched[0].revents)
			take_signal(run);
		if (eventfd_read(run->idle_fd, &finished) == 0)
			workers -= finished;
		progress_show(&progress);
	}
	progress_erase();
}

static struct error *visit_all(struct run *run)
{
	SCOPED(vec_deinit) VEC(pthread_t) workers = {0};
	sigset_t before;

	pthread_sigmask(SIG_BLOCK, NULL, &before);
	run->signal_fd = signals_catch_ending();
	if (run->signal_fd < 0 || run->idle_fd < 0 || run->plan.stop_fd < 0 ||
	    run->plan.abort_fd < 0)
		return error_system(errno, "cannot start");

	int code = 0;
	while (!code && workers.count < MIN(run->plan.settings->jobs, run->count)) {
		pthread_t worker;

		code = thread_start(&worker, work, run);
		if (!code)
			vec_push(&workers, worker);
	}
	if (code && workers.count)
		log_warning_for(error_system(code, "only %zu hosts at once", workers.count));
	await_workers(run, workers.count);
	vec_foreach (worker, &workers)
		pthread_join(*worker, NULL);

	/* Ctrl-C may end the writing of the results, but a hang-up must not. */
	sigaddset(&before, SIGHUP);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return workers.count ? NULL : error_system(code, "cannot start a thread");
}

static struct error *save_table(const struct report *report, struct span table)
{
	AUTO(free) char *path = xasprintf("%s/summary.txt", report->folder);
	AUTO(atomic_file_free) struct atomic_file *file = NULL;

	struct error *err =
		atomic_file_open(path, (struct atomic_file_options){.for_invoker = true}, &file);
	if (err)
		return err;
	fwrite(table.data, 1, table.size, atomic_file_stream(file));
	return atomic_file_commit(file);
}

static struct error *publish_report(const struct run *run, bool has_merged)
{
	AUTO(free) char *merged_path = xasprintf("%s/" PACK_MERGED_PROFILE, run->folder);
	struct report report = {run->folder, has_merged ? merged_path : NULL, run->results,
				run->count};
	SCOPED(buffer_deinit) struct buffer text = {0};

	report_write_table(&report, &text);

	struct error *err = save_table(&report, buffer_span(&text));
	if (run->plan.settings->json) {
		text.size = 0;
		report_write_json(&report, &text);
	}
	fwrite(text.data, 1, text.size, stdout);
	if (fflush(stdout) != 0 && !err)
		return error_system(errno, "cannot write to standard output");
	return err;
}

static struct error *conclude(const struct run *run)
{
	const struct profile *merged = run->collector.merged;
	size_t merged_count = run->collector.merged_count;
	struct error *err = merged ? pack_write_merged(run->folder, merged, merged_count) : NULL;
	struct error *report_err = publish_report(run, merged && !err);

	if (err) {
		log_warning_for(report_err);
		return err;
	}
	if (report_err)
		return report_err;
	if (merged) {
		SCOPED(buffer_deinit) struct buffer summary = {0};

		profile_describe(merged, &summary);
		log_note("%zu host%s: %s; wrote %s/merged.svg", merged_count, plural(merged_count),
			 buffer_text(&summary), run->folder);
	}

	size_t incomplete = 0;
	for (size_t i = 0; i < run->count; i++)
		incomplete += run->results[i].outcome != OUTCOME_COMPLETED;
	if (incomplete)
		return error_new("%zu of %zu host%s did not complete; %s/summary.txt says why",
				 incomplete, run->count, plural(run->count), run->folder);
	return NULL;
}

/* Each host at work takes five. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

struct error *gather_run(const struct gather_settings *settings, const struct host_list *hosts)
{
	const char *config = settings->ssh_config;
	if (config && strcmp(config, "none") != 0 && access(config, R_OK) < 0)
		return error_system(errno, "%s", config);

	char *folder = NULL;
	struct error *err = archive_prepare();
	if (!err)
		err = run_folder_make(settings->out_dir, &folder);
	if (err)
		return err;

	SCOPED(buffer_deinit) struct buffer script = {0};
	script_write(settings, &script);
	raise_descriptor_limit();

	SCOPED(run_deinit)
	struct run run = {
		.plan = {settings, buffer_span(&script), eventfd(0, EFD_CLOEXEC),
			 eventfd(0, EFD_CLOEXEC)},
		.folder = folder,
		.signal_fd = -1,
		.idle_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.count = hosts->all.count,
		.results = xcalloc(hosts->all.count, sizeof(*run.results)),
		.progress = xcalloc(hosts->all.count, sizeof(*run.progress)),
	};
	for (size_t i = 0; i < run.count; i++)
		run.results[i].host = &hosts->all.items[i];
	collector_init(&run.collector, &run.plan, folder);

	err = visit_all(&run);
	return err ? err : conclude(&run);
}
