/* The callers must not wait, so a thread of our own, started for the first runtime, does the work.
 */
#include "agent/jit_maps/jit_maps.h"

#include "agent/jit_maps/monitor.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"

#define REFRESH_WAIT_NS (5 * NS_PER_SECOND)

enum { MAX_SIGHTINGS = 65536 };

struct sighting {
	pid_t pid;
	enum runtime_kind kind;
};

typedef VEC(struct sighting) sighting_vec;

struct runtimes {
	struct runtime_settings settings;
	struct launch launch;
	pthread_t thread;

	pthread_mutex_t lock; /* for all below */
	pthread_cond_t changed;
	sighting_vec sightings;
	uint64_t refreshes_asked, refreshes_done;
	bool has_thread, is_ending;
};

struct runtimes *runtimes_new(struct runtime_settings settings)
{
	struct runtimes *runtimes = xmalloc(sizeof(*runtimes));

	*runtimes = (struct runtimes){
		.settings = settings,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	return runtimes;
}

struct prepared_command runtimes_prepare(struct runtimes *runtimes, const char *const *argv)
{
	if (!runtimes->settings.add_flags)
		return (struct prepared_command){argv, (const char *const *)environ};
	launch_init(&runtimes->launch, argv);
	return (struct prepared_command){runtimes->launch.argv.items,
					 runtimes->launch.environment.items};
}

/* False once the deadline has passed. 0 is no deadline. */
static bool wait_for_change(struct runtimes *runtimes, uint64_t deadline_ns)
{
	struct timespec deadline = timespec_from_ns(deadline_ns);

	if (!deadline_ns)
		return pthread_cond_wait(&runtimes->changed, &runtimes->lock) == 0;
	return pthread_cond_clockwait(&runtimes->changed, &runtimes->lock, CLOCK_MONOTONIC,
				      &deadline) == 0;
}

static void *work(void *context)
{
	struct runtimes *runtimes = context;
	const struct launch *launch = runtimes->launch.argv.count ? &runtimes->launch : NULL;
	struct keeper *keeper = keeper_new(runtimes->settings, launch);
	uint64_t refreshes_done = 0;
	uint64_t due_ns = 0;

	for (;;) {
		pthread_mutex_lock(&runtimes->lock);
		runtimes->refreshes_done = refreshes_done;
		pthread_cond_broadcast(&runtimes->changed);
		while (!runtimes->sightings.count && runtimes->refreshes_asked == refreshes_done &&
		       !runtimes->is_ending && wait_for_change(runtimes, due_ns))
			continue;

		SCOPED(vec_deinit) sighting_vec sightings = runtimes->sightings;
		uint64_t refreshes_asked = runtimes->refreshes_asked;
		bool is_ending = runtimes->is_ending;

		runtimes->sightings = (sighting_vec){0};
		pthread_mutex_unlock(&runtimes->lock);

		vec_foreach (sighting, &sightings)
			keeper_meet(keeper, sighting->pid, sighting->kind);
		if (is_ending)
			break;
		if (refreshes_asked != refreshes_done)
			keeper_refresh(keeper, monotonic_ns() + REFRESH_WAIT_NS);
		refreshes_done = refreshes_asked;
		due_ns = keeper_tend(keeper);
	}
	keeper_free(keeper);
	return NULL;
}

static void start_thread(struct runtimes *runtimes)
{
	int code = thread_start(&runtimes->thread, work, runtimes);

	runtimes->has_thread = !code;
	if (code)
		log_warning_for(error_system(code, "cannot start the thread that tends runtimes"));
}

static bool recognize(struct span name, enum runtime_kind *ret)
{
	span_drop_suffix(&name, SPAN(" (deleted)"));
	if (is_node_file(name))
		*ret = RUNTIME_NODE;
	else if (span_equal(name, SPAN("libjvm.so")))
		*ret = RUNTIME_JVM;
	else if (span_starts_with(name, SPAN("libjulia-internal.so")))
		*ret = RUNTIME_JULIA;
	else
		return false;
	return true;
}

void runtimes_notice(struct runtimes *runtimes, pid_t pid, const char *path)
{
	const struct runtime_settings *settings = &runtimes->settings;
	struct sighting sighting = {.pid = pid};

	if (!(settings->add_flags || settings->ask_jvms || settings->advise) ||
	    !recognize(span_basename(span_of(path)), &sighting.kind))
		return;
	pthread_mutex_lock(&runtimes->lock);
	if (runtimes->sightings.count < MAX_SIGHTINGS)
		vec_push(&runtimes->sightings, sighting);
	if (!runtimes->has_thread)
		start_thread(runtimes);
	pthread_cond_broadcast(&runtimes->changed);
	pthread_mutex_unlock(&runtimes->lock);
}

void runtimes_refresh(struct runtimes *runtimes)
{
	uint64_t deadline_ns = monotonic_ns() + REFRESH_WAIT_NS;

	pthread_mutex_lock(&runtimes->lock);

	uint64_t ticket = ++runtimes->refreshes_asked;

	pthread_cond_broadcast(&runtimes->changed);
	while (runtimes->has_thread && runtimes->refreshes_done < ticket &&
	       wait_for_change(runtimes, deadline_ns))
		continue;
	pthread_mutex_unlock(&runtimes->lock);
}

void runtimes_free(struct runtimes *runtimes)
{
	if (!runtimes)
		return;
	pthread_mutex_lock(&runtimes->lock);
	runtimes->is_ending = true;
	pthread_cond_broadcast(&runtimes->changed);
	pthread_mutex_unlock(&runtimes->lock);
	if (runtimes->has_thread)
		pthread_join(runtimes->thread, NULL);
	launch_deinit(&runtimes->launch);
	vec_deinit(&runtimes->sightings);
	free(runtimes);
}
