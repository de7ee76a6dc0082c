/*
 * usage: lives run|sleep|crowd|lock|exec MILLISECONDS
 * Prints each thread's name and id, and in microseconds the least and the most that it can have
 * lived, its CPU time and its time in run queues; then how often it blocked.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "spin.h"

struct life {
	const char *name;
	void (*live)(void);
	double born, least, ran, queued;
	struct rusage usage;
	pid_t tid;
	pthread_t thread;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t turn;
static double seconds;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void work(double for_seconds)
{
	for (double end = now() + for_seconds; now() < end;)
		for (volatile int i = 0; i < 2000; i++)
			continue;
}

OWN_FRAME static void runner(void)
{
	work(seconds);
	KEEP_FRAME();
}

OWN_FRAME static void sleeper(void)
{
	usleep((useconds_t)(seconds * 1e6));
	KEEP_FRAME();
}

/* Runs for much less than a tick at a time. */
OWN_FRAME static void burster(void)
{
	for (double end = now() + seconds; now() < end; usleep(300))
		work(200e-6);
	KEEP_FRAME();
}

OWN_FRAME static void holder(void)
{
	for (int i = 0; i < 10; i++) {
		pthread_mutex_lock(&lock);
		pthread_barrier_wait(&turn);
		usleep((useconds_t)(seconds * 1e5));
		pthread_mutex_unlock(&lock);
		pthread_barrier_wait(&turn);
	}
	KEEP_FRAME();
}

OWN_FRAME static void waiter(void)
{
	for (int i = 0; i < 10; i++) {
		pthread_barrier_wait(&turn);
		pthread_mutex_lock(&lock);
		pthread_mutex_unlock(&lock);
		pthread_barrier_wait(&turn);
	}
	KEEP_FRAME();
}

static void replacer(void)
{
	runner();
	execlp("sleep", "sleep", "0.3", NULL);
}

static void *live(void *pointer)
{
	struct life *life = pointer;
	double started = now();
	char schedstat[80] = "";

	pthread_setname_np(pthread_self(), life->name);
	life->live();

	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	if (!file || !fgets(schedstat, sizeof(schedstat), file))
		abort();
	fclose(file);
	life->tid = gettid();
	getrusage(RUSAGE_THREAD, &life->usage);
	life->ran = thread_seconds();
	life->queued = strtod(strchr(schedstat, ' '), NULL) / 1e9;
	life->least = now() - started;
	return NULL;
}

int main(int argc, char **argv)
{
	static struct {
		const char *name;
		struct life lives[5];
	} scenes[] = {
		{"run", {{"runner", runner}}},
		{"sleep", {{"sleeper", sleeper}, {"burster", burster}}},
		{"crowd", {{"one", runner}, {"two", runner}, {"three", runner}, {"four", runner}}},
		{"lock", {{"holder", holder}, {"waiter", waiter}}},
		{"exec", {{"replacer", replacer}}},
	};

	if (argc != 3)
		return 2;
	seconds = strtod(argv[2], NULL) / 1e3;
	pthread_barrier_init(&turn, NULL, 2);
	for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (strcmp(scenes[i].name, argv[1]) != 0)
			continue;
		for (struct life *life = scenes[i].lives; life->name; life++) {
			life->born = now();
			pthread_create(&life->thread, NULL, live, life);
		}
		for (struct life *life = scenes[i].lives; life->name; life++) {
			pthread_join(life->thread, NULL);
			printf("%s %d %.0f %.0f %.0f %.0f %ld\n", life->name, life->tid,
			       life->least * 1e6, (now() - life->born) * 1e6, life->ran * 1e6,
			       life->queued * 1e6, life->usage.ru_nvcsw);
		}
		return 0;
	}
	return 2;
}
