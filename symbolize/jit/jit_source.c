#include "symbolize/jit/jit_source.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "symbolize/target/job.h"
#include "symbolize/target/pin.h"
#include "symbolize/target/proc.h"

/* File times come from a clock that lags by up to a timer tick. */
#define FILE_TIME_SLACK_NS (20 * NS_PER_MS)

enum { MOST_NEW_DUMPS = 16 };
enum { PROCESS_UNSEEN, PROCESS_CLAIMED, PROCESS_HELD };

struct jit_source {
	atomic_size_t references;
	struct naming_options options; /* a copy, since a job may outlive the original */
	pid_t pid, tid;
	struct jit_source *parent; /* which has no parent itself */
	VEC(char *) new_dumps;
	uint64_t started_ns, successor_ns; /* since 1970, or 0 */
	uint64_t read_ns, version;
	bool has_ended, is_final;

	/* The first job, perhaps on another thread, gets hold of the process. */
	atomic_int hold;
	struct jit_process process;
	struct pin *root, *mounts;

	atomic_bool is_busy;
	struct jit_symbols *symbols; /* NULL until needed */
};

struct source_job {
	struct job job;
	struct jit_source *source;
	u64_vec wanted;
	bool has_gained;
};

static void source_job_deinit(struct job *base)
{
	struct source_job *job = (struct source_job *)base;

	jit_source_release(job->source);
	vec_deinit(&job->wanted);
}

static struct source_job *source_job_new(struct jit_source *source, void (*run)(struct job *job))
{
	struct source_job job = {
		{run, source_job_deinit, .resource = resource_of_process(source->pid)},
		jit_source_hold(source)};

	return xmemdup(&job, sizeof(job));
}

struct jit_source *jit_source_of_recorded(pid_t pid, bool has_monotonic_times,
					  const struct naming_options *options)
{
	struct jit_source *source = xmalloc(sizeof(*source));

	*source = (struct jit_source){
		.references = 1,
		.options = {.symfs = options->symfs, .raw_names = options->raw_names},
		.pid = pid,
		.hold = PROCESS_HELD,
		.process = {.root_fd = -1,
			    .inner_pid = pid,
			    .owner = (uid_t)-1,
			    .has_monotonic_times = has_monotonic_times},
	};
	return source;
}

static void run_hold(struct job *job)
{
	struct jit_source *source = ((struct source_job *)job)->source;
	struct process_identity identity;

	if (!atomic_compare_exchange_strong(&source->hold, &(int){PROCESS_UNSEEN},
					    PROCESS_CLAIMED)) {
		while (source->hold != PROCESS_HELD && !job_stalled_count())
			usleep(100);
		return;
	}
	source->root = pin_root(source->tid);
	source->mounts = pin_mount_namespace(source->tid);
	source->process.root_fd = pin_fd(source->root);

	/* Of a process that is gone we can only assume that it shared our namespaces and user. */
	source->process.owner = geteuid();
	if (process_identify(source->pid, &identity)) {
		source->process.inner_pid = identity.inner_pid;
		source->process.owner = identity.owner;
		source->process.started_ns = identity.started_ns - FILE_TIME_SLACK_NS;
	}
	source->hold = PROCESS_HELD;
}

struct jit_source *jit_source_of_live(pid_t pid, pid_t tid, const struct naming_options *options)
{
	struct jit_source *source = jit_source_of_recorded(pid, true, options);

	source->tid = tid;
	source->process.is_live = true;
	source->hold = PROCESS_UNSEEN;
	job_post(&source_job_new(source, run_hold)->job);
	return source;
}

struct jit_source *jit_source_hold(struct jit_source *source)
{
	if (source)
		source->references++;
	return source;
}

void jit_source_release(struct jit_source *source)
{
	while (source && !--source->references) {
		struct jit_source *parent = source->parent;

		jit_symbols_free(source->symbols);
		vec_foreach (path, &source->new_dumps)
			free(*path);
		vec_deinit(&source->new_dumps);
		pin_release(source->root);
		pin_release(source->mounts);
		free(source);
		source = parent;
	}
}

void jit_source_set_start(struct jit_source *source, uint64_t start_ns)
{
	if (source->process.is_live && start_ns)
		source->started_ns = realtime_ns() - monotonic_ns() + start_ns - FILE_TIME_SLACK_NS;
}

