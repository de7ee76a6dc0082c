/*
 * usage: waits known|brief|deep|switches N
 * Blocks in known ways, and prints how long each function was off the CPU, in microseconds.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int there[2], back[2];
static long count;

static double off_cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9 - thread_seconds();
}

static void pass(int from, int to)
{
	char byte = 0;

	if ((to >= 0 && write(to, &byte, 1) != 1) || (from >= 0 && read(from, &byte, 1) != 1))
		abort();
}

OWN_FRAME static void sleeper(void)
{
	for (int i = 0; i < 3; i++)
		usleep((useconds_t)count * 1000 / 3);
	KEEP_FRAME();
}

OWN_FRAME static void locker(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	KEEP_FRAME();
}

OWN_FRAME static void reader(void)
{
	pass(back[0], -1);
	KEEP_FRAME();
}

OWN_FRAME static void dozer(void)
{
	for (long i = 0; i < count; i++)
		usleep(100);
	KEEP_FRAME();
}

OWN_FRAME static void dive(long depth) /* NOLINT(misc-no-recursion) */
{
	if (depth)
		dive(depth - 1);
	else
		usleep(50);
	KEEP_FRAME();
}

/* Each wait is at a new depth, and so needs a walk of its own. */
static void diver(void)
{
	for (long i = 0; i < count; i++)
		dive(10000 + i);
}

OWN_FRAME static void switcher(void)
{
	for (long i = 0; i < count; i++)
		pass(back[0], there[1]);
	KEEP_FRAME();
}

static void *hold_then_write(void *unused)
{
	pthread_mutex_lock(&lock);
	pass(there[0], back[1]);
	usleep((useconds_t)count * 1000);
	pthread_mutex_unlock(&lock);
	usleep((useconds_t)count * 2000);
	pass(-1, back[1]);
	return NULL;
}

static void *echo(void *unused)
{
	pass(there[0], -1);
	for (long i = 1; i <= count; i++)
		pass(i < count ? there[0] : -1, back[1]);
	return NULL;
}

static void report(const char *name, void (*function)(void))
{
	double start = off_cpu_seconds();

	function();
	printf("%s %.0f\n", name, (off_cpu_seconds() - start) * 1e6);
}

int main(int argc, char **argv)
{
	pthread_t other;

	if (argc != 3 || pipe(there) || pipe(back))
		return 2;
	count = strtol(argv[2], NULL, 10);
	if (!strcmp(argv[1], "brief")) {
		report("dozer", dozer);
		count = 300;
		report("sleeper", sleeper);
	} else if (!strcmp(argv[1], "deep")) {
		report("diver", diver);
	} else if (!strcmp(argv[1], "switches")) {
		pthread_create(&other, NULL, echo, NULL);
		report("switcher", switcher);
	} else {
		pthread_create(&other, NULL, hold_then_write, NULL);
		pass(back[0], -1);
		report("sleeper", sleeper);
		pass(-1, there[1]);
		report("locker", locker);
		report("reader", reader);
	}
	return 0;
}
