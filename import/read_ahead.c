#include "import/read_ahead.h"

#include <pthread.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

enum {
	LEAST_FILES = 8, /* for threads to be worth starting */
	MAX_THREADS = 4,
	WINDOW = 2 * MAX_THREADS, /* how many files may be read and not yet taken */
	MAX_FILE_SIZE = 2 << 20,
};

/* With neither a profile nor an error, the file was left to the caller's thread. */
struct slot {
	bool is_ready;
	struct profile *profile;
	struct error *err;
};

struct read_ahead {
	const text_vec *paths;
	const struct import_options *options;
	VEC(pthread_t) threads;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	size_t begun, taken, end;
	struct slot slots[WINDOW];
};

/*
 * A small pprof file or pack is read at once, in little memory. Any other may draw a progress bar,
 * of which there is one, or load binaries and debug files, whose memory each thread would multiply.
 */
static bool suits_a_thread(const char *path)
{
	struct stat status;

	return (span_ends_with(span_of(path), SPAN(".pb.gz")) ||
		span_ends_with(span_of(path), SPAN(".zip"))) &&
	       stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	       status.st_size <= MAX_FILE_SIZE;
}

static void *work(void *context)
{
	struct read_ahead *reader = context;

	pthread_mutex_lock(&reader->lock);
	while (reader->begun < reader->end) {
		if (reader->begun == reader->taken + WINDOW) {
			pthread_cond_wait(&reader->changed, &reader->lock);
			continue;
		}

		size_t index = reader->begun++;
		const char *path = reader->paths->items[index];
		struct slot slot = {.is_ready = true};

		pthread_mutex_unlock(&reader->lock);
		if (suits_a_thread(path))
			slot.err = import_file(path, reader->options, &slot.profile);
		pthread_mutex_lock(&reader->lock);
		reader->slots[index % WINDOW] = slot;
		pthread_cond_broadcast(&reader->changed);
	}
	pthread_mutex_unlock(&reader->lock);
	return NULL;
}

struct read_ahead *read_ahead_new(const text_vec *paths, const struct import_options *options)
{
	struct read_ahead *reader = xmalloc(sizeof(*reader));
	size_t wanted = paths->count < LEAST_FILES ? 0 : (size_t)MIN(get_nprocs(), MAX_THREADS);

	*reader = (struct read_ahead){paths, options, .lock = PTHREAD_MUTEX_INITIALIZER,
				      .changed = PTHREAD_COND_INITIALIZER, .end = paths->count};
	for (pthread_t thread;
	     reader->threads.count < wanted && !pthread_create(&thread, NULL, work, reader);)
		vec_push(&reader->threads, thread);
	return reader;
}

struct error *read_ahead_next(struct read_ahead *reader, struct profile **ret)
{
	const char *path = reader->paths->items[reader->taken];
	struct slot *shared = &reader->slots[reader->taken % WINDOW];

	pthread_mutex_lock(&reader->lock);
	while (reader->threads.count && !shared->is_ready)
		pthread_cond_wait(&reader->changed, &reader->lock);

	struct slot slot = *shared;
	*shared = (struct slot){0};
	reader->taken++;
	pthread_cond_broadcast(&reader->changed);
	pthread_mutex_unlock(&reader->lock);

	if (!slot.profile)
		return slot.err ? slot.err : import_file(path, reader->options, ret);
	*ret = slot.profile;
	return NULL;
}

void read_ahead_free(struct read_ahead *reader)
{
	if (!reader)
		return;
	pthread_mutex_lock(&reader->lock);
	reader->end = 0;
	pthread_cond_broadcast(&reader->changed);
	pthread_mutex_unlock(&reader->lock);

	vec_foreach (thread, &reader->threads)
		pthread_join(*thread, NULL);
	for (size_t i = 0; i < WINDOW; i++) {
		profile_free(reader->slots[i].profile);
		error_free(reader->slots[i].err);
	}
	vec_deinit(&reader->threads);
	free(reader);
}
