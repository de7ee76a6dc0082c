#include "agent/web/debug_downloads.h"

#include <errno.h>

#include "agent/web/http/private_files.h"
#include "base/clock.h"
#include "base/interner.h"
#include "base/locked.h"
#include "base/log.h"
#include "symbolize/binary/debuginfod.h"
#include "symbolize/elf/build_id.h"

#define ASK_AGAIN_NS (600 * NS_PER_SECOND)

enum { MOST_PENDING = 16 /* each has a thread */, MOST_ASKED = 4096 };

struct pending {
	struct build_id id;
	struct download *download; /* NULL in a free slot */
};

struct debug_downloads {
	char *folder;

	pthread_mutex_t lock;
	struct pending pending[MOST_PENDING];
	struct interner asked; /* build ids */
	uint64_t asked_since_ns;
};

struct debug_downloads *debug_downloads_new(const char *web_dir)
{
	if (!download_is_possible())
		return NULL;

	struct debug_downloads *downloads = xcalloc(1, sizeof(*downloads));
	downloads->folder = xasprintf("%s/debuginfod", web_dir);
	pthread_mutex_init(&downloads->lock, NULL);
	return downloads;
}

void debug_downloads_free(struct debug_downloads *downloads)
{
	if (!downloads)
		return;
	for (size_t i = 0; i < MOST_PENDING; i++)
		download_free(downloads->pending[i].download);
	interner_deinit(&downloads->asked);
	free(downloads->folder);
	free(downloads);
}

const char *debug_downloads_folder(const struct debug_downloads *downloads)
{
	return downloads->folder;
}

/* The file stays in debuginfod's cache, which has its own rules for cleaning. */
static struct error *link_file(const char *folder, const struct pending *done)
{
	AUTO(free) char *open_file = xasprintf("/proc/self/fd/%d", download_fd(done->download));
	AUTO(free) char *link = build_id_path(folder, &done->id, ".debug");

	for (const char *end = strchr(link + strlen(folder), '/'); end;
	     end = strchr(end + 1, '/')) {
		AUTO(free) char *parent = xasprintf("%.*s", (int)(end - link), link);
		struct error *err = private_folder_make(parent);

		if (err)
			return err;
	}
	unlink(link);

	AUTO(free) char *cached = realpath(open_file, NULL);
	return cached && symlink(cached, link) == 0 ? NULL : error_system(errno, "%s", link);
}

/* Frees the slots of finished downloads. True if any brought a file. */
static bool collect(struct debug_downloads *downloads)
{
	bool has_gained = false;

	for (struct pending *each = downloads->pending; each < downloads->pending + MOST_PENDING;
	     each++) {
		if (!each->download || !download_is_done(each->download))
			continue;
		if (download_fd(each->download) >= 0) {
			log_warning_for(link_file(downloads->folder, each));
			has_gained = true;
		}
		download_free(TAKE(each->download));
	}
	return has_gained;
}

/* Takes ids off the list until one is new. */
static bool next_to_ask(struct interner *asked, struct span *build_ids, struct build_id *ret)
{
	while (build_ids->size && interner_count(asked) < MOST_ASKED) {
		uint32_t count = interner_count(asked);

		*ret = build_id_parse(span_cut(build_ids, ' '));
		if (ret->size > 1 && interner_add(asked, (struct span){(const char *)ret->bytes,
								       ret->size}) == count)
			return true;
	}
	return false;
}

/* Fills the free slots from the list, and waits for those. False if it started none. */
static bool ask(struct debug_downloads *downloads, struct span *build_ids)
{
	struct download *started[MOST_PENDING];
	size_t count = 0;

	for (struct pending *slot = downloads->pending; slot < downloads->pending + MOST_PENDING;
	     slot++) {
		if (slot->download || !next_to_ask(&downloads->asked, build_ids, &slot->id))
			continue;
		slot->download =
			download_start((struct span){(const char *)slot->id.bytes, slot->id.size});
		if (slot->download)
			started[count++] = slot->download;
	}
	for (size_t i = 0; i < count; i++)
		download_wait(started[i]);
	return count;
}

bool debug_downloads_fetch(struct debug_downloads *downloads, struct span build_ids)
{
	LOCKED(&downloads->lock);
	bool has_gained = collect(downloads);

	if (monotonic_ns() - downloads->asked_since_ns > ASK_AGAIN_NS) {
		interner_deinit(&downloads->asked);
		downloads->asked_since_ns = monotonic_ns();
	}
	while (ask(downloads, &build_ids))
		has_gained |= collect(downloads);
	return has_gained;
}
