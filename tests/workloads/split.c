/*
 * usage: split calls|threads|children CPU_SECONDS
 * Spends 60, 30 and 10% of the time in the functions sixty, thirty and ten.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define PART(name, share)                                                                          \
	OWN_FRAME static void *name(void *seconds)                                                 \
	{                                                                                          \
		SPIN_FOR(*(double *)seconds *(share));                                             \
		return NULL;                                                                       \
	}

PART(sixty, 0.6)
PART(thirty, 0.3)
PART(ten, 0.1)

enum { PARTS = 3 };

int main(int argc, char **argv)
{
	void *(*const parts[PARTS])(void *) = {sixty, thirty, ten};
	const char *const names[PARTS] = {"first part", "second", "third"};
	pthread_t threads[PARTS];

	if (argc != 3)
		return 2;

	double seconds = strtod(argv[2], NULL);
	int is_threaded = !strcmp(argv[1], "threads");
	for (int i = 0; i < PARTS; i++) {
		if (is_threaded) {
			pthread_create(&threads[i], NULL, parts[i], &seconds);
			pthread_setname_np(threads[i], names[i]);
		} else if (!strcmp(argv[1], "calls")) {
			parts[i](&seconds);
		} else if (fork() == 0) {
			parts[i](&seconds);
			return 0;
		}
	}
	for (int i = 0; i < PARTS; i++) {
		if (is_threaded)
			pthread_join(threads[i], NULL);
		else
			wait(NULL);
	}
	return 0;
}
