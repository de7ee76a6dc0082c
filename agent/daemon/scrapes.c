#include "agent/daemon/scrapes.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/locked.h"
#include "profile/merge.h"

/* Lives on the stack of the thread that waits for it. */
struct tap {
	LIST_ENTRY(tap) link;
	enum { TAP_WAITING, TAP_OPEN, TAP_DONE } state;
	uint64_t duration_ns;
	uint64_t cut_ns; /* when it was asked for; once open, when it ends */
	struct profile *profile;
};

struct taps {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	LIST_HEAD(, tap) list;
	bool is_closed;
	int wake_fd;
};

struct error *taps_new(struct taps **ret)
{
	int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (wake_fd < 0)
		return error_system(errno, "cannot make an eventfd");
	*ret = xmalloc(sizeof(**ret));
	**ret = (struct taps){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
			      .wake_fd = wake_fd};
	return NULL;
}

struct error *taps_take(struct taps *taps, uint64_t duration_ns, struct profile **ret)
{
	struct tap tap = {.duration_ns = duration_ns, .cut_ns = monotonic_ns()};
	LOCKED(&taps->lock);

	LIST_INSERT_HEAD(&taps->list, &tap, link);
	eventfd_write(taps->wake_fd, 1);
	while (tap.state != TAP_DONE && !taps->is_closed)
		pthread_cond_wait(&taps->changed, &taps->lock);
	LIST_REMOVE(&tap, link);

	if (tap.state != TAP_DONE) {
		profile_free(tap.profile);
		return error_new("the daemon is stopping");
	}
	*ret = tap.profile;
	return NULL;
}

int taps_wake_fd(const struct taps *taps)
{
	return taps->wake_fd;
}

uint64_t taps_next_cut_ns(struct taps *taps)
{
	uint64_t next_ns = UINT64_MAX;
	const struct tap *tap;
	eventfd_t wakes;
	LOCKED(&taps->lock);

	eventfd_read(taps->wake_fd, &wakes);
	LIST_FOREACH(tap, &taps->list, link)
	if (tap->state != TAP_DONE)
		next_ns = MIN(next_ns, tap->cut_ns);
	return next_ns;
}

void taps_pour(struct taps *taps, const struct profile *piece, uint64_t cut_ns)
{
	struct tap *tap;
	LOCKED(&taps->lock);

	LIST_FOREACH(tap, &taps->list, link)
	{
		/* The pieces of one capture are alike, so they always merge. */
		if (tap->state == TAP_OPEN)
			error_free(profile_merge(&tap->profile, piece));
		if (tap->state == TAP_DONE || cut_ns < tap->cut_ns)
			continue;
		tap->state = tap->state == TAP_WAITING ? TAP_OPEN : TAP_DONE;
		tap->cut_ns = cut_ns + tap->duration_ns;
	}
	pthread_cond_broadcast(&taps->changed);
}

void taps_close(struct taps *taps)
{
	LOCKED(&taps->lock);

	taps->is_closed = true;
	pthread_cond_broadcast(&taps->changed);
}

void taps_free(struct taps *taps)
{
	if (!taps)
		return;
	close(taps->wake_fd);
	free(taps);
}
