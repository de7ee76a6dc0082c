/*
 * usage: strain MODE COUNT
 * Loads that are hard on a profiler that runs for ever:
 *   forks N     N short processes, one after another, every other one through exec
 *   dlopen N    N times, loads libm, works in it and unloads it
 *   threads N   N threads that each work a little every second, without end
 *   stacks N    works at the end of a new call path each time, for N seconds of CPU time
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { BRIEF_WORK = 100000, PATH_LENGTH = 40, THREAD_STACK_SIZE = 64 << 10 };

static volatile uint64_t sink;

__attribute__((noinline)) static void work(long rounds)
{
	while (rounds--)
		sink++;
}

static void forks(long count)
{
	for (long i = 0; i < count; i++) {
		if (fork() == 0) {
			work(BRIEF_WORK);
			if (i % 2)
				execl("/bin/true", "true", NULL);
			_exit(0);
		}
		wait(NULL);
	}
}

static void churn_library(long count)
{
	while (count--) {
		void *library = dlopen("libm.so.6", RTLD_NOW);
		double (*gamma_of)(double) = library ? dlsym(library, "lgamma") : NULL;

		if (!gamma_of)
			abort();
		for (int i = 1; i < BRIEF_WORK / 10; i++)
			sink += (uint64_t)gamma_of(i);
		dlclose(library);
	}
}

static void *work_now_and_then(void *unused)
{
	do
		work(BRIEF_WORK / 4);
	while (!sleep(1));
	return unused;
}

static void threads(long count)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	while (count--)
		if (pthread_create(&thread, &attributes, work_now_and_then, NULL))
			abort();
	pause();
}

typedef void turn(uint64_t path, int steps);
static turn left, right;
static turn *volatile const turns[] = {left, right};

/* Each ends differently, so that the compiler neither merges them nor makes the call a jump. */
#define DEFINE_TURN(name, mark)                                                                    \
	static void name(uint64_t path, int steps)                                                 \
	{                                                                                          \
		if (steps)                                                                         \
			turns[path & 1](path >> 1, steps - 1);                                     \
		else                                                                               \
			work(BRIEF_WORK / 50);                                                     \
		sink += (mark);                                                                    \
	}

DEFINE_TURN(left, 2)
DEFINE_TURN(right, 3)

static void stacks(long seconds)
{
	for (uint64_t path = 1; clock() / CLOCKS_PER_SEC < seconds;)
		for (int i = 0; i < 100; i++)
			left(path += 0x9e3779b97f4a7c15U, PATH_LENGTH);
}

int main(int argc, char *argv[])
{
	static const struct {
		const char *name;
		void (*run)(long count);
	} modes[] = {{"forks", forks},
		     {"dlopen", churn_library},
		     {"threads", threads},
		     {"stacks", stacks}};

	for (size_t i = 0; argc == 3 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (!strcmp(argv[1], modes[i].name)) {
			modes[i].run(strtol(argv[2], NULL, 10));
			return EXIT_SUCCESS;
		}
	}
	return EXIT_FAILURE;
}