void jit_source_set_parent(struct jit_source *source, struct jit_source *parent)
{
	if (parent && !source->parent && parent != source)
		source->parent = jit_source_hold(parent->parent ?: parent);
}

/* A recording's files may have been copied under --symfs, or to where they were. */
static void choose_root(struct jit_source *source, const char *dump)
{
	const char *symfs = source->options.symfs;
	AUTO(free) char *map = xasprintf("%s/tmp/perf-%d.map", symfs, source->process.inner_pid);
	AUTO(free) char *copy = dump ? xasprintf("%s/%s", symfs, dump) : NULL;

	if (!access(map, F_OK) || (copy && !access(copy, F_OK)))
		source->root = pin_folder(symfs);
	source->process.root_fd = pin_fd(source->root);
}

/* NULL while the process cannot be got hold of, or a job has them. */
static struct jit_symbols *symbols_of(struct jit_source *source)
{
	if (source->hold != PROCESS_HELD) {
		SCOPED(job_release) struct source_job *job = source_job_new(source, run_hold);

		job_call(&job->job);
	}
	if (source->hold != PROCESS_HELD || source->is_busy)
		return NULL;
	if (!source->symbols) {
		if (!source->process.is_live && source->options.symfs)
			choose_root(source,
				    source->new_dumps.count ? source->new_dumps.items[0] : NULL);
		source->process.started_ns = source->started_ns ?: source->process.started_ns;
		source->symbols = jit_symbols_new(source->process, &source->options);
	}
	vec_foreach (path, &source->new_dumps) {
		jit_symbols_add_dump(source->symbols, *path);
		free(*path);
	}
	vec_deinit(&source->new_dumps);
	jit_symbols_set_successor(source->symbols, source->successor_ns);
	return source->symbols;
}

void jit_source_add_dump(struct jit_source *source, const char *path)
{
	if (source->new_dumps.count < MOST_NEW_DUMPS)
		vec_push(&source->new_dumps, xstrdup(path));
	source->is_final = false;
	source->read_ns = 0;
}

static void run_refresh(struct job *base)
{
	struct source_job *job = (struct source_job *)base;

	job->has_gained = jit_symbols_refresh(job->source->symbols);
}

static void run_recovery(struct job *base)
{
	struct source_job *job = (struct source_job *)base;

	jit_symbols_recover(job->source->symbols, &job->wanted);
}

static bool refresh_own(struct jit_source *source)
{
	if (source->is_final)
		return true;

	SCOPED(job_release) struct source_job *job = source_job_new(source, run_refresh);
	job->job.busy = &source->is_busy;
	source->read_ns = monotonic_ns();
	if (!symbols_of(source) || !job_call(&job->job))
		return false;
	source->version += job->has_gained;
	source->is_final = source->has_ended || !source->process.is_live;
	return true;
}

void jit_source_end(struct jit_source *source)
{
	source->has_ended = true;
	if (source->read_ns)
		refresh_own(source);
}

void jit_source_set_successor(struct jit_source *source, uint64_t since_ns)
{
	if (source->process.is_live && !source->successor_ns)
		source->successor_ns = realtime_ns() - monotonic_ns() + since_ns;
}

bool jit_source_blocks_unmount(const struct jit_source *source)
{
	return source->has_ended && source->hold == PROCESS_HELD &&
	       (source->root || source->mounts);
}

void jit_source_catch_up(struct jit_source *source, uint64_t time_ns)
{
	for (; source; source = source->parent)
		if (!source->read_ns || source->read_ns < time_ns)
			refresh_own(source);
}

uint64_t jit_source_version(const struct jit_source *source)
{
	return source->version + (source->parent ? source->parent->version : 0);
}

bool jit_source_prepare(struct jit_source *source, const u64_vec *addresses)
{
	for (; source; source = source->parent) {
		SCOPED(job_release) struct source_job *job = source_job_new(source, run_recovery);

		job->job.busy = &source->is_busy;
		vec_foreach (address, addresses)
			vec_push(&job->wanted, *address);
		if (!refresh_own(source) || !job_call(&job->job))
			return false;
	}
	return true;
}

enum jit_answer jit_source_name_address(struct jit_source *source, uint64_t address,
					struct time_span when, struct named_frame *ret)
{
	enum jit_answer answer = JIT_UNKNOWN;

	for (; source && answer == JIT_UNKNOWN && source->symbols && !source->is_busy;
	     source = source->parent)
		answer = jit_symbols_name_address(source->symbols, address, when, ret);
	return answer;
}
