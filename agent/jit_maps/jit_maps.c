/* Callers must not wait, so a thread, started for the first runtime, does the work. */
#include "agent/jit_maps/jit_maps.h"

#include "agent/jit_maps/monitor.h"
#include "base/clock.h"
#include "base/locked.h"
#include "base/log.h"
#include "base/thread.h"

#define REFRESH_WAIT_NS (5 * NS_PER_SECOND)
#define END_WAIT_NS (20 * NS_PER_SECOND)

enum { MAX_SIGHTINGS = 65536 };

struct sighting {
	pid_t pid;
	enum map_writer kind;
	enum map_need need;
};

typedef VEC(struct sighting) sighting_vec;

struct jit_maps {
	struct jit_map_settings settings;
	struct launch launch;
	pthread_t thread;

	pthread_mutex_t lock; /* for all below */
	pthread_cond_t changed;
	sighting_vec sightings;
	uint64_t refreshes_asked, refreshes_done;
	bool has_thread, is_ending, was_late;
};

struct jit_maps *jit_maps_new(struct jit_map_settings settings)
{
	struct jit_maps *jit_maps = xmalloc(sizeof(*jit_maps));

	*jit_maps = (struct jit_maps){
		.settings = settings,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	return jit_maps;
}

struct prepared_command jit_maps_prepare(struct jit_maps *jit_maps, const char *const *argv)
{
	if (!jit_maps->settings.add_flags)
		return (struct prepared_command){argv, (const char *const *)environ};
	launch_init(&jit_maps->launch, argv);
	return (struct prepared_command){jit_maps->launch.argv.items,
					 jit_maps->launch.environment.items};
}

/* False once the deadline has passed. 0 is no deadline. */
static bool wait_for_change(struct jit_maps *jit_maps, uint64_t deadline_ns)
{
	struct timespec deadline = timespec_from_ns(deadline_ns);

	if (!deadline_ns)
		return pthread_cond_wait(&jit_maps->changed, &jit_maps->lock) == 0;
	return pthread_cond_clockwait(&jit_maps->changed, &jit_maps->lock, CLOCK_MONOTONIC,
				      &deadline) == 0;
}

static void *work(void *context)
{
	struct jit_maps *jit_maps = context;
	const struct launch *launch = jit_maps->launch.argv.count ? &jit_maps->launch : NULL;
	struct monitor *monitor = monitor_new(jit_maps->settings, launch);
	uint64_t refreshes_done = 0;
	uint64_t due_ns = 0;

	for (;;) {
		SCOPED(vec_deinit) sighting_vec sightings = {0};
		uint64_t refreshes_asked;
		bool is_ending;
		{
			LOCKED(&jit_maps->lock);
			jit_maps->refreshes_done = refreshes_done;
			pthread_cond_broadcast(&jit_maps->changed);
			while (!jit_maps->sightings.count &&
			       jit_maps->refreshes_asked == refreshes_done &&
			       !jit_maps->is_ending && wait_for_change(jit_maps, due_ns))
				continue;

			sightings = jit_maps->sightings;
			refreshes_asked = jit_maps->refreshes_asked;
			is_ending = jit_maps->is_ending;

			jit_maps->sightings = (sighting_vec){0};
		}

		vec_foreach (sighting, &sightings)
			monitor_add(monitor, sighting->pid, sighting->kind, sighting->need);
		if (is_ending)
			break;
		if (refreshes_asked != refreshes_done)
			monitor_refresh(monitor, monotonic_ns() + REFRESH_WAIT_NS);
		refreshes_done = refreshes_asked;
		due_ns = monitor_poll(monitor);
	}
	monitor_free(monitor);
	return NULL;
}

static void start_thread(struct jit_maps *jit_maps)
{
	int code = thread_start(&jit_maps->thread, work, jit_maps);

	jit_maps->has_thread = !code;
	if (code)
		log_warning_for(
			error_system(code, "cannot start the thread that watches runtimes"));
}

static bool recognize(struct span name, enum map_writer *ret)
{
	span_drop_suffix(&name, SPAN(" (deleted)"));
	if (is_node_file(name))
		*ret = WRITER_NODE;
	else if (span_equal(name, SPAN("deno")))
		*ret = WRITER_DENO;
	else if (span_equal(name, SPAN("libjvm.so")))
		*ret = WRITER_JVM;
	else if (span_starts_with(name, SPAN("libjulia-internal.so")))
		*ret = WRITER_JULIA;
	else if (span_equal(name, SPAN("libcoreclr.so")))
		*ret = WRITER_DOTNET;
	else if (span_equal(name, SPAN("beam.smp")))
		*ret = WRITER_ERLANG;
	else if (span_starts_with(name, SPAN("luajit")) ||
		 span_starts_with(name, SPAN("libluajit")))
		*ret = WRITER_LUAJIT;
	else
		return false;
	return true;
}

static bool has_our_flags(const struct launch *launch, enum map_writer kind)
{
	return (kind == WRITER_NODE && launch->has_node_flags) ||
	       (kind == WRITER_DENO && launch->has_deno_flags) ||
	       (kind == WRITER_DOTNET && launch->has_dotnet_flags) ||
	       (kind == WRITER_ERLANG && launch->has_erlang_flags) ||
	       (kind == WRITER_JVM && launch->has_jvm_flags);
}

void jit_maps_notice(struct jit_maps *jit_maps, pid_t pid, const char *path, enum map_need need)
{
	const struct jit_map_settings *settings = &jit_maps->settings;
	struct sighting sighting = {.pid = pid, .need = need};

	if (!(settings->add_flags || settings->ask_jvms || settings->advise) ||
	    !recognize(span_basename(span_of(path)), &sighting.kind))
		return;
	if (need == MAP_MAY_EXIST && !has_our_flags(&jit_maps->launch, sighting.kind))
		return;
	LOCKED(&jit_maps->lock);
	if (jit_maps->sightings.count < MAX_SIGHTINGS)
		vec_push(&jit_maps->sightings, sighting);
	if (!jit_maps->has_thread)
		start_thread(jit_maps);
	pthread_cond_broadcast(&jit_maps->changed);
}

void jit_maps_refresh(struct jit_maps *jit_maps)
{
	uint64_t deadline_ns = monotonic_ns() + REFRESH_WAIT_NS;

	LOCKED(&jit_maps->lock);

	/* If the last one is not done, a file hangs, and waiting would hold up each interval. */
	if (jit_maps->has_thread && jit_maps->refreshes_done < jit_maps->refreshes_asked &&
	    jit_maps->was_late)
		return;

	uint64_t ticket = ++jit_maps->refreshes_asked;

	pthread_cond_broadcast(&jit_maps->changed);
	while (jit_maps->has_thread && jit_maps->refreshes_done < ticket &&
	       wait_for_change(jit_maps, deadline_ns))
		continue;
	jit_maps->was_late = jit_maps->has_thread && jit_maps->refreshes_done < ticket;
}

void jit_maps_free(struct jit_maps *jit_maps)
{
	if (!jit_maps)
		return;
	{
		LOCKED(&jit_maps->lock);
		jit_maps->is_ending = true;
		pthread_cond_broadcast(&jit_maps->changed);
	}
	/* A thread that hangs on a file keeps what it uses. */
	struct timespec deadline = timespec_from_ns(monotonic_ns() + END_WAIT_NS);
	if (jit_maps->has_thread &&
	    pthread_clockjoin_np(jit_maps->thread, NULL, CLOCK_MONOTONIC, &deadline))
		return;
	launch_deinit(&jit_maps->launch);
	vec_deinit(&jit_maps->sightings);
	free(jit_maps);
}
