#include "agent/store/chore.h"

#include <malloc.h>
#include <sys/eventfd.h>

#include "base/thread.h"

static void *work(void *context)
{
	struct chore *chore = context;

	if (chore->kind == CHORE_AGE)
		chore->failure = ageing_make(chore->members, &chore->is_ended, &chore->aged);
	else if (chore->kind == CHORE_UNTIME)
		untiming_make(chore->members, &chore->is_ended, &chore->untimed);
	else
		rollups_make(chore->members, &chore->is_ended, &chore->rollups);
	malloc_trim(0);
	chore->is_done = true;
	eventfd_write(chore->done_fd, 1);
	return NULL;
}

struct chore *chore_start(enum chore_kind kind, struct interval_run members, uint32_t seconds,
			  int done_fd)
{
	struct chore *chore = xcalloc(1, sizeof(*chore));

	for (size_t i = 0; i < members.count; i++) {
		vec_push(&chore->list.names, members.names[i]);
		vec_push(&chore->list.sizes, members.sizes[i]);
	}
	chore->kind = kind;
	chore->members = (struct interval_run){members.dir, chore->list.names.items, members.count,
					       chore->list.sizes.items};
	chore->seconds = seconds;
	chore->done_fd = done_fd;
	chore->has_thread = !thread_start(&chore->thread, work, chore);
	if (!chore->has_thread)
		work(chore);
	return chore;
}

void chore_free(struct chore *chore)
{
	if (!chore)
		return;
	chore->is_ended = true;
	if (chore->has_thread)
		pthread_join(chore->thread, NULL);
	rollup_contents_deinit(&chore->rollups);
	untimed_vec_deinit(&chore->untimed);
	aged_interval_deinit(&chore->aged);
	error_free(chore->failure);
	interval_list_deinit(&chore->list);
	free(chore);
}
