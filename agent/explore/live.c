/* A cut waits for names, which can take seconds, so a thread of its own asks for the cuts. */
#include "agent/explore/live.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "agent/capture/limits.h"
#include "agent/view/advice.h"
#include "base/clock.h"
#include "base/locked.h"
#include "base/log.h"
#include "base/thread.h"
#include "profile/merge.h"
#include "profile/thin.h"

#define USUAL_REFRESH_NS (2 * NS_PER_SECOND)
#define USUAL_WINDOW_NS (10 * NS_PER_SECOND)
#define FIRST_CUT_NS (500 * NS_PER_MS)

/* What bounds all so far, however long the screen is left open. */
enum { MOST_STACKS = 100000, MOST_LABEL_SETS = 20000, MOST_TIMES = 1000000 };

typedef VEC(struct profile *) profile_vec;

struct live {
	struct live_settings settings;
	const struct capture_settings *capture_settings;
	struct jit_maps *jit_maps;
	struct capture *capture;
	int news_fd, stop_fd;
	bool has_thread;
	pthread_t thread;

	pthread_mutex_t lock; /* for the next two */
	profile_vec arrived;
	bool is_finished;

	profile_vec recent; /* oldest first */
	struct profile *all;
	size_t cut_count;
	bool has_ended;
	struct interner advised;
};

static void *cut_regularly(void *context)
{
	struct live *live = context;
	struct pollfd ends[] = {{live->stop_fd, POLLIN}, {capture_exit_fd(live->capture), POLLIN}};
	uint64_t start_ns = monotonic_ns(), refresh_ns = live->settings.refresh_ns;
	uint64_t end_ns =
		live->settings.duration_ns ? start_ns + live->settings.duration_ns : UINT64_MAX;
	uint64_t cut_ns = start_ns + MIN(FIRST_CUT_NS, refresh_ns);

	for (bool is_last = false; !is_last;) {
		SCOPED(kind_profiles_deinit) struct kind_profiles cut;

		is_last =
			poll(ends, ARRAY_SIZE(ends), poll_timeout_until(MIN(cut_ns, end_ns))) > 0 ||
			monotonic_ns() >= end_ns;
		(is_last ? capture_finish : capture_cut)(live->capture, &cut);
		cut_ns = start_ns + ((monotonic_ns() - start_ns) / refresh_ns + 1) * refresh_ns;

		LOCKED(&live->lock);
		vec_push(&live->arrived, TAKE(cut.of[live->capture_settings->kind]));
		live->is_finished = is_last;
		eventfd_write(live->news_fd, 1);
	}
	return NULL;
}

struct error *live_start(struct live_settings settings, const struct capture_settings *capture,
			 const struct capture_target *target, struct live **ret)
{
	AUTO(live_free) struct live *live = xmalloc(sizeof(*live));

	settings.refresh_ns = settings.refresh_ns ?: USUAL_REFRESH_NS;
	settings.window_ns = settings.window_ns ?: USUAL_WINDOW_NS;
	*live = (struct live){
		.settings = settings,
		.capture_settings = capture,
		.jit_maps = jit_maps_new(
			(struct jit_map_settings){.ask_jvms = settings.asks_jvms, .advise = true}),
		.news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.stop_fd = eventfd(0, EFD_CLOEXEC),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	if (live->news_fd < 0 || live->stop_fd < 0)
		return error_system(errno, "cannot start a capture");

	struct error *err = capture_start(capture, target, live->jit_maps, &live->capture);
	if (err)
		return err;
	if (thread_start(&live->thread, cut_regularly, live))
		out_of_memory();
	live->has_thread = true;
	*ret = TAKE(live);
	return NULL;
}

int live_fd(const struct live *live)
{
	return live->news_fd;
}

static void add_to_all(struct live *live, const struct profile *part)
{
	log_warning_for(profile_merge(&live->all, part));
	profile_bound_times(live->all, MOST_TIMES);

	bool has_many_tasks = interner_count(&live->all->label_sets) > MOST_LABEL_SETS;
	if (live->all->samples.count > MOST_STACKS || has_many_tasks) {
		AUTO(profile_free) struct profile *whole = live->all;

		live->all = profile_thinned(whole, (struct thinning_options){MOST_STACKS / 2,
									     has_many_tasks,
									     .keeps_times = true});
	}
}

/* Keeps as many cuts as come nearest to the window's length. */
static void add_to_recent(struct live *live, struct profile *part)
{
	profile_vec *recent = &live->recent;

	vec_push(recent, part);
	while (recent->count > 1 &&
	       part->start_ns + part->duration_ns > recent->items[0]->start_ns +
							    recent->items[0]->duration_ns / 2 +
							    live->settings.window_ns) {
		profile_free(recent->items[0]);
		memmove(recent->items, recent->items + 1,
			--recent->count * sizeof(struct profile *));
	}
}

void live_collect(struct live *live)
{
	LOCKED(&live->lock);
	eventfd_read(live->news_fd, &(eventfd_t){0});
	vec_foreach (part, &live->arrived) {
		add_to_all(live, *part);
		add_to_recent(live, *part);

		/* Ever more seldom, since it goes through all stacks. */
		live->cut_count++;
		if (!(live->cut_count & (live->cut_count - 1)))
			live_advise(live);
	}
	live->arrived.count = 0;
	live->has_ended = live->is_finished;
}

bool live_has_ended(const struct live *live)
{
	return live->has_ended;
}

struct profile *live_profile(const struct live *live, bool wants_all)
{
	struct profile *sum = NULL;

	if (!live->all)
		return profile_new();
	if (wants_all)
		log_warning_for(profile_merge(&sum, live->all));
	else
		vec_foreach (part, &live->recent)
			log_warning_for(profile_merge(&sum, *part));
	return sum;
}

void live_advise(struct live *live)
{
	if (live->all)
		advice_on_new_gaps(live->all, capture_limits(live->capture, live->capture_settings),
				   &live->advised);
}

static void free_profiles(profile_vec *profiles)
{
	vec_foreach (profile, profiles)
		profile_free(*profile);
	vec_deinit(profiles);
}

void live_free(struct live *live)
{
	if (!live)
		return;
	if (live->has_thread) {
		eventfd_write(live->stop_fd, 1);
		pthread_join(live->thread, NULL);
	}
	capture_free(live->capture);
	jit_maps_free(live->jit_maps);
	free_profiles(&live->arrived);
	free_profiles(&live->recent);
	profile_free(live->all);
	interner_deinit(&live->advised);
	close_on_exit(&live->news_fd);
	close_on_exit(&live->stop_fd);
	free(live);
}
