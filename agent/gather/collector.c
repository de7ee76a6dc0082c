#include "agent/gather/collector.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "agent/gather/pack.h"
#include "agent/gather/perf_labels.h"
#include "agent/gather/run_folder.h"
#include "base/clock.h"
#include "base/locked.h"
#include "import/format.h"
#include "profile/merge.h"
#include "profile/relabel.h"
#include "profile/summary.h"

enum { MAX_AT_ONCE = 8 };

void collector_init(struct collector *collector, const struct visit_plan *plan, const char *folder)
{
	*collector = (struct collector){plan, folder, .lock = PTHREAD_MUTEX_INITIALIZER};
	sem_init(&collector->free_cpus, 0, (unsigned)MIN(get_nprocs(), MAX_AT_ONCE));
}

/* The format is fixed by the tool: other readers would open files that a reply names. */
static struct error *read_reply(const struct visit *visit, struct profile **ret)
{
	bool is_perf = visit->reply.tool == TOOL_PERF;
	struct import_options options = {
		.format = is_perf ? import_format_perf_script.name : import_format_pprof.name,
		.keeps_times = true,
	};
	AUTO(free) char *name = xasprintf("the reply of %s", visit->host->name);

	if (lseek(visit->spool_fd, 0, SEEK_CUR) == 0)
		return error_new(is_perf ? "perf recorded no samples"
					 : "the reply holds no profile");
	lseek(visit->spool_fd, 0, SEEK_SET);

	AUTO(stream_free)
	struct stream *in = stream_from_fd(visit->spool_fd, (struct stream_options){0});
	AUTO(profile_free) struct profile *profile = NULL;

	struct error *err = import_stream(in, name, &options, &profile);
	if (err)
		return err;
	if (stream_is_cut_short(in))
		return error_new("the reply is cut short");

	/* Our name for it, since hosts may call themselves anything, and all the same. */
	profile_set_label(profile, SPAN(LABEL_HOST), span_of(visit->host->name));
	*ret = TAKE(profile);
	return NULL;
}

static struct error *merge(struct collector *collector, const struct profile *profile)
{
	struct error *err = NULL;

	LOCKED(&collector->lock);
	if (collector->merged && profile->total > INT64_MAX - collector->merged->total)
		err = error_new("its counts are too large");
	else
		err = profile_merge(&collector->merged, profile);
	collector->merged_count += !err;
	return error_wrap(err, "left out of the merged profile");
}

static void complete_perf_profile(const struct gather_settings *settings, const struct visit *visit,
				  struct profile **profile)
{
	AUTO(profile_free) struct profile *text = *profile;

	*profile = perf_labels_add_processes(text, settings->target.name);

	/* perf's text has no date, and its span is only that from the first sample to the last. */
	(*profile)->start_ns = realtime_ns() - (monotonic_ns() - *visit->sampling_since_ns);
	if (!visit->was_stopped)
		(*profile)->duration_ns = settings->duration_ns;
}

static struct error *keep(struct collector *collector, const struct visit *visit,
			  struct host_result *result)
{
	AUTO(profile_free) struct profile *profile = NULL;
	struct error *err = read_reply(visit, &profile);
	if (err)
		return err;
	if (visit->reply.tool == TOOL_PERF)
		complete_perf_profile(collector->plan->settings, visit, &profile);
	if (!profile->total)
		return error_new("no samples: the host was idle");

	AUTO(free) char *path = xasprintf("%s/%s.zip", collector->folder, visit->host->file_name);
	err = pack_write(path, visit->host, &visit->reply, profile);
	if (err)
		return err;

	struct stat status = {0};
	stat(path, &status);
	result->pack_path = TAKE(path);
	result->pack_bytes = (uint64_t)status.st_size;
	result->total = profile->total;
	result->lost = profile_summary(profile).lost;
	return merge(collector, profile);
}

void collector_collect(struct collector *collector, struct host_result *result,
		       _Atomic uint64_t *sampling_since_ns)
{
	uint64_t started_ns = monotonic_ns();
	struct visit visit = {result->host, -1, sampling_since_ns};

	AUTO(error_free)
	struct error *err = run_folder_open_spool(collector->folder, &visit.spool_fd);
	if (!err)
		err = visit_host(collector->plan, &visit);
	if (!err) {
		TEMP_FAILURE_RETRY(sem_wait(&collector->free_cpus));
		err = keep(collector, &visit, result);
		sem_post(&collector->free_cpus);
	}

	if (visit.was_stopped || (err && err->code == ECANCELED))
		result->outcome = OUTCOME_INTERRUPTED;
	else
		result->outcome = err ? OUTCOME_FAILED : OUTCOME_COMPLETED;
	result->cause = err ? xstrdup(err->text) : NULL;
	result->tool = visit.reply.tool;
	result->elapsed_ns = monotonic_ns() - started_ns;
	reply_deinit(&visit.reply);
	close_on_exit(&visit.spool_fd);
}

void collector_deinit(struct collector *collector)
{
	sem_destroy(&collector->free_cpus);
	profile_free(collector->merged);
}
