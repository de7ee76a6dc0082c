#include "symbolize/binary/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/locked.h"
#include "base/log.h"
#include "base/shared_library.h"
#include "base/thread.h"

#define WAIT_NS (10 * NS_PER_SECOND)
#define NAP_NS (100 * NS_PER_MS)
#define WAIT_PERIOD_NS (60 * NS_PER_SECOND)
#define MAX_DOWNLOAD_SIZE (4L * 1024 * 1024 * 1024)

enum { MAX_RUNNING = 4 };

#define FUNCTIONS(X)                                                                               \
	X(debuginfod_begin)                                                                        \
	X(debuginfod_end)                                                                          \
	X(debuginfod_find_debuginfo)                                                               \
	X(debuginfod_get_user_data)                                                                \
	X(debuginfod_set_progressfn)                                                               \
	X(debuginfod_set_user_data)

static struct {
	FUNCTIONS(SHARED_POINTER)
} lib;

static const struct shared_function functions[] = {FUNCTIONS(SHARED_FUNCTION){0}};
static struct shared_library library = {"libdebuginfod.so.1", "libdebuginfod1", functions};

struct download {
	unsigned char *build_id;
	int build_id_size;
	pthread_t thread;
	int fd;
	_Atomic bool is_done, is_cancelled;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static unsigned running_count;
static uint64_t period_start_ns, waited_ns;

static int should_stop(debuginfod_client *client, long done, long total)
{
	const struct download *download = lib.debuginfod_get_user_data(client);

	return download->is_cancelled || done > MAX_DOWNLOAD_SIZE;
}

static int fetch(struct download *download)
{
	static atomic_flag has_warned = ATOMIC_FLAG_INIT;
	AUTO(error_free) struct error *err = shared_library_load(&library);

	if (err && !atomic_flag_test_and_set(&has_warned))
		log_warning("DEBUGINFOD_URLS is ignored: %s", err->text);

	/* The first client sets libcurl up, which must not happen twice at once. */
	debuginfod_client *client = NULL;
	if (!err) {
		LOCKED(&lock);
		client = lib.debuginfod_begin();
	}
	if (!client)
		return -1;
	lib.debuginfod_set_user_data(client, download);
	lib.debuginfod_set_progressfn(client, should_stop);

	int fd = lib.debuginfod_find_debuginfo(client, download->build_id, download->build_id_size,
					       NULL);

	lib.debuginfod_end(client);
	return fd < 0 ? -1 : fd;
}

static void *work(void *context)
{
	struct download *download = context;

	{
		LOCKED(&lock);
		while (running_count >= MAX_RUNNING && !download->is_cancelled)
			pthread_cond_wait(&changed, &lock);
		running_count++;
	}

	if (!download->is_cancelled)
		download->fd = fetch(download);

	LOCKED(&lock);
	running_count--;
	download->is_done = true;
	pthread_cond_broadcast(&changed);
	return NULL;
}

bool download_is_possible(void)
{
	return span_trim(span_of(getenv(DEBUGINFOD_URLS_ENV_VAR))).size;
}

struct download *download_start(struct span build_id)
{
	if (!download_is_possible() || !build_id.size)
		return NULL;

	struct download *download = xmalloc(sizeof(*download));

	*download = (struct download){xmemdup(build_id.data, build_id.size), (int)build_id.size,
				      .fd = -1};
	if (!thread_start(&download->thread, work, download))
		return download;
	free(download->build_id);
	free(download);
	return NULL;
}

void download_free(struct download *download)
{
	if (!download)
		return;
	{
		LOCKED(&lock);
		download->is_cancelled = true;
		pthread_cond_broadcast(&changed);
	}
	pthread_join(download->thread, NULL);
	close_on_exit(&download->fd);
	free(download->build_id);
	free(download);
}

bool download_is_done(const struct download *download)
{
	return download->is_done;
}

bool download_wait(struct download *download)
{
	uint64_t start_ns = monotonic_ns();

	LOCKED(&lock);
	if (!period_start_ns || start_ns > period_start_ns + WAIT_PERIOD_NS) {
		period_start_ns = start_ns;
		waited_ns = 0;
	}

	uint64_t deadline_ns = start_ns + (waited_ns < WAIT_NS ? WAIT_NS - waited_ns : 0);

	/* In short naps: a job that sleeps through a whole second is taken to hang. */
	while (!download->is_done && monotonic_ns() < deadline_ns) {
		struct timespec nap_end = timespec_from_ns(monotonic_ns() + NAP_NS);

		pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &nap_end);
	}
	waited_ns += monotonic_ns() - start_ns;
	return download->is_done;
}

int download_fd(const struct download *download)
{
	return download->fd;
}
