/*
 * usage: ending_jvm LIBRARY
 * Loads the library, and then stays as a JVM is for a moment while it exits: it still has a JVM's
 * thread, but /proc no longer shows its arguments or environment.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

static void *outlive(void *main_thread)
{
	pthread_join(*(pthread_t *)main_thread, NULL);
	usleep(50000);
	pthread_setname_np(pthread_self(), "Service Thread");
	SPIN_FOR(1.5);
	exit(0);
}

int main(int argc, char **argv)
{
	static pthread_t main_thread;
	pthread_t thread;

	if (argc != 2 || !dlopen(argv[1], RTLD_NOW))
		return 2;
	usleep(200000);
	main_thread = pthread_self();
	pthread_create(&thread, NULL, outlive, &main_thread);
	pthread_exit(NULL);
}
