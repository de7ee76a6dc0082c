#include "agent/daemon/scrapes.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/locked.h"
#include "profile/merge.h"

/* Lives on the stack of the thread that waits for it. */
struct scrape {
	LIST_ENTRY(scrape) link;
	enum { SCRAPE_WAITING, SCRAPE_OPEN, SCRAPE_DONE } state;
	uint64_t duration_ns;
	uint64_t cut_ns; /* when it was asked for; once open, when it ends */
	struct profile *profile;
};

struct scrapes {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	LIST_HEAD(, scrape) list;
	bool is_closed;
	int wake_fd;
};

struct error *scrapes_new(struct scrapes **ret)
{
	int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (wake_fd < 0)
		return error_system(errno, "cannot make an eventfd");
	*ret = xmalloc(sizeof(**ret));
	**ret = (struct scrapes){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
				 .wake_fd = wake_fd};
	return NULL;
}

struct error *scrapes_wait(struct scrapes *scrapes, uint64_t duration_ns, struct profile **ret)
{
	struct scrape scrape = {.duration_ns = duration_ns, .cut_ns = monotonic_ns()};
	LOCKED(&scrapes->lock);

	LIST_INSERT_HEAD(&scrapes->list, &scrape, link);
	eventfd_write(scrapes->wake_fd, 1);
	while (scrape.state != SCRAPE_DONE && !scrapes->is_closed)
		pthread_cond_wait(&scrapes->changed, &scrapes->lock);
	LIST_REMOVE(&scrape, link);

	if (scrape.state != SCRAPE_DONE) {
		profile_free(scrape.profile);
		return error_new("the daemon is stopping");
	}
	*ret = scrape.profile;
	return NULL;
}

int scrapes_wake_fd(const struct scrapes *scrapes)
{
	return scrapes->wake_fd;
}

uint64_t scrapes_next_cut_ns(struct scrapes *scrapes)
{
	uint64_t next_ns = UINT64_MAX;
	const struct scrape *scrape;
	eventfd_t wakes;
	LOCKED(&scrapes->lock);

	eventfd_read(scrapes->wake_fd, &wakes);
	LIST_FOREACH(scrape, &scrapes->list, link)
	if (scrape->state != SCRAPE_DONE)
		next_ns = MIN(next_ns, scrape->cut_ns);
	return next_ns;
}

void scrapes_add_piece(struct scrapes *scrapes, const struct profile *piece, uint64_t cut_ns)
{
	struct scrape *scrape;
	LOCKED(&scrapes->lock);

	LIST_FOREACH(scrape, &scrapes->list, link)
	{
		/* The pieces of one capture are alike, so they always merge. */
		if (scrape->state == SCRAPE_OPEN)
			error_free(profile_merge(&scrape->profile, piece));
		if (scrape->state == SCRAPE_DONE || cut_ns < scrape->cut_ns)
			continue;
		scrape->state = scrape->state == SCRAPE_WAITING ? SCRAPE_OPEN : SCRAPE_DONE;
		scrape->cut_ns = cut_ns + scrape->duration_ns;
	}
	pthread_cond_broadcast(&scrapes->changed);
}

void scrapes_close(struct scrapes *scrapes)
{
	LOCKED(&scrapes->lock);

	scrapes->is_closed = true;
	pthread_cond_broadcast(&scrapes->changed);
}

void scrapes_free(struct scrapes *scrapes)
{
	if (!scrapes)
		return;
	close(scrapes->wake_fd);
	free(scrapes);
}
